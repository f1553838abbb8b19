"""Each --dtype beside bf16, byte for byte: decoded on one core, and loaded through a mount."""

import shutil
from functools import partial

from tests.bench import formats, reading
from tests.bench.measure import Contestant, Row, Settings, Tables, preload, race

FORMATS = (
    *("int4", "nf4", "turbo2bit", "Q4_K", "Q6_K", "Q8_0"),
    *("gptq4", "gptq4-act-order", "awq4", "fp8-block", "gpt-oss-mxfp4"),
)
# Each type's bytes for one of bf16.
WIDTHS = {"bf16": 1, "f16": 1, "f32": 2}


def _row(settings: Settings, name: str) -> Row:
    model = reading.write_model(settings.work / "float types", name, formats.SHAPES)
    preload(model)
    contestants: dict[str, Contestant] = {}
    for dtype in WIDTHS:
        contestants[f"export {dtype}"] = partial(
            reading.export_on_one_core, model, "--dtype", dtype
        )
        contestants[f"load {dtype}"] = reading.through_mount(model, dtype=dtype)
    timings = race(contestants, settings.rounds_at("2"))
    size = reading.view_size(model) / 1e9
    shutil.rmtree(model.parent)
    row: Row = {"Format": name}
    for task in ("export", "load"):
        usual = timings[f"{task} bf16"].best
        row[f"{task}, bf16 GB/s"] = size / usual
        for dtype in ("f16", "f32"):
            row[f"{task}, {dtype}"] = WIDTHS[dtype] * usual / timings[f"{task} {dtype}"].best
    return row


def run(settings: Settings) -> Tables:
    return {"Bytes a second, against bf16": [_row(settings, name) for name in FORMATS]}
