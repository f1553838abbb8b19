"""How contestants are timed against each other."""

import mmap
import os
import statistics
import time
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path

Row = dict[str, str | float]
Tables = dict[str, list[Row]]
Contestant = Callable[[], float]
"""Sets itself up, and returns the seconds that its timed part took."""


@dataclass(frozen=True)
class Settings:
    build: Path
    work: Path
    rounds: int
    sizes: list[str]

    @property
    def llama(self) -> Path:
        return self.build / "conda" / "llama.cpp"

    def rounds_at(self, size: str) -> int:
        """A long load averages its own noise."""
        return -(-self.rounds // {"0.3": 1, "2": 1, "6": 3, "16": 5}[size])


@dataclass(frozen=True)
class Timing:
    best: float
    median: float


def timed(action: Callable[[], object]) -> float:
    start = time.perf_counter()
    action()
    return time.perf_counter() - start


def race(contestants: Mapping[str, Contestant], rounds: int) -> dict[str, Timing]:
    """Contestants take turns, so that a slow spell of the machine falls on all of them."""
    seconds: dict[str, list[float]] = {name: [] for name in contestants}
    for _ in range(rounds):
        for name, contestant in contestants.items():
            seconds[name].append(contestant())
    return {name: Timing(min(runs), statistics.median(runs)) for name, runs in seconds.items()}


def evict(path: Path) -> None:
    with path.open("rb") as file:
        os.fdatasync(file.fileno())
        os.posix_fadvise(file.fileno(), 0, 0, os.POSIX_FADV_DONTNEED)


def preload(path: Path) -> None:
    buffer = bytearray(4 << 20)
    with path.open("rb", buffering=0) as file:
        while file.readinto(buffer):
            pass


def touch_memory(size: int) -> None:
    """A virtual machine pays dearly for memory that it has not used lately, so use some first."""
    with mmap.mmap(-1, size, mmap.MAP_PRIVATE) as memory:
        memory.madvise(mmap.MADV_HUGEPAGE)
        memory.madvise(23)  # MADV_POPULATE_WRITE
