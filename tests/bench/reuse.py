"""What the two caches give and cost, and how fast a view is written out."""

import os
import shutil
import subprocess
import tempfile
from functools import partial
from pathlib import Path

from tests.bench import reading
from tests.bench.measure import Contestant, Row, Settings, Tables, preload, race
from tests.support import names, synthetic
from tests.support.confined import in_child
from tests.support.mount import QFS, qfs, status


def _ratio(
    settings: Settings, what: str, ours: Contestant, peer_name: str, peer: Contestant
) -> Row:
    timings = race({"ours": ours, "peer": peer}, settings.rounds)
    return {
        "What": what,
        "Peer": peer_name,
        "Speed / peer": timings["peer"].median / timings["ours"].median,
    }


def _second_load(settings: Settings, model: Path) -> Row:
    def load(path: Path) -> Contestant:
        return partial(in_child, partial(reading.time_reading, reading.load, path, 4096))

    with (
        reading.fresh_mount(model.parent) as point,
        tempfile.TemporaryDirectory(dir="/dev/shm") as memory,
    ):
        view, plain = point / names.view(model.stem), Path(memory) / "plain.safetensors"
        qfs("export", model, "-o", plain)
        load(view)()
        before = status(point)["decoded_bytes"]
        row = _ratio(settings, "A second load", load(view), "A file in tmpfs", load(plain))
        return row | {"Note": f"{status(point)['decoded_bytes'] - before} bytes decoded"}


def _twin(model: Path) -> Row:
    twin = Path(shutil.copy(model, model.with_stem("twin")))
    with reading.fresh_mount(model.parent) as point:
        in_child(partial(reading.load, point / names.view(model.stem)))
        before = status(point)["decoded_bytes"]
        in_child(partial(reading.load, point / names.view("twin")))
        share = 1 - (status(point)["decoded_bytes"] - before) / reading.view_size(twin)
    twin.unlink()
    return {"What": "Another file with the same tensors", "Note": f"{share:.0%} from the cache"}


def _export(settings: Settings, model: Path) -> Row:
    target = model.with_name("written")

    def writing(*command: object) -> float:
        preload(model)
        action = partial(subprocess.run, list(map(str, command)), check=True)
        seconds = reading.time_reading(lambda _: action(), target, size)
        target.unlink()
        os.sync()
        return seconds

    size = reading.view_size(model)
    dd = f"dd if=/dev/zero bs=1M count={size >> 20} conv=fdatasync status=none".split()
    ours = partial(in_child, partial(writing, QFS, "export", model, "-o", target))
    peer = partial(in_child, partial(writing, *dd, f"of={target}"))
    return _ratio(settings, "`qfs export` to a file", ours, "`dd conv=fdatasync`", peer)


def run(settings: Settings) -> Tables:
    model = synthetic.write_model(settings.work, "m", "int4", reading.SIZES["2"])
    rows = [_second_load(settings, model), _twin(model)]
    for what, way in (("A first load", reading.load), ("O_DIRECT", reading.read_direct)):
        uncached = reading.through_mount(model, way, ["--cache-size", "0"])
        rows.append(
            _ratio(settings, what, reading.through_mount(model, way), "`--cache-size 0`", uncached)
        )
    rows.append(_export(settings, model))
    model.unlink()
    return {"Caches and export": rows}
