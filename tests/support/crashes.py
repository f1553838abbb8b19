"""Kills the processes of a mount, and looks at what they hold."""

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


def descriptors(pid: int) -> int:
    return len(os.listdir(f"/proc/{pid}/fd"))


def holds(pid: int, file: Path) -> bool:
    return any(os.path.realpath(fd) == str(file) for fd in Path(f"/proc/{pid}/fd").iterdir())


def is_stopped(pid: int) -> bool:
    states = [path.read_text() for path in Path(f"/proc/{pid}").glob("task/*/status")]
    return bool(states) and all("(stopped)" in state for state in states)
