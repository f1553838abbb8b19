"""No request kills worker after worker, wherever in it the crash comes."""

import errno
import mmap
import os
import signal
import subprocess
import time

import pytest

from tests.support import names, synthetic
from tests.support.crashes import can_resend, kill_worker
from tests.support.daemon import PATIENCE, wait_until
from tests.support.models import exported, tiny, write_files
from tests.support.mount import status

pytestmark = pytest.mark.skipif(not can_resend(), reason="a restart needs Linux 6.9")

ODD_READ = 7 * 4096
REPLY_TO_STATFS = 80


def read_oddly(path):
    fd = os.open(path, os.O_RDONLY | os.O_DIRECT)
    try:
        return os.preadv(fd, [mmap.mmap(-1, ODD_READ)], 8192)
    finally:
        os.close(fd)


@pytest.fixture
def view(store):
    synthetic.write_model(store, "m", "Q4_K", {"w": (512, 2048)})
    write_files(store, {"other.sft": tiny()})
    return names.view("m")


@pytest.mark.parametrize("number", [signal.SIGABRT, signal.SIGKILL])
def test_a_crash_in_the_reply_sets_the_model_aside(store, view, mount, faults, number):
    point = mount(env=faults(REPLY=ODD_READ, SIGNAL=int(number)))
    with pytest.raises(OSError, match="Input/output"):
        read_oddly(point / view)
    assert status(point)["restarts"] <= 5
    wait_until((point / names.error("m")).exists)
    assert (point / names.view("other")).read_bytes() == exported(store / "other.sft")


def test_a_crash_after_the_reply_counts_too(view, mount, faults):
    point = mount(env=faults(REPLY=ODD_READ, SIGNAL=int(signal.SIGABRT), AFTER=1))
    for deaths in range(1, 5):
        assert read_oddly(point / view) == ODD_READ
        wait_until(lambda deaths=deaths: status(point)["restarts"] == deaths)
    wait_until((point / names.error("m")).exists)
    assert (point / names.view("other")).exists()


def test_a_deadly_request_about_no_model_fails(store, view, mount, faults):
    point = mount(env=faults(REPLY=REPLY_TO_STATFS, SIGNAL=int(signal.SIGKILL)))
    result = subprocess.run(
        ["stat", "-f", point], capture_output=True, timeout=PATIENCE, check=False
    )
    assert os.strerror(errno.EIO).encode() in result.stderr
    assert status(point)["restarts"] == 9
    assert (point / view).read_bytes() == exported(store / "m.gguf")


def test_a_model_that_nobody_asks_for_is_not_blamed(store, view, mount, faults, tmp_path):
    """With this many names known, a worker checks them against the store, which here is slow."""
    gate = tmp_path / "gate"
    write_files(store, {f"{n}.txt": b"" for n in range(300)})
    point = mount(env=faults(DEADLY="m.gguf", GATE=gate))
    for path in point.iterdir():
        path.stat()
    gate.touch()
    try:
        for _ in range(6):
            kill_worker(point)
            time.sleep(0.3)
    finally:
        gate.unlink()
    assert (point / view).read_bytes() == exported(store / "m.gguf")
    assert names.error("m") not in os.listdir(point)
