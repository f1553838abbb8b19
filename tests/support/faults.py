"""Steers the failures that tests/mount/faults.c puts into a running qfs."""

import ctypes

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
