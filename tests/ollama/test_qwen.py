"""Qwen's vision models as Ollama's converter writes them, which are text models in a mount."""

import json

import pytest
import torch
from safetensors.torch import load_file, save_file

from tests.architectures import vision
from tests.architectures.families.test_qwen import save_as_published
from tests.architectures.loading import load_quietly
from tests.support import names


def as_published(saved, original):
    """In bf16, with stacked experts, and with RoPE's settings where transformers 4 has them."""
    weights = load_file(saved / "model.safetensors")
    if "qwen3_5" in original.config.model_type:
        weights = original.state_dict() | {"mtp.norm.weight": torch.ones(64)}
    weights = {name: weight.bfloat16() for name, weight in weights.items()}
    save_file(weights, saved / "model.safetensors", {"format": "pt"})
    config = json.loads((saved / "config.json").read_text())
    text = config["text_config"]
    text["rope_theta"] = text["rope_parameters"]["rope_theta"]
    text["rope_scaling"] = text["rope_parameters"]
    text["num_experts"] = getattr(original.config.text_config, "num_experts", 0)
    (saved / "config.json").write_text(json.dumps(config))
    images = json.loads((saved / "processor_config.json").read_text())["image_processor"]
    (saved / "preprocessor_config.json").write_text(json.dumps(images))


@pytest.mark.parametrize("case", ["qwen35", "qwen35moe", "qwen3vl", "qwen3vlmoe"])
def test_its_text_model_computes_the_same(case, ollama, tmp_path, mount):
    saved = tmp_path / "original"
    original, _ = save_as_published(case, saved)
    as_published(saved, original)
    ollama.create(case, saved)
    model = load_quietly(mount(source=ollama.store) / case / names.folder("latest"))
    ids = torch.randint(vision.FIRST_SPECIAL, (2, 48))
    with torch.no_grad():
        torch.testing.assert_close(model(ids).logits, original(ids).logits, rtol=0, atol=2e-4)
