"""qfs warm."""

import pytest

from tests.support import names, synthetic
from tests.support.models import exported
from tests.support.mount import qfs, status


@pytest.mark.parametrize("named", [".", "deep", "deep/" + names.view("m")])
def test_a_warm_view_is_read_without_the_daemon(store, mount, named):
    (store / "deep").mkdir()
    source = synthetic.write_model(store / "deep", "m", "Q4_K", {"w": (9001, 4096)})
    point = mount()
    assert qfs("warm", point / named).stdout == b""
    expected = exported(source)
    assert status(point)["served_bytes"] == len(expected)
    assert (point / "deep" / names.view("m")).read_bytes() == expected
    assert status(point)["served_bytes"] == len(expected)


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
