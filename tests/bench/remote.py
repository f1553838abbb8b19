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
from tests.bench.measure import Contestant, Row, Settings, Tables, preload, race, timed
from tests.support import names
from tests.support.confined import in_child
from tests.support.mount import QFS

DELAY = 0.02
LINKS = {"No limit": 0, "1 Gbit/s": 125 * 10**6}
FORMATS = ("Q4_K_M", "int4")
STREAMS = (1, 2, 4, 8)
PIECE = 1 << 20
Way = Callable[[Path], float]


def _read_plainly(streams: int, flags: int, source: Path) -> float:
    """Each stream has a descriptor and a part of the file."""

    def read(part: int) -> None:
        pieces = -(-source.stat().st_size // PIECE)
        fd = os.open(source, os.O_RDONLY | flags)
        with mmap.mmap(-1, PIECE, mmap.MAP_PRIVATE) as buffer:
            for piece in range(pieces * part // streams, pieces * (part + 1) // streams):
                os.preadv(fd, [buffer], piece * PIECE)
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


def _race(rclone: Path, port: int, model: Path, rounds: int) -> Row:
    size = reading.view_size(model)
    plain: dict[str, Way] = {
        f"{streams}{how}": partial(_read_plainly, streams, flags)
        for streams in STREAMS
        for how, flags in (("", 0), (", direct", os.O_DIRECT))
    }
    ours: dict[str, Way] = {
        "pinned": partial(_load, size, reading.load, []),
        "--no-pin": partial(_load, size, reading.load, ["--no-pin"]),
        "read": partial(_load, size, preload, []),
        "export": _export,
    }
    contestants: dict[str, Contestant] = {
        name: partial(_on_new_mount, rclone, port, model, way)
        for name, way in (plain | ours).items()
    }
    timings = race(contestants, rounds)
    best = min(plain, key=lambda name: timings[name].median)
    seconds = timings[best].median
    row: Row = {"Best plain read, s": seconds, "Its streams": best}
    return row | {name: timings[name].median / seconds for name in ours}


def run(settings: Settings) -> Tables:
    if os.geteuid() != 0:
        print("skipped the remote store: it needs root", file=sys.stderr)
        return {}
    rclone = settings.build / "conda" / "rclone" / "bin" / "rclone"
    label = "2" if "2" in settings.sizes else settings.sizes[0]
    buckets = settings.work / "buckets"
    rows: list[Row] = []
    for name in FORMATS:
        model = reading.write_model(buckets / "models", name, reading.SIZES[label])
        preload(model)
        with s3.serving(rclone, buckets) as server:
            for link, rate in LINKS.items():
                with proxy.delaying(server, DELAY, rate) as port:
                    row: Row = {"Link": link, "Format": name}
                    row["Source GB"] = model.stat().st_size / 1e9
                    # A limited link sets the pace, so there is little noise to average.
                    rows.append(row | _race(rclone, port, model, 1 if rate else settings.rounds))
        shutil.rmtree(buckets)
    return {"From an S3 mount": rows}
