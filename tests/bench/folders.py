"""A GGUF model's folder in transformers, and what undoing llama.cpp's conversion costs."""

import importlib
import shutil
from collections.abc import Callable
from functools import partial
from pathlib import Path

import torch
import transformers

from tests.bench import reading
from tests.bench.measure import Contestant, Row, Settings, Tables, evict, preload, race
from tests.support import names, real_model, synthetic
from tests.support.confined import in_child


def _answer(folder: Path, **options: str) -> None:
    transformers.logging.disable_progress_bar()
    transformers.logging.set_verbosity_error()
    model = transformers.AutoModelForCausalLM.from_pretrained(folder, dtype="bfloat16", **options)
    with torch.no_grad():
        model(torch.arange(16)[None])


def _against_transformers(settings: Settings) -> Row:
    model = in_child(real_model.quantized_gguf)
    size = reading.view_size(model)
    importlib.import_module("transformers.models.llama.modeling_llama")  # Not on the clock.

    def ours() -> float:
        with reading.fresh_mount(model.parent) as point:
            return reading.time_reading(_answer, point / names.folder(model.stem), size)

    def theirs() -> float:
        return reading.time_reading(partial(_answer, gguf_file=model.name), model.parent, 4 * size)

    preload(model)
    timings = race(
        {"ours": partial(in_child, ours), "theirs": partial(in_child, theirs)}, settings.rounds
    )
    ours_seconds, theirs_seconds = timings["ours"].median, timings["theirs"].median
    return {
        "Model": model.stem,
        "The folder, s": ours_seconds,
        "`gguf_file=`, s": theirs_seconds,
        "Times faster": theirs_seconds / ours_seconds,
    }


def write_llama(path: Path, kind: str = "Q4_K") -> None:
    shapes: synthetic.Shapes = {"token_embd.weight": (32003, 2048), "output_norm.weight": (2048,)}
    layer: synthetic.Shapes = {"attn_norm": (2048,), "ffn_norm": (2048,), "ffn_down": (2048, 5632)}
    layer |= dict.fromkeys(("attn_q", "attn_k", "attn_v", "attn_output"), (2048, 2048))
    layer |= dict.fromkeys(("ffn_gate", "ffn_up"), (5632, 2048))
    shapes |= {f"blk.{i}.{name}.weight": shape for i in range(8) for name, shape in layer.items()}
    fields = {
        "block_count": 8,
        "context_length": 4096,
        "embedding_length": 2048,
        "feed_forward_length": 5632,
        "attention.head_count": 16,
        "attention.layer_norm_rms_epsilon": 1e-5,
    }
    synthetic.write_gguf(path, kind, shapes, architecture="llama", fields=fields)


def _against_plain_folder(settings: Settings) -> Row:
    model, plain = settings.work / "m.gguf", settings.work / "plain"
    write_llama(model)
    with reading.fresh_mount(model.parent) as point:
        shutil.copytree(point / names.folder("m"), plain)
    weights, size = plain / "model.safetensors", reading.view_size(model)

    def from_disk() -> float:
        evict(weights)
        return reading.time_reading(_answer, plain, size)

    def answer_beside(view: Path) -> None:
        _answer(view.with_suffix(""))

    contestants: dict[str, Contestant] = {
        "plain": partial(in_child, from_disk),
        "source cached": reading.through_mount(model, answer_beside),
        "source cold": reading.through_mount(model, answer_beside, cold=True),
    }
    timings = race(contestants, settings.rounds)
    seconds = timings.pop("plain").median
    model.unlink()
    shutil.rmtree(plain)
    row: Row = {"View GB": f"{size / 1e9:.1f}", "The plain folder, cold, s": seconds}
    return row | {way: seconds / timing.median for way, timing in timings.items()}


def _gpt2(path: Path) -> None:
    shapes: synthetic.Shapes = {
        "token_embd.weight": (50257, 1280),
        "position_embd.weight": (1024, 1280),
    }
    shapes |= dict.fromkeys(("output_norm.weight", "output_norm.bias"), (1280,))
    layer: synthetic.Shapes = {"attn_norm": (1280,), "ffn_norm": (1280,), "attn_qkv": (3840, 1280)}
    layer |= {"attn_output": (1280, 1280), "ffn_up": (5120, 1280), "ffn_down": (1280, 5120)}
    for i in range(24):
        for name, shape in layer.items():
            shapes |= {f"blk.{i}.{name}.weight": shape, f"blk.{i}.{name}.bias": shape[:1]}
    fields = {
        "block_count": 24,
        "context_length": 1024,
        "embedding_length": 1280,
        "feed_forward_length": 5120,
        "attention.head_count": 20,
        "attention.layer_norm_epsilon": 1e-5,
    }
    synthetic.write_gguf(path, "Q4_K", shapes, architecture="gpt2", fields=fields)


def against_raw(settings: Settings, what: str, write: Callable[[Path], None]) -> Row:
    model = settings.work / "m.gguf"
    write(model)
    with reading.fresh_mount(model.parent) as point:
        if not (point / names.folder("m") / "config.json").exists():
            raise RuntimeError(f"{what}: the model was not mapped")
    raw = ["--raw-names"]
    pairs: dict[str, tuple[Contestant, Contestant]] = {
        "load": (reading.through_mount(model), reading.through_mount(model, options=raw)),
        "O_DIRECT": (
            reading.through_mount(model, reading.read_direct),
            reading.through_mount(model, reading.read_direct, raw),
        ),
        "export, one thread": (
            partial(reading.export_on_one_core, model),
            partial(reading.export_on_one_core, model, *raw),
        ),
    }
    row: Row = {"Mapped / `--raw-names`": what}
    for way, (mapped, unmapped) in pairs.items():
        timings = race({"mapped": mapped, "raw": unmapped}, settings.rounds)
        row[way] = timings["raw"].median / timings["mapped"].median
    model.unlink()
    return row


def run(settings: Settings) -> Tables:
    return {
        "From a GGUF file to a first answer": [_against_transformers(settings)],
        "A first answer, against the plain folder": [_against_plain_folder(settings)],
        "The cost of mapping": [
            against_raw(settings, "Llama: rows reordered", write_llama),
            against_raw(settings, "GPT-2: transposed", _gpt2),
        ],
    }
