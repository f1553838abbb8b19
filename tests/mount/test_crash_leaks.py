"""A worker that dies between two steps leaves nothing held."""

import contextlib
import errno
import os
import signal
import subprocess
from pathlib import Path

import pytest

from tests.support import names, synthetic
from tests.support.crashes import can_resend, descriptors, holds, is_stopped
from tests.support.daemon import PATIENCE, machine_bytes, wait_until
from tests.support.faults import BACKING, FOREVER, FORK, GRANT
from tests.support.models import exported
from tests.support.mount import status

pytestmark = pytest.mark.skipif(not can_resend(), reason="a restart needs Linux 6.9")


def await_stopped_worker(supervisor):
    """Without asking the mount, which cannot answer."""
    children = Path(f"/proc/{supervisor}/task/{supervisor}/children")

    def stopped():
        return [pid for pid in map(int, children.read_text().split()) if is_stopped(pid)]

    return wait_until(stopped)[0]


@contextlib.contextmanager
def between_workers(plan, supervisor):
    """Kills the worker once `plan` has stopped it. Inside, its requests wait for the next."""
    worker = await_stopped_worker(supervisor)
    plan.arm(FORK, errno.EAGAIN, 0, FOREVER)
    os.kill(worker, signal.SIGKILL)
    try:
        wait_until(lambda: plan.seen > 0)
        yield
    finally:
        if plan.call == FORK:
            plan.disarm()


@pytest.mark.parametrize("deaths", [1, 2])
@pytest.mark.parametrize("is_abandoned", [False, True], ids=["awaited", "abandoned"])
def test_an_open_that_was_never_answered(model, mount, plan, planned, deaths, is_abandoned):
    point = mount(env=planned)
    supervisor = status(point)["supervisor_pid"]
    idle = descriptors(supervisor)
    plan.arm(GRANT, 0, 0, FOREVER)
    opener = subprocess.Popen(["cat", point / names.view("m")], stdout=subprocess.PIPE)
    for _ in range(deaths - 1):
        with between_workers(plan, supervisor):
            plan.arm(GRANT, 0, 0, FOREVER)
    with between_workers(plan, supervisor):
        if is_abandoned:
            opener.kill()
            opener.wait(PATIENCE)
    assert opener.communicate(timeout=PATIENCE)[0] == (b"" if is_abandoned else exported(model))
    worker = status(point)["worker_pid"]
    wait_until(lambda: descriptors(supervisor) == idle)
    if os.geteuid() == 0:  # Nobody else may look into the worker.
        wait_until(lambda: not holds(worker, model))


@pytest.mark.parametrize("step", [0, 1], ids=["registering", "letting go"])
def test_a_pin_that_only_the_kernel_knows_of(store, pinning, plan, planned, step):
    synthetic.write_model(store, "m", "Q4_K", {"w": (8192, 8192)})
    point = pinning(env=planned)
    view, supervisor = point / names.view("m"), status(point)["supervisor_pid"]
    half_full = machine_bytes("Shmem") + view.stat().st_size // 2
    plan.arm(BACKING, 0, step, step + 1)
    opener = subprocess.Popen(["head", "-c1", view], stdout=subprocess.DEVNULL)
    with between_workers(plan, supervisor):
        assert machine_bytes("Shmem") > half_full
    assert opener.wait(PATIENCE) == 0
    wait_until(lambda: machine_bytes("Shmem") < half_full)
