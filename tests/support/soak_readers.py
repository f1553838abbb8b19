"""The readers of the soak test: a small program, as it shares a tight memory limit with qfs.

Usage: python -m tests.support.soak_readers MOUNT CHECKSUMS THREADS SEED
It reads until its standard input ends, and prints a tally of what it saw.
"""

import contextlib
import errno
import json
import mmap
import os
import random
import sys
import threading
import zlib
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from tests.support import names
from tests.support.reading import WAYS, reader

CHUNK = 64 << 10
Checksums = list[int]


def checksums(content: bytes) -> Checksums:
    return [zlib.crc32(content[at : at + CHUNK]) for at in range(0, len(content), CHUNK)]


def read_some(rng: random.Random, path: Path, way: str, versions: list[Checksums]) -> str:
    """All that one open file gives must come from one of the versions."""
    chunks = len(versions[0])
    with reader(path, way) as read:
        for _ in range(rng.randint(1, 4)):
            first, count = rng.randrange(chunks), rng.choice((1, 1, 4))
            for at in range(first, min(first + count * rng.choice((1, 8)), chunks), count):
                piece = read(at * CHUNK, count * CHUNK)
                # Before an error, the kernel returns the pages that it has.
                while way == "read" and len(piece) < count * CHUNK:
                    if not (more := read(at * CHUNK + len(piece), mmap.PAGESIZE)):
                        break
                    piece += more
                found = checksums(piece)
                versions = [sums for sums in versions if sums[at : at + count] == found]
    return "right" if versions else "WRONG"


def visit(rng: random.Random, point: Path, known: dict[str, list[Checksums]]) -> str:
    """Returns the kind of model that it chose, and the outcome."""
    kind = rng.choice(("steady", "replaced", "rewritten", "passing", "loaded"))
    # An error under a mapping would be a SIGBUS.
    way = rng.choice(("read", "direct") if kind == "rewritten" else WAYS)
    folder, versions = point / kind, known["large" if kind == "steady" else "small"]
    try:
        if kind == "loaded":
            folder /= rng.choice(os.listdir(folder))
            versions, way = known["medium"], "loader"
        if kind == "passing":
            folder /= rng.choice(os.listdir(folder))
            versions = [versions[int(folder.suffix[1:])]]
        path = folder / rng.choice((names.view("m"), names.folder("m") + "/model.safetensors"))
        return f"{kind} {read_some(rng, path, way, versions)}"
    except OSError as error:
        return f"{kind} {errno.errorcode[error.errno or 0]}"


def main() -> None:
    point, known = Path(sys.argv[1]), json.loads(Path(sys.argv[2]).read_text())
    done = threading.Event()

    def keep_reading(thread: int) -> Counter[str]:
        rng = random.Random(f"{sys.argv[4]} {thread}")
        tally: Counter[str] = Counter()
        while not done.is_set():
            tally[visit(rng, point, known)] += 1
        return tally

    threads = int(sys.argv[3])
    with ThreadPoolExecutor(threads) as pool, contextlib.ExitStack() as ending:
        ending.callback(done.set)
        tallies = pool.map(keep_reading, range(threads))
        sys.stdin.read()
    print(json.dumps(sum(tallies, Counter[str]())))


if __name__ == "__main__":
    main()
