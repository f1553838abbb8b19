"""A published model from its folder to GGUF, against llama.cpp's converter and llama-quantize."""

from functools import partial

from tests.bench.measure import Row, Settings, Tables, race, timed
from tests.support import real_model
from tests.support.mount import qfs


def run(settings: Settings) -> Tables:
    source, target = real_model.download(real_model.MODEL), settings.work / "quantized.gguf"
    rows: list[Row] = []
    for kind in ("Q4_K_M", "Q8_0"):
        ours = partial(qfs, "quantize", source, "--type", kind, "--force", "-o", target)
        theirs = partial(real_model.convert_and_quantize, source, target, kind)
        timings = race(
            {"ours": partial(timed, ours), "theirs": partial(timed, theirs)},
            settings.rounds_at("2"),
        )
        seconds = timings["ours"].median
        rows.append(
            {"Type": kind, "qfs, s": seconds, "Times faster": timings["theirs"].median / seconds}
        )
    return {"From a folder, against the converter and llama-quantize": rows}
