"""How a remote store is read: what it is asked, and what happens if it changes or fails."""

import errno
import os
import shutil
from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.support import names, synthetic
from tests.support.daemon import process_figure, wait_until
from tests.support.models import exported
from tests.support.mount import status
from tests.support.reading import reader

MIB = 1 << 20
SHAPES = synthetic.llama_shapes(layers=12, hidden=512, feed_forward=2048, vocabulary=4099)
# An answer that takes this long is a round trip.
FAR_US = 3000


@pytest.fixture(scope="module")
def originals(tmp_path_factory):
    """By format, a model of about 30 MB and its view."""
    folder = tmp_path_factory.mktemp("originals")
    models = {name: synthetic.write_model(folder, name, name, SHAPES) for name in ("Q4_K", "int4")}
    return {name: (model, exported(model)) for name, model in models.items()}


@pytest.fixture
def stocked(originals, store):
    """stocked(format, stem) puts a model into the store, and gives it and the bytes of its view."""

    def stock(name="Q4_K", stem="m"):
        model, view = originals[name]
        return shutil.copyfile(model, store / (stem + model.suffix)), view

    return stock


def matches(read, expected, start=0):
    """For each MiB in turn, whether it is right, or None if it gives EIO."""
    results = []
    for offset in range(start, len(expected), MIB):
        try:
            results.append(read(offset, MIB) == expected[offset : offset + MIB])
        except OSError as error:
            if error.errno != errno.EIO:
                raise
            results.append(None)
    return results


def reads_as(path, expected, way="direct"):
    with reader(path, way) as read:
        return all(matches(read, expected))


def assert_read_in_runs(control, source):
    size = source.stat().st_size / MIB
    assert size <= control.kibibytes / 1024 + 1 < 1.2 * size + 4
    assert control.reads < 10 * size + 30
    assert control.seeks <= 12
    assert control.stats < size + 30


@pytest.mark.parametrize("name", ["Q4_K", "int4"])
@pytest.mark.parametrize("way", ["read", "mmap", "direct", "loader", "export"])
def test_a_load_fetches_its_source_once_in_long_runs(stocked, remote, control, mount, name, way):
    source, view = stocked(name)
    far = remote(PASSING_INODES="1")
    if way == "export":
        assert exported(far / source.name) == view
    else:
        assert reads_as(mount(source=far) / names.view("m"), view, way)
    assert_read_in_runs(control, source)


def test_a_store_that_waits_has_several_requests_in_flight(store, remote, control):
    source = synthetic.write_model(store, "m", "Q8_0", {"w": (8192, 8192)})
    view, far = exported(source), remote()
    control.delay_us = 10 * FAR_US
    assert exported(far / source.name, "--threads", "1") == view
    assert control.most_in_flight >= 2
    assert control.reads < 2 * source.stat().st_size / MIB
    assert 3 <= control.most_open <= 9
    assert_read_in_runs(control, source)


def test_a_source_under_its_own_name_is_read_ahead_too(store, remote, control, mount):
    content = os.urandom(64 * MIB + 5)
    (store / "plain.bin").write_bytes(content)
    assert reads_as(mount(source=remote()) / "plain.bin", content)
    assert control.stats < 60


def test_a_reader_of_a_little_fetches_little(stocked, remote, control, mount):
    _, view = stocked()
    with reader(mount(source=remote()) / names.view("m"), "direct") as read:
        for offset, size in ((0, 4096), (60 * MIB, 4096), (20 * MIB, MIB)):
            assert read(offset, size) == view[offset : offset + size]
    wait_until(lambda: control.open == 0)
    assert control.kibibytes < 10 * 1024


def test_a_reader_that_starts_again_is_read_ahead_for_again(stocked, remote, control, mount):
    source, view = stocked()
    path = mount("--cache-size", "0", source=remote()) / names.view("m")
    assert reads_as(path, view[: 24 * MIB])
    wait_until(lambda: control.open == 0)
    control.stats = control.reads = control.kibibytes = control.seeks = 0
    assert reads_as(path, view)
    assert_read_in_runs(control, source)


@pytest.mark.parametrize("change", ["write", "truncate", "replace"])
def test_a_change_under_the_streams_gives_old_bytes_or_eio(stocked, remote, control, mount, change):
    source, view = stocked()
    before = source.stat()
    point = mount(source=remote("ro,attr_timeout=60,entry_timeout=60"))
    control.delay_us = FAR_US
    with reader(point / names.view("m"), "direct") as read:
        assert all(matches(read, view[: 4 * MIB]))
        if change == "write":
            with source.open("r+b") as file:
                file.write(bytes(before.st_size))
        elif change == "truncate":
            os.truncate(source, before.st_size // 2 + 1)
        else:
            # A new stream opens this file, whose size and time do not give it away.
            new = source.with_name("new")
            new.write_bytes(bytes(before.st_size))
            os.utime(new, ns=(before.st_atime_ns, before.st_mtime_ns))
            new.replace(source)
        control.delay_us = 0
        results = matches(read, view)
    assert False not in results
    assert results[-1] is (True if change == "replace" else None)


@pytest.mark.parametrize("failures", [1, 1 << 30])
def test_a_failing_store_gives_right_bytes_or_eio(stocked, remote, control, mount, failures):
    _, view = stocked()
    with reader(mount(source=remote()) / names.view("m"), "direct") as read:
        assert all(matches(read, view[: 4 * MIB]))
        control.failing_reads = failures
        results = matches(read, view)
        assert control.failing_reads < failures
        assert False not in results
        assert results[-1] is (True if failures == 1 else None)
        control.failing_reads = 0
        assert all(matches(read, view))


def test_streams_end_while_a_view_stays_open(stocked, remote, control, mount):
    _, view = stocked()
    with reader(mount(source=remote()) / names.view("m"), "direct") as read:
        assert all(matches(read, view[: 24 * MIB]))
        assert control.most_open > 1
        wait_until(lambda: control.open == 1, 30)
        assert all(matches(read, view, 24 * MIB))
    wait_until(lambda: control.open == 0)


def test_many_loads_share_bounded_memory_and_descriptors(
    stocked, remote, control, mount, limited, is_sanitized
):
    if is_sanitized:
        pytest.skip("a sanitizer needs more memory")
    count, limit = 12, 256 * MIB
    source, view = stocked(stem="0")
    for number in range(1, count):
        os.link(source, source.with_stem(str(number)))
    assert count * source.stat().st_size > limit
    far = remote()
    with limited(limit):
        point = mount("--cache-size", "0", source=far)
    worker = status(point)["worker_pid"]
    with ThreadPoolExecutor(count) as pool:
        assert all(pool.map(lambda n: reads_as(point / names.view(str(n)), view), range(count)))
    assert process_figure(worker, "status", "VmHWM") << 10 < limit / 2
    assert control.most_open <= 32 + 2 * count
    wait_until(lambda: control.open == 0)
