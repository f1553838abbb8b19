"""qfs quantize against llama-quantize and llm-compressor, on the same model and threads."""

import os
import shutil
import statistics
import sys
from collections.abc import Callable
from functools import partial
from pathlib import Path

import torch
import transformers

from tests.bench.folders import write_llama
from tests.bench.measure import Row, Settings, Tables, preload, race, timed, touch_memory
from tests.support import real_model
from tests.support.confined import in_child
from tests.support.mount import ROOT, qfs
from tests.support.real_model import llama_cpp

PRESETS = {
    "fp8": "FP8_DYNAMIC",
    "int8": "W8A8",
    "w4a16": "W4A16",
    "nvfp4": "NVFP4A16",
    "mxfp4": "MXFP4A16",
}


def _against_llama_quantize(settings: Settings) -> list[Row]:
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
    return rows


def _race_llm_compressor(settings: Settings, source: Path, kind: str) -> Row:
    target = settings.work / "quantized"
    path = f"{settings.build / 'llm-compressor'}:{ROOT}"
    after_imports: list[float] = []

    def theirs() -> None:
        command = [
            sys.executable,
            "-m",
            "tests.bench.llm_compressor",
            source,
            PRESETS[kind],
            target,
        ]
        after_imports.append(float(real_model.run(*command, PYTHONPATH=path).stdout.split()[-1]))

    def timed_afresh(action: Callable[[], object]) -> float:
        preload(source / "model.safetensors")
        touch_memory(4 << 30)
        seconds = timed(action)
        shutil.rmtree(target)
        return seconds

    ours = partial(qfs, "quantize", source, "--type", kind, "-o", target)
    timings = race(
        {"ours": partial(timed_afresh, ours), "theirs": partial(timed_afresh, theirs)},
        settings.rounds_at("2"),
    )
    seconds = timings["ours"].median
    return {
        "Type": kind,
        "qfs, s": seconds,
        "Times faster": timings["theirs"].median / seconds,
        "Leaving out its imports": statistics.median(after_imports) / seconds,
    }


def _write_llama_folder(folder: Path) -> None:
    sizes = {"hidden_size": 2048, "intermediate_size": 5632, "num_attention_heads": 16}
    config = transformers.AutoConfig.for_model("llama", num_hidden_layers=8, **sizes)
    model = transformers.AutoModelForCausalLM.from_config(config, dtype=torch.bfloat16)
    model.save_pretrained(folder)
    os.sync()


def _against_llm_compressor(settings: Settings) -> list[Row]:
    source = settings.work / "bf16"
    in_child(partial(_write_llama_folder, source))
    rows = [_race_llm_compressor(settings, source, kind) for kind in PRESETS]
    shutil.rmtree(source)
    return rows


def run(settings: Settings) -> Tables:
    return {
        "Against llama-quantize": _against_llama_quantize(settings),
        "Against llm-compressor": _against_llm_compressor(settings),
    }
