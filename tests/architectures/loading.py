"""What a user sees of the model "m"."""

import json
import logging.handlers
import warnings
from pathlib import Path
from typing import Any

import torch
import transformers
from safetensors.torch import load_file

from tests.architectures.originals import VOCABULARY
from tests.support import names
from tests.support.mount import qfs
from tests.support.tensors import Tensors, assert_same


def note(store: Path, *options: str) -> str:
    [row] = json.loads(qfs("ls", "--json", *options, store).stdout)
    assert row["error"] is None
    return row["note"] or ""


def config(point: Path) -> dict[str, Any]:
    return json.loads((point / names.folder("m") / "config.json").read_text())


def load_quietly(folder: Path, auto: str = "AutoModelForCausalLM") -> torch.nn.Module:
    """Fails if transformers has anything to say about the config or the weights."""
    log = logging.handlers.BufferingHandler(1000)
    transformers.logging.warning_once.cache_clear()
    transformers.logging.add_handler(log)
    try:
        with warnings.catch_warnings(record=True) as caught:
            model, report = getattr(transformers, auto).from_pretrained(
                folder, dtype=torch.float32, attn_implementation="eager", output_loading_info=True
            )
    finally:
        transformers.logging.remove_handler(log)
    assert [record.getMessage() for record in log.buffer] == []
    assert [str(warning.message) for warning in caught] == []
    assert not any(report.values()), report
    return model


def as_shown(weights: Tensors, original: torch.nn.Module) -> Tensors:
    """In bf16, but for those that its class keeps in f32."""
    kept = ["e_score_correction_bias", "indexer.weights_proj"]
    kept += ["expert_bias", "A_log", "dt_bias", "dt_proj.bias", "mixer.D", "mamba.D"]
    kept += original._keep_in_fp32_modules_strict or []
    return {
        name: t if any(f".{words}." in f".{name}." for words in kept) else t.bfloat16()
        for name, t in weights.items()
    }


def assert_restored(point: Path, saved: Path, original: torch.nn.Module) -> torch.nn.Module:
    weights = as_shown(load_file(saved / "model.safetensors"), original)
    assert_same(load_file(point / names.view("m")), weights)
    model = load_quietly(point / names.folder("m"))
    # One is within every window and original context, and one beyond them.
    for length in (7, 48):
        ids = torch.randint(VOCABULARY, (2, length))
        with torch.no_grad():
            torch.testing.assert_close(model(ids).logits, original(ids).logits, rtol=0, atol=2e-4)
    return model
