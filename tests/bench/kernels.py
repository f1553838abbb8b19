"""Decoding on one core: each kernel, and `qfs export`, against ggml, memcpy and PyTorch."""

import json
import subprocess
from functools import partial

from tests.bench import peers
from tests.bench.measure import Row, Settings, Tables, preload, race, timed, touch_memory
from tests.bench.reading import export_on_one_core, view_size
from tests.support import synthetic
from tests.support.confined import in_child

LEVELS = ("avx2", "avx512", "neon")
SHAPES = synthetic.llama_shapes(layers=4, hidden=2048, feed_forward=7168, vocabulary=16007)


def _export_rate(settings: Settings, format_name: str) -> float:
    model = synthetic.write_model(settings.work, "export", format_name, SHAPES)
    preload(model)
    seconds = race({"export": partial(export_on_one_core, model)}, 2 * settings.rounds)[
        "export"
    ].best
    rate = view_size(model) / seconds / 1e9
    model.unlink()
    return rate


def _pytorch_rate(settings: Settings, format_name: str) -> float:
    shapes = synthetic.llama_shapes(layers=1, hidden=2048, feed_forward=7168, vocabulary=4001)
    model = synthetic.write_model(settings.work, "script", format_name, shapes)
    copy = settings.work / "copy.safetensors"

    def convert() -> float:
        touch_memory(2 << 30)
        return timed(partial(peers.convert, format_name, model, copy))

    rate = view_size(model) / race({"script": partial(in_child, convert)}, 3)["script"].best / 1e9
    model.unlink()
    copy.unlink()
    return rate


def run(settings: Settings) -> Tables:
    program = settings.build / "tests" / "bench" / "bench_kernels"
    ggml = settings.llama / "lib" / "libggml-base.so"
    output = subprocess.run([program, ggml], capture_output=True, check=True).stdout
    gguf_rows: list[Row] = []
    other_rows: list[Row] = []
    for rates in map(json.loads, output.splitlines()):
        name, peer = rates["kernel"], "ggml" if "ggml" in rates else "memcpy"
        row: Row = {"Kernel": name, f"{peer} GB/s": rates[peer]}
        for level in (level for level in LEVELS if level in rates):
            row |= {f"{level} GB/s": rates[level], f"{level} / {peer}": rates[level] / rates[peer]}
            best = rates[level]
        if peer == "ggml":
            export = _export_rate(settings, name)
            row |= {"export GB/s": export, "export / ggml": export / rates[peer]}
        elif name.lower() in peers.CONVERTERS:
            row["kernel / PyTorch"] = best / _pytorch_rate(settings, name.lower())
        (gguf_rows if peer == "ggml" else other_rows).append(row)
    return {"GGUF kernels": gguf_rows, "Other kernels": other_rows}
