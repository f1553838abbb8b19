"""qfs warm."""

import mmap

import pytest

from tests.support import names, synthetic
from tests.support.models import exported
from tests.support.mount import qfs, status
from tests.support.reading import page_counts, refaulted_bytes


@pytest.mark.parametrize("named", [".", "deep", "deep/" + names.view("m")])
def test_a_warm_view_is_read_without_the_daemon(store, mount, named):
    (store / "deep").mkdir()
    source = synthetic.write_model(store / "deep", "m", "Q4_K", {"w": (9001, 4096)})
    point = mount()
    view, expected, before = point / "deep" / names.view("m"), exported(source), refaulted_bytes()
    assert qfs("warm", point / named).stdout == b""
    assert sum(page_counts(view)) == -(-len(expected) // mmap.PAGESIZE)
    assert view.read_bytes() == expected
    # DAMON and memory.reclaim evict idle pages even while memory is free, and those come again.
    assert 0 <= status(point)["served_bytes"] - len(expected) <= refaulted_bytes() - before


@pytest.mark.parametrize(("named", "cause"), [(".", "there is no view"), ("x", "No such file")])
def test_nothing_to_warm_is_an_error(mount, named, cause):
    result = qfs("warm", mount() / named, check=False)
    assert result.returncode == 1
    assert cause in result.stderr.decode()


def test_what_will_not_fit_is_refused(store, mount, limited):
    synthetic.write_model(store, "m", "Q4_K", {"w": (9001, 4096)})
    point = mount()
    with limited(32 << 20):
        result = qfs("warm", point, check=False)
    assert b"does not fit in memory" in result.stderr
    assert status(point)["decoded_bytes"] == 0
