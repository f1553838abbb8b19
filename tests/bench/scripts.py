"""A first load through a mount, against converting with a script and loading its copy."""

from functools import partial
from pathlib import Path

from tests.bench import peers, reading
from tests.bench.measure import Contestant, Row, Settings, Tables, preload, race
from tests.support import synthetic
from tests.support.confined import in_child


def _convert_then_load(format_name: str, model: Path) -> float:
    copy = model.with_name("copy.safetensors")

    def both(source: Path) -> None:
        peers.convert(format_name, source, copy)
        reading.load(copy)

    preload(model)
    seconds = reading.time_reading(both, model, 2 * reading.view_size(model))
    copy.unlink()
    return seconds


def _compare(settings: Settings, format_name: str, label: str) -> Row:
    model = synthetic.write_model(settings.work, "m", format_name, reading.SIZES[label])
    contestants: dict[str, Contestant] = {
        "script": partial(in_child, partial(_convert_then_load, format_name, model)),
        "qfs": reading.through_mount(model),
    }
    timings = race(contestants, settings.rounds_at(label))
    size = reading.view_size(model) / 1e9
    script = timings.pop("script").median
    model.unlink()
    row: Row = {"View GB": f"{size:.1f}", "Format": format_name, "script GB/s": size / script}
    return row | {f"{way} / script": script / timing.median for way, timing in timings.items()}


def run(settings: Settings) -> Tables:
    # A script holds the whole model, which at the larger sizes is more than most machines have.
    labels = [label for label in settings.sizes if label in ("0.3", "2")]
    rows = [_compare(settings, name, label) for label in labels for name in peers.CONVERTERS]
    return {"Against conversion scripts": rows}
