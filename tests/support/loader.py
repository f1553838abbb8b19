"""Opens a file as safetensors does under PyTorch, with no packages, so that it starts at once.

Run as a program, it compares a view with a file, says so, and holds it until its input ends.
"""

import contextlib
import mmap
import os
import signal
import sys
from collections.abc import Iterator


@contextlib.contextmanager
def mapped(path: str | os.PathLike[str]) -> Iterator[mmap.mmap]:
    with open(path, "rb") as file, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_COPY) as memory:
        yield memory


@contextlib.contextmanager
def loaded(path: str | os.PathLike[str]) -> Iterator[mmap.mmap]:
    """Gives the second mapping, which a loader's tensors use."""
    with mapped(path) as for_header:
        first_bytes = for_header[:8]
        with mapped(path) as for_tensors:
            assert for_tensors[:8] == first_bytes
            yield for_tensors


if __name__ == "__main__":
    # A shell starts background jobs with SIGINT ignored, and Python would leave it so.
    signal.signal(signal.SIGINT, signal.default_int_handler)
    with loaded(sys.argv[1]) as view, mapped(sys.argv[2]) as expected:
        print(view[:] == expected[:], flush=True)
        sys.stdin.read()
