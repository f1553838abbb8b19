import json

import pytest
import torch
from huggingface_hub import hf_hub_download
from safetensors import safe_open
from safetensors.torch import save_file

from tests.mount.conftest import repeatable
from tests.support.mount import qfs
from tests.support.real_model import LLAMA_CPP, MODEL

__all__ = ["repeatable"]


@pytest.fixture
def ggml():
    if not LLAMA_CPP.is_dir():
        pytest.skip(f"llama.cpp is not in {LLAMA_CPP}; tests/run.sh installs it with micromamba")


@pytest.fixture
def quantize(tmp_path, store):
    """quantize(tensors or a path, type, *options) writes and gives the model "m"."""

    def run(source, kind, *options, env=None):
        if isinstance(source, dict):
            save_file(source, tmp_path / "source.safetensors")
            source = tmp_path / "source.safetensors"
        output = store / ("m.safetensors" if kind in ("int4", "turbo2bit", "nf4") else "m.gguf")
        command = ["quantize", source, "--type", kind, "-o", output, "--force", "--json", *options]
        run.report = json.loads(qfs(*command, env=env).stdout)
        return output

    return run


@pytest.fixture(scope="session")
def weights():
    torch.manual_seed(0)
    shape = (256, 1024)
    drawn = {
        "gauss": torch.randn(shape) * 0.02,
        "heavy": torch.distributions.StudentT(3.0).sample(shape) * 0.02,
        "heavier": torch.distributions.StudentT(1.5).sample(shape) * 0.01,
        "positive": torch.rand(shape) + 0.5,
        "negative": -torch.rand(shape) - 0.5,
        "sparse": torch.randn(shape) * (torch.rand(shape) < 0.1),
        "tiny": torch.randn(shape) * 1e-4,
    }
    with safe_open(hf_hub_download(MODEL, "model.safetensors"), "pt") as file:
        for name in ("3.mlp.down_proj", "0.self_attn.q_proj", "29.mlp.up_proj"):
            drawn[name] = file.get_tensor(f"model.layers.{name}.weight").float().reshape(-1, 256)
    return drawn
