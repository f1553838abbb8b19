"""Every format, slowest first: decoded on one core, and loaded through a mount beside INT4."""

import shutil
from functools import partial

from tests.bench import reading
from tests.bench.measure import Contestant, Row, Settings, Tables, preload, race
from tests.schemes.layouts import every_layout
from tests.support import synthetic

SHAPES = synthetic.llama_shapes(layers=1, hidden=4096, feed_forward=14336, vocabulary=4096)
del SHAPES["model.embed_tokens.weight"], SHAPES["lm_head.weight"]
# So many sources stay in the page cache together.
AT_ONCE = 12


def _race(settings: Settings, names: list[str]) -> list[Row]:
    contestants: dict[str, Contestant] = {}
    for number, name in enumerate(dict.fromkeys(["int4", *names])):
        model = reading.write_model(settings.work / "formats" / str(number), name, SHAPES)
        preload(model)
        contestants[f"export {name}"] = partial(reading.export_on_one_core, model)
        contestants[f"load {name}"] = reading.through_mount(model)
    timings = race(contestants, settings.rounds_at("2"))
    size = reading.view_size(model) / 1e9
    shutil.rmtree(settings.work / "formats")
    return [
        {
            "Format": name,
            "export GB/s": size / timings[f"export {name}"].best,
            "load / INT4": timings["load int4"].median / timings[f"load {name}"].median,
        }
        for name in names
    ]


def run(settings: Settings) -> Tables:
    names = [*synthetic.LAYOUTS, *every_layout(), *synthetic.GGUF_BLOCK_TYPES]
    rows = [
        row
        for at in range(0, len(names), AT_ONCE)
        for row in _race(settings, names[at : at + AT_ONCE])
    ]
    return {"Every format": sorted(rows, key=lambda row: float(row["export GB/s"]))}
