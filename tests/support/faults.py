"""Steers the failures that tests/mount/faults.c puts into a running qfs, and a remote store."""

import ctypes
import mmap
from pathlib import Path
from typing import TypeVar

READ, OPEN, ALLOCATE, FORK, ENTRY, GRANT, BACKING = range(1, 8)
FOREVER = 1 << 30


class Plan(ctypes.Structure):
    """As in faults.c."""

    _fields_ = tuple(
        (name, ctypes.c_int)
        for name in ("call", "code", "first", "end", "spares_main_threads", "seen")
    )

    def arm(self, call: int, code: int, first: int, end: int) -> None:
        self.call = 0
        self.code, self.first, self.end, self.seen = code, first, end, 0
        self.call = call

    def disarm(self) -> int:
        """Returns how many calls there were."""
        self.call = 0
        return int(self.seen)


class RemoteControl(ctypes.Structure):
    """As in remote_store.c."""

    _fields_ = tuple(
        (name, ctypes.c_int)
        for name in (
            *("delay_us", "calls", "in_flight", "most_in_flight"),
            *("stats", "reads", "kibibytes", "seeks", "open", "most_open", "failing_reads"),
        )
    )


Structure = TypeVar("Structure", bound=ctypes.Structure)


def shared_structure(kind: type[Structure], path: Path) -> Structure:
    """A new one, in a file that another process can map."""
    path.write_bytes(bytes(ctypes.sizeof(kind)))
    with path.open("r+b") as file:
        return kind.from_buffer(mmap.mmap(file.fileno(), 0))
