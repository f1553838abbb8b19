"""Eight containers that load one view at once, against the same over a cached plain file."""

import contextlib
import sys
from functools import partial
from pathlib import Path

from tests.bench import reading
from tests.bench.measure import Row, Settings, Tables, preload, race, timed, touch_memory
from tests.support import names, synthetic
from tests.support.containers import Container, container, propagating, why_no_containers
from tests.support.daemon import awaiting_exit
from tests.support.mount import mounted, qfs, status

USERS = range(20001, 20009)
PRELUDE = """
import torch
from safetensors.torch import load_file

def load(path):
    return [int(tensor.view(-1).view(torch.int64).sum()) for tensor in load_file(path).values()]
"""


def _load_at_once(guests: list[Container], path: Path) -> None:
    for guest in guests:
        guest.begin(f"load({str(path)!r})")
    sums = [guest.result() for guest in guests]
    if not isinstance(sums[0], list) or sums.count(sums[0]) != len(sums):
        raise RuntimeError(f"the containers did not all load {path} alike: {sums}")


def _race_size(settings: Settings, label: str, parent: Path, guests: list[Container]) -> Row:
    model = synthetic.write_model(settings.work, "m", "int4", reading.SIZES[label])
    size, plain = reading.view_size(model), parent / "plain.safetensors"
    qfs("export", model, "-o", plain)
    plain.chmod(0o644)
    decoded = []

    def over_plain() -> float:
        preload(plain)
        return timed(partial(_load_at_once, guests, plain))

    def over_view() -> float:
        with (
            contextlib.ExitStack() as daemon,
            mounted(settings.work, parent / "models", ["--allow-other"]) as point,
        ):
            daemon.enter_context(awaiting_exit(point))
            preload(model)
            touch_memory(min(2 * size, size + (1 << 30)))
            seconds = timed(partial(_load_at_once, guests, point / names.view("m")))
            decoded.append(status(point)["decoded_bytes"])
            return seconds

    contestants = {"plain": over_plain, "first": reading.through_mount(model), "view": over_view}
    seconds = {name: timing.median for name, timing in race(contestants, settings.rounds).items()}
    model.unlink()
    plain.unlink()
    return {
        "View GB": f"{size / 1e9:.1f}",
        "Eight on the view, s": seconds["view"],
        "Eight on a cached plain file, s": seconds["plain"],
        "One first load, s": seconds["first"],
        "View / (plain + first)": seconds["view"] / (seconds["plain"] + seconds["first"]),
        "Decoded / view": max(decoded) / size,
    }


def run(settings: Settings) -> Tables:
    # The view and the plain file must both stay in memory.
    labels = [label for label in settings.sizes if label in ("0.3", "2")]
    if reason := why_no_containers() if labels else "those sizes are too large":
        print(f"skipped the containers: {reason}", file=sys.stderr)
        return {}
    with propagating(settings.work / "parent") as parent, contextlib.ExitStack() as stack:
        guests = [
            stack.enter_context(container(user, {str(parent): parent}, PRELUDE)) for user in USERS
        ]
        for guest in guests:
            guest.ask("int(torch.zeros(1 << 20, dtype=torch.int64).sum())")
        return {"Eight containers": [_race_size(settings, size, parent, guests) for size in labels]}
