"""The ways in which programs read a file."""

import contextlib
import mmap
import os
from collections.abc import Callable, Iterator
from pathlib import Path

WAYS = ("read", "mmap", "direct")


@contextlib.contextmanager
def reader(path: Path, way: str) -> Iterator[Callable[[int, int], bytes]]:
    """Gives read(offset, size). "direct" skips the page cache, so every read reaches the daemon."""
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
