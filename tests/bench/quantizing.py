"""qfs quantize against llama-quantize, from the same F16 file on the same threads."""

import os
from collections.abc import Callable
from functools import partial

from tests.bench.folders import write_llama
from tests.bench.measure import Row, Settings, Tables, preload, race, timed
from tests.support.mount import qfs
from tests.support.real_model import llama_cpp


def run(settings: Settings) -> Tables:
    source, target = settings.work / "f16.gguf", settings.work / "quantized.gguf"
    threads = len(os.sched_getaffinity(0))
    write_llama(source, "F16")

    def timed_afresh(action: Callable[[], object]) -> float:
        preload(source)
        seconds = timed(action)
        target.unlink()
        return seconds

    rows: list[Row] = []
    for kind in ("Q4_K_M", "Q6_K", "Q8_0"):
        ours = partial(qfs, "quantize", source, "--type", kind, "--threads", threads, "-o", target)
        theirs = partial(llama_cpp, "quantize", source, target, kind, threads)
        timings = race(
            {"ours": partial(timed_afresh, ours), "theirs": partial(timed_afresh, theirs)},
            settings.rounds_at("2"),
        )
        seconds = timings["ours"].median
        rows.append(
            {"Type": kind, "qfs, s": seconds, "Times faster": timings["theirs"].median / seconds}
        )
    source.unlink()
    return {"Against llama-quantize": rows}
