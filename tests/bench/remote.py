"""First loads from an S3 mount that is 20 ms away, against the best plain read of the source."""

import mmap
import os
import shutil
import subprocess
import sys
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path

from tests.bench import proxy, reading, s3
from tests.bench.measure import Row, Settings, Tables, preload, race, timed
from tests.support import names
from tests.support.confined import in_child
from tests.support.mount import QFS

DELAY = 0.02
LINKS = {"No limit": 0, "1 Gbit/s": 125 * 10**6}
FORMATS = ("Q4_K_M", "int4")
STREAMS = (1, 2, 4)
PLAIN_READS = {
    "1 MiB": (1 << 20, 0),
    "1 MiB, direct": (1 << 20, os.O_DIRECT),
    "128 KiB, direct": (128 << 10, os.O_DIRECT),
}
Way = Callable[[Path], float]


def _read_plainly(streams: int, length: int, flags: int, source: Path) -> float:
    """Each stream has a descriptor and a part of the file."""

    def read(part: int) -> None:
        pieces = -(-source.stat().st_size // length)
        fd = os.open(source, os.O_RDONLY | flags)
        with mmap.mmap(-1, length, mmap.MAP_PRIVATE) as buffer:
            for piece in range(pieces * part // streams, pieces * (part + 1) // streams):
                os.preadv(fd, [buffer], piece * length)
        os.close(fd)

    with ThreadPoolExecutor(streams) as pool:
        return timed(lambda: list(pool.map(read, range(streams))))


def _load(size: int, how: reading.Reading, options: list[str], source: Path) -> float:
    with reading.fresh_mount(source.parent, options) as point:
        return reading.time_reading(how, point / names.view(source.stem), size)


def _export(source: Path) -> float:
    command = [str(QFS), "export", str(source), "-o", "-"]
    return timed(partial(subprocess.run, command, stdout=subprocess.DEVNULL, check=True))


def _on_new_mount(rclone: Path, port: int, model: Path, way: Way) -> float:
    with s3.bucket_mounted(rclone, port, model.parent.name) as store:
        # The first look makes rclone list the bucket, which is no part of any contestant's time.
        (store / model.name).stat()
        return in_child(partial(way, store / model.name))


def _race(rclone: Path, server: int, model: Path, rate: int, rounds: int) -> tuple[Row, Row]:
    """Gives the times, and what the server was asked in the last round."""
    size = reading.view_size(model)
    plain: dict[str, Way] = {
        f"{streams} x {name}": partial(_read_plainly, streams, *how)
        # One stream fills a limited link.
        for streams in (STREAMS[:1] if rate else STREAMS)
        for name, how in PLAIN_READS.items()
    }
    ours: dict[str, Way] = {
        "mmap, pinned": partial(_load, size, reading.load, []),
        "mmap, --no-pin": partial(_load, size, reading.load, ["--no-pin"]),
        "read": partial(_load, size, preload, []),
        "export": _export,
    }
    asked: Row = {}

    def take_turn(name: str, way: Way) -> float:
        preload(model)
        with proxy.delaying(server, DELAY, rate) as (port, traffic):
            seconds = _on_new_mount(rclone, port, model, way)
        asked[name] = f"{traffic.requests}, {traffic.size / model.stat().st_size:.2f}"
        return seconds

    timings = race(
        {key: partial(take_turn, key, way) for key, way in (plain | ours).items()}, rounds
    )
    best = min(plain, key=lambda name: timings[name].median)
    seconds = timings[best].median
    times: Row = {"Best plain read": best, "Its seconds": seconds}
    times |= {name: timings[name].median / seconds for name in ours}
    return times, {"Best plain read": asked[best]} | {name: asked[name] for name in ours}


def run(settings: Settings) -> Tables:
    if os.geteuid() != 0:
        print("skipped the remote store: it needs root", file=sys.stderr)
        return {}
    rclone = settings.build / "conda" / "rclone" / "bin" / "rclone"
    label = "2" if "2" in settings.sizes else settings.sizes[0]
    buckets = settings.work / "buckets"
    tables: Tables = {"From an S3 mount": [], "Requests and bytes": []}
    for name in FORMATS:
        model = reading.write_model(buckets / "models", name, reading.SIZES[label])
        with s3.serving(rclone, buckets) as server:
            for link, rate in LINKS.items():
                # A limited link sets the pace, so there is little noise to average.
                rows = _race(rclone, server, model, rate, 1 if rate else settings.rounds)
                for table, row in zip(tables.values(), rows, strict=True):
                    table.append({"Link": link, "Format": name} | row)
        shutil.rmtree(buckets)
    return tables
