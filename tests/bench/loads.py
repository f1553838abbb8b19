"""First loads through a mount with no options, against the plain file read cold."""

import os
import shutil
import sys
from collections.abc import Callable
from functools import partial
from pathlib import Path

from tests.bench import reading
from tests.bench.measure import Contestant, Row, Settings, Tables, race
from tests.bench.reading import FORMATS, SIZES, read_direct, through_mount, view_size
from tests.bench.throttle import throttled
from tests.support.confined import in_child
from tests.support.mount import qfs

SLOWER_FORMATS = ("gptq4", "gptq4-act-order", "awq4", "fp8-block", "gpt-oss-mxfp4")
DISKS = {"1 GB/s": 10**9, "250 MB/s": 250 * 10**6}


def _ways(model: Path, label: str) -> dict[str, Contestant]:
    # The largest is more than automatic pins may take of this machine's memory.
    options = ["--pin", "*"] if label == "16" else []
    ways = {
        "root, cached": through_mount(model, options=options),
        "root, cold": through_mount(model, options=options, cold=True),
    }
    if model.parent.name in FORMATS and label != "16":
        ways["user, cached"] = through_mount(model, guest=True)
        ways["user, cold"] = through_mount(model, cold=True, guest=True)
    return ways


def _inside(enter: Callable[[], object], contestant: Contestant) -> float:
    enter()
    return contestant()


def _on_slow_disk(settings: Settings, label: str, model: Path, plain: Path, disk: str) -> Row:
    contestants = {
        "plain": reading.from_disk(plain),
        "root": through_mount(model, cold=True),
        "user": through_mount(model, cold=True, guest=True),
    }
    with throttled(settings.work, DISKS[disk]) as enter:
        slowed: dict[str, Contestant] = {
            name: partial(in_child, partial(_inside, enter, run))
            for name, run in contestants.items()
        }
        # The disk sets the pace, so there is little noise to average.
        timings = race(slowed, settings.rounds_at("16"))
    size, seconds = plain.stat().st_size, timings.pop("plain").median
    row: Row = {"View GB": label, "Disk": disk, "plain GB/s": size / 1e9 / seconds}
    row["Compression"] = size / model.stat().st_size
    return row | {who: seconds / timing.median for who, timing in timings.items()}


def _direct(settings: Settings, label: str, model: Path, plain: Path) -> Row:
    contestants = {
        "constant": reading.constant_bytes(settings, plain, read_direct),
        "cached": through_mount(model, read_direct),
        "cold": through_mount(model, read_direct, cold=True),
    }
    timings = race(contestants, settings.rounds_at(label))
    seconds = timings.pop("constant").median
    row: Row = {"View GB": label, "constant GB/s": plain.stat().st_size / 1e9 / seconds}
    return row | {source: seconds / timing.median for source, timing in timings.items()}


def _race_format(settings: Settings, label: str, model: Path, plain: Path) -> Row:
    contestants = {"plain": reading.from_disk(plain)} | _ways(model, label)
    timings = race(contestants, settings.rounds_at(label))
    speed = plain.stat().st_size / timings.pop("plain").median
    row: Row = {"View GB": label, "Format": model.parent.name, "plain GB/s": speed / 1e9}
    return row | {way: view_size(model) / each.median / speed for way, each in timings.items()}


def run(settings: Settings) -> Tables:
    if os.geteuid() != 0:
        print("skipped the loads: they need root", file=sys.stderr)
        return {}
    tables: Tables = {"First loads": [], "On slower disks": [], "O_DIRECT": []}
    plain = settings.work / "plain.safetensors"
    for label in settings.sizes:
        for name in FORMATS + (SLOWER_FORMATS if label != "16" else ()):
            model = reading.write_model(settings.work / name, name, SIZES[label])
            if name == FORMATS[0]:
                qfs("export", model, "-o", plain)
            tables["First loads"].append(_race_format(settings, label, model, plain))
            if name == FORMATS[0] and label != "16":
                tables["O_DIRECT"].append(_direct(settings, label, model, plain))
                tables["On slower disks"] += [
                    _on_slow_disk(settings, label, model, plain, disk) for disk in DISKS
                ]
            shutil.rmtree(model.parent)
        plain.unlink()
    return tables
