"""How long the small things take: headers, single pages, mounting and listing."""

import os
import random
import shutil
import statistics
from collections.abc import Callable
from functools import partial
from pathlib import Path

from tests.bench import reading
from tests.bench.measure import Row, Settings, Tables, preload, timed
from tests.support import names, synthetic
from tests.support.mount import qfs
from tests.support.reading import reader

Seconds = dict[str, float]


def _header(title: str, store: Path) -> Seconds:
    def read(view: Path) -> None:
        with view.open("rb") as file:
            file.read(int.from_bytes(file.read(8), "little"))

    with reading.fresh_mount(store) as point:
        return {title: timed(partial(read, point / names.view("m")))}


def _pages(store: Path) -> Seconds:
    with reading.fresh_mount(store) as point, reader(point / names.view("m"), "direct") as read:
        blocks = (point / names.view("m")).stat().st_size >> 18
        offsets = [block << 18 for block in random.sample(range(blocks), 300)]
        seconds = [timed(partial(read, offset, 4096)) for offset in offsets]
    return {
        "A 4 KiB read that misses both caches, with the source read": statistics.median(seconds)
    }


def _listing(store: Path) -> Seconds:
    point = store.with_name("mnt")
    point.mkdir(exist_ok=True)

    def list_long() -> None:
        for entry in os.scandir(point):
            entry.stat()

    seconds = {"Mounting a store of 1,000 models": timed(partial(qfs, "mount", store, point))}
    try:
        return seconds | {"Listing it": timed(list_long), "Listing it again": timed(list_long)}
    finally:
        qfs("unmount", "--lazy", point)


def run(settings: Settings) -> Tables:
    stores = {name: settings.work / "latency" / name for name in ("7b", "wide", "pages", "many")}
    for store in stores.values():
        store.mkdir(parents=True)
    hollow = partial(synthetic.write_safetensors, layout="int4", hollow=True)
    hollow(stores["7b"] / "m.safetensors", shapes=reading.SIZES["16"])
    hollow(
        stores["wide"] / "m.safetensors", shapes={f"layers.{i}.bias": (64,) for i in range(200_000)}
    )
    hollow(stores["many"] / "0.safetensors", shapes=synthetic.llama_shapes(32, 4096, 14336, 32000))
    for i in range(1, 1000):
        os.link(stores["many"] / "0.safetensors", stores["many"] / f"{i}.safetensors")
    preload(synthetic.write_model(stores["pages"], "m", "Q4_K_M", reading.SIZES["0.3"]))

    trials: list[Callable[[], Seconds]] = [
        partial(_header, "The header of a 7B model", stores["7b"]),
        partial(_header, "A header of 200,000 tensors", stores["wide"]),
        partial(_pages, stores["pages"]),
        partial(_listing, stores["many"]),
    ]
    rows: list[Row] = []
    for trial in trials:
        rounds = [trial() for _ in range(settings.rounds)]
        for what in rounds[0]:
            rows.append({"What": what, "ms": 1000 * statistics.median(one[what] for one in rounds)})
    shutil.rmtree(settings.work / "latency")
    return {"Latency": rows}
