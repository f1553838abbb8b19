"""The ways in which programs read a file."""

import contextlib
import ctypes
import mmap
import os
from collections.abc import Callable, Iterator
from pathlib import Path

from tests.support.loader import loaded

WAYS = ("read", "mmap", "direct")


@contextlib.contextmanager
def reader(path: Path, way: str) -> Iterator[Callable[[int, int], bytes]]:
    """Gives read(offset, size). "direct" skips the page cache, so every read reaches the daemon."""
    if way == "loader":
        with loaded(path) as memory:
            yield lambda offset, size: memory[offset : offset + size]
        return
    fd = os.open(path, os.O_RDONLY | (os.O_DIRECT if way == "direct" else 0))
    try:
        if way == "mmap":
            # Private and writable, as PyTorch maps weights.
            with mmap.mmap(fd, 0, access=mmap.ACCESS_COPY) as mapped:
                yield lambda offset, size: mapped[offset : offset + size]
        else:
            yield lambda offset, size: os.pread(fd, size, offset)
    finally:
        os.close(fd)


def read_direct(path: Path) -> bytes:
    with reader(path, "direct") as read:
        return read(0, path.stat().st_size + 1)


def page_counts(path: Path) -> tuple[int, int]:
    """How many of a file's pages are cached, and how many were evicted. Needs Linux 6.5."""
    cachestat = 451
    counts = (ctypes.c_uint64 * 5)()
    with path.open("rb") as file:
        whole = (ctypes.c_uint64 * 2)()
        if ctypes.CDLL(None, use_errno=True).syscall(cachestat, file.fileno(), whole, counts, 0):
            raise OSError(ctypes.get_errno(), "cachestat fails")
    return counts[0], counts[3]


def refaulted_bytes() -> int:
    """What the whole machine has read again after the kernel had evicted it."""
    counters = dict(line.split() for line in Path("/proc/vmstat").read_text().splitlines())
    return int(counters["workingset_refault_file"]) * mmap.PAGESIZE
