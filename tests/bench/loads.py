"""First loads through a mount, against the plain file and a filesystem with nothing to decode."""

import os
from pathlib import Path

from tests.bench import reading
from tests.bench.measure import Contestant, Row, Settings, Tables, race
from tests.bench.reading import FORMATS, SIZES, read_direct, through_mount, view_size
from tests.support import synthetic
from tests.support.mount import qfs

PLAIN, CONSTANT, CONSTANT_DIRECT = "plain file, cold", "constant bytes", "constant bytes, O_DIRECT"


def _ways(model: Path, cold: bool) -> dict[str, Contestant]:
    ways = {"user": through_mount(model, cold=cold, guest=os.geteuid() == 0)}
    if os.geteuid() == 0:
        ways["root"] = through_mount(model, cold=cold)
        ways["pin"] = through_mount(model, options=["--pin", "*"], cold=cold)
    return ways | {"O_DIRECT": through_mount(model, read_direct, cold=cold)}


def _race_size(settings: Settings, label: str) -> tuple[Row, list[Row]]:
    models = [synthetic.write_model(settings.work, name, name, SIZES[label]) for name in FORMATS]
    plain = settings.work / "plain.safetensors"
    qfs("export", models[0], "-o", plain)
    contestants = {
        PLAIN: reading.from_disk(plain),
        CONSTANT: reading.constant_bytes(settings, plain, reading.load),
        CONSTANT_DIRECT: reading.constant_bytes(settings, plain, read_direct),
    }
    cases = [(model, source) for model in models for source in ("cached", "cold")]
    ways = {case: _ways(case[0], case[1] == "cold") for case in cases}
    contestants |= {f"{case} {way}": run for case in cases for way, run in ways[case].items()}
    timings = race(contestants, settings.rounds_at(label))

    size = view_size(models[0]) / 1e9
    peers: Row = {"View GB": f"{size:.1f}"}
    peers |= {f"{peer} GB/s": size / timings[peer].median for peer in list(contestants)[:3]}
    rows = []
    for case in cases:
        row: Row = {"View GB": f"{size:.1f}", "Format": case[0].stem, "Source": case[1]}
        seconds = {way: timings[f"{case} {way}"].median for way in ways[case]}
        direct = seconds.pop("O_DIRECT")
        row |= {f"{way} / plain": timings[PLAIN].median / taken for way, taken in seconds.items()}
        row["user / constant"] = timings[CONSTANT].median / seconds["user"]
        row["O_DIRECT / constant"] = timings[CONSTANT_DIRECT].median / direct
        rows.append(row)
    for path in (*models, plain):
        path.unlink()
    return peers, rows


def run(settings: Settings) -> Tables:
    results = [_race_size(settings, label) for label in settings.sizes]
    return {
        "Peers of a first load": [peers for peers, _ in results],
        "First loads": [row for _, rows in results for row in rows],
    }
