"""--pin serves a view from one decoded copy, for as long as anyone uses it."""

import mmap
import os
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.support import names, synthetic
from tests.support.daemon import wait_until
from tests.support.models import exported
from tests.support.mount import qfs, status
from tests.support.reading import WAYS, reader

SHAPES = {f"layer.{i}.weight": (1000, 4096) for i in range(5)} | {"norm.weight": (777,)}


@pytest.fixture
def source(store):
    return synthetic.write_model(store, "m", "turbo2bit", SHAPES)


def pinned(point):
    return status(point)["pinned_bytes"]


@pytest.mark.parametrize("way", WAYS)
def test_bytes_are_exact_and_bypass_the_daemon(source, pinning, way):
    point = pinning()
    expected = exported(source)
    with reader(point / names.view("m"), way) as read:
        assert read(0, len(expected) + 4096) == expected
        assert pinned(point) == len(expected)
    assert status(point)["served_bytes"] == 0


def test_readers_share_one_decode(source, pinning):
    point = pinning()
    expected = exported(source)
    with ThreadPoolExecutor(8) as pool:
        copies = pool.map(lambda _: (point / names.view("m")).read_bytes(), range(8))
        assert all(copy == expected for copy in copies)
    assert status(point)["decoded_bytes"] <= len(expected)


def test_memory_is_held_by_a_mapping_and_freed_after_it(source, pinning):
    point = pinning()
    with (point / names.view("m")).open("rb") as file:
        mapped = mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_COPY)
    time.sleep(2.5)
    assert pinned(point) == len(mapped)
    mapped.close()
    wait_until(lambda: pinned(point) == 0)
    assert (point / names.view("m")).read_bytes() == exported(source)


def test_other_views_and_sources_are_served_as_usual(source, pinning):
    point = pinning("other*")
    assert (point / names.view("m")).read_bytes() == exported(source)
    assert (point / source.name).read_bytes() == source.read_bytes()
    assert pinned(point) == 0


def test_a_view_that_will_not_fit_is_not_pinned(source, pinning, limited):
    with limited(32 << 20):
        point = pinning("*", "--cache-size", "0")
    with reader(point / names.view("m"), "mmap") as read:
        assert read(0, 1 << 30) == exported(source)
        assert pinned(point) == 0


@pytest.mark.skipif(os.geteuid() != 0, reason="dropping a capability needs root")
def test_the_reason_is_given_when_it_is_ruled_out(store, tmp_path):
    without_admin = ["setpriv", "--bounding-set=-sys_admin", "--inh-caps=-sys_admin"]
    result = qfs("mount", "--pin", "*", store, tmp_path, check=False, launcher=without_admin)
    assert result.returncode == 1
    assert b"needs root" in result.stderr
    assert not tmp_path.is_mount()
