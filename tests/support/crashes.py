"""Kills the processes of a mount."""

import os
import signal
from pathlib import Path

from tests.support.mount import status


def can_resend() -> bool:
    return tuple(int(part) for part in os.uname().release.split("-")[0].split(".")[:2]) >= (6, 9)


def kill_worker(point: Path) -> None:
    """Returns once another has answered."""
    worker = status(point)["worker_pid"]
    os.kill(worker, signal.SIGKILL)
    while status(point)["worker_pid"] == worker:
        pass
