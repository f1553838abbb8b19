"""Prints the CRC-32 of a range of a file, with no packages, so that it starts at once.

Arguments: `read`, `mmap`, `pages` or `direct`; the file; the start and the size of the range.
"""

import mmap
import os
import signal
import sys
import zlib


def digest(way: str, path: str, start: int, size: int) -> int:
    fd = os.open(path, os.O_RDONLY | (os.O_DIRECT if way == "direct" else 0))
    if way in ("mmap", "pages"):
        memory = mmap.mmap(fd, 0, prot=mmap.PROT_READ)
        memory.madvise(mmap.MADV_RANDOM if way == "pages" else mmap.MADV_NORMAL)
        return zlib.crc32(memory[start : start + size])
    memory = mmap.mmap(-1, size)
    return zlib.crc32(memory[: os.preadv(fd, [memory], start)])


if __name__ == "__main__":
    signal.signal(signal.SIGUSR1, lambda *_: None)
    print(digest(sys.argv[1], sys.argv[2], int(sys.argv[3]), int(sys.argv[4])))
