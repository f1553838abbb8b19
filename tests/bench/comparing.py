"""qfs compare against qfs export of the quantized model, from cached files on the same threads."""

import shutil
import subprocess
from functools import partial

from tests.bench import reading
from tests.bench.measure import Contestant, Row, Settings, Tables, preload, race, timed
from tests.support.mount import QFS, qfs

FORMATS = ("Q4_K_M", "Q8_0", "int4", "nf4", "fp8-block", "gptq4")


def _time(*arguments: object) -> float:
    command = [str(QFS), *map(str, arguments)]
    return timed(partial(subprocess.run, command, stdout=subprocess.DEVNULL, check=True))


def _row(settings: Settings, name: str) -> Row:
    folder = settings.work / "comparing"
    model = reading.write_model(folder / "model", name, reading.SIZES["2"])
    original, copy = folder / "original.safetensors", folder / "copy.safetensors"
    qfs("export", model, "-o", original)
    preload(model)
    preload(original)

    def to_disk() -> float:
        seconds = _time("export", model, "-o", copy)
        copy.unlink()
        return seconds

    contestants: dict[str, Contestant] = {
        "compare": partial(_time, "compare", original, model),
        "disk": to_disk,
        "nowhere": partial(_time, "export", model, "-o", "-"),
        "original": partial(_time, "export", original, "-o", "-"),
    }
    seconds = {key: timing.median for key, timing in race(contestants, settings.rounds).items()}
    size = reading.view_size(model)
    shutil.rmtree(folder)
    return {
        "B": name,
        "GB/s of bf16": size / 1e9 / seconds["compare"],
        "B to a file": seconds["disk"] / seconds["compare"],
        "B to /dev/null": seconds["nowhere"] / seconds["compare"],
        "A and B to /dev/null": (seconds["nowhere"] + seconds["original"]) / seconds["compare"],
    }


def run(settings: Settings) -> Tables:
    return {"Speed against export": [_row(settings, name) for name in FORMATS]}
