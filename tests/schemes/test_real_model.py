"""A published model that compressed-tensors saved loads where that package is not installed."""

import importlib.util
import sys

import pytest
import torch
from huggingface_hub import snapshot_download
from safetensors import safe_open
from safetensors.torch import load_file
from transformers import AutoModelForCausalLM

from tests.schemes.compress import TOKENS
from tests.support import names
from tests.support.mount import BUILD, ROOT
from tests.support.real_model import MODEL, run

LIBRARY = BUILD / "compressed-tensors"


@pytest.mark.parametrize(
    ("preset", "codes", "dtype"), [("W4A16", "weight_packed", "I32"), ("FP8", "weight", "F8_E4M3")]
)
def test_logits_match_the_library(store, mount, tmp_path, preset, codes, dtype):
    if not LIBRARY.exists():
        pytest.skip(f"{LIBRARY} is missing: tests/schemes/setup.sh installs it")
    assert importlib.util.find_spec("compressed_tensors") is None
    source = snapshot_download(MODEL, allow_patterns=["config.json", "model.safetensors"])
    logits = tmp_path / "logits.safetensors"
    command = [sys.executable, "-m", "tests.schemes.compress", source, preset, store, logits]
    run(*command, PYTHONPATH=f"{LIBRARY}:{ROOT}")
    with safe_open(store / "model.safetensors", "pt") as file:
        assert file.get_slice(f"model.layers.0.mlp.up_proj.{codes}").get_dtype() == dtype

    model, report = AutoModelForCausalLM.from_pretrained(
        mount() / names.folder("model"), output_loading_info=True
    )
    assert not any(report.values())
    with torch.no_grad():
        assert torch.equal(model(TOKENS).logits, load_file(logits)["logits"])
