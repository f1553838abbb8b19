"""Kills the processes of a mount, and looks at what they hold."""

import contextlib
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


def open_files(pid: int) -> list[Path]:
    """Without those that it closes while they are listed."""
    files = []
    for link in Path(f"/proc/{pid}/fd").iterdir():
        with contextlib.suppress(FileNotFoundError):
            files.append(link.readlink())
    return files


def holds(pid: int, file: Path) -> bool:
    return file in open_files(pid)


def is_stopped(pid: int) -> bool:
    """Not if it has ended, or if one of its threads ends while they are listed."""
    try:
        tasks = Path(f"/proc/{pid}/task").iterdir()
        states = [(task / "status").read_text() for task in tasks]
    except (FileNotFoundError, ProcessLookupError):
        return False
    return bool(states) and all("(stopped)" in state for state in states)
