"""Gemma 3n and 4, which Ollama converts only as parts of models with towers."""

import json

import pytest
import torch
from safetensors.torch import load, load_file, save_file

from tests.architectures import originals as plain
from tests.architectures.families.test_gemma import CASES
from tests.ollama import originals
from tests.ollama.test_create import LATEST, assert_computes_as
from tests.support.tensors import assert_same

SIZES = originals.SIZES | {"vocab_size_per_layer_input": originals.SIZES["vocab_size"]}
# Ollama takes one width for all of Gemma 3n's layers, and drops its soft cap.
CHANGES = {"gemma3n": {"intermediate_size": 96, "final_logit_softcapping": 30.0}}
OLDER_ROPE = {"rope_theta": 700.0, "rope_local_base_freq": 90.0}
TOWERS = {
    "model.vision_tower.std_bias": torch.ones(8),
    "model.audio_tower.layers.0.norm_out.weight": torch.ones(8),
    "model.embed_audio.embedding_projection.weight": torch.ones(8, 8),
}


@pytest.mark.parametrize("case", ["gemma3n", "gemma4-a4b", "gemma4-e2b"])
def test_the_text_model_comes_back(case, ollama, tmp_path, mount):
    folder = tmp_path / "original"
    model_type, settings = CASES[case]
    settings = settings | SIZES | CHANGES.get(case, {})
    original = plain.make(model_type, settings, folder)
    weights = load((folder / "model.safetensors").read_bytes())
    weights = {name: t.bfloat16() for name, t in weights.items()}
    within = {name.replace("model.", "model.language_model.", 1): t for name, t in weights.items()}
    save_file(within | TOWERS, folder / "model.safetensors")
    config = {
        "architectures": [type(original).__name__.replace("CausalLM", "ConditionalGeneration")],
        "text_config": original.config.to_dict() | settings | OLDER_ROPE,
        "vision_config": {"num_hidden_layers": 1},
        "audio_config": {"num_hidden_layers": 1},
    }
    (folder / "config.json").write_text(json.dumps(config))
    originals.tokenizer().save(str(folder / "tokenizer.json"))
    ollama.create(case, folder)
    shown = mount(source=ollama.store) / case / LATEST
    assert_same(load_file(shown / "model.safetensors"), weights)
    assert_computes_as(shown, original)
