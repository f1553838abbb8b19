"""Watches qfs processes, and runs one in the foreground so that its log can be read."""

import contextlib
import ctypes
import os
import select
import subprocess
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

from tests.support.mount import QFS, qfs, status

PATIENCE = 10


def wait_until(condition: Callable[[], Any], seconds: float = PATIENCE) -> Any:
    """Returns the first true value."""
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        if time.monotonic() > deadline:
            raise TimeoutError(f"the condition is still false after {seconds} s")
        time.sleep(0.005)
    return value


def figure(path: str, key: str) -> int:
    """The number after "KEY:" in a file of /proc."""
    lines = Path(path).read_text().splitlines()
    return next(int(line.split()[1]) for line in lines if line.startswith(key + ":"))


def process_figure(pid: int, file: str, key: str) -> int:
    return figure(f"/proc/{pid}/{file}", key)


def cpu_seconds(pid: int) -> float:
    """Of all its threads, those that have ended too."""
    clock = ctypes.c_int()
    if error := ctypes.CDLL(None).clock_getcpuclockid(pid, ctypes.byref(clock)):
        raise OSError(error, os.strerror(error))
    return time.clock_gettime(clock.value)


def machine_bytes(key: str) -> int:
    return figure("/proc/meminfo", key) << 10


def has_ended(process: int) -> bool:
    """Waits a while for the process behind a pidfd, and closes that."""
    try:
        return bool(select.select([process], [], [], PATIENCE)[0])
    finally:
        os.close(process)


@contextlib.contextmanager
def awaiting_exit(point: Path) -> Iterator[None]:
    """On leaving, gives the mount's daemon time to end, which is when it reports leaks."""
    process = os.pidfd_open(status(point)["worker_pid"])
    try:
        yield
    finally:
        has_ended(process)


@contextlib.contextmanager
def foreground(store: Path, point: Path, log: Path) -> Iterator[subprocess.Popen[bytes]]:
    point.mkdir(exist_ok=True)
    with log.open("wb") as stream:
        process = subprocess.Popen([QFS, "mount", "-f", store, point], stderr=stream)
    try:
        wait_until(point.is_mount)
        yield process
    finally:
        process.terminate()
        process.wait(PATIENCE)
        qfs("unmount", "--lazy", point, check=False)
