"""From PEFT through llama.cpp's converter of LoRA adapters, and back through a mount."""

import json
import os
import shutil
import warnings

import numpy as np
import peft
import pytest
import torch
from safetensors.torch import load_file

from tests.architectures import editing, originals
from tests.architectures.converter import convert_adapter
from tests.architectures.loading import load_quietly, note
from tests.support import names
from tests.support.tensors import assert_same

WEIGHTS, CONFIG = "adapter_model.safetensors", "adapter_config.json"
WIDE = {"hidden_size": 4096, "head_dim": 128, "num_hidden_layers": 1, "intermediate_size": 8}


@pytest.fixture
def adapt(saved, store):
    """adapt(case) puts an adapter of that model into the store, and gives PEFT's model."""

    def make(case, base=None, file_type="bf16", **settings):
        original = originals.save(case, saved, **base or {})
        settings = {"r": 4, "lora_alpha": 12, "target_modules": "all-linear"} | settings
        model = peft.get_peft_model(original, peft.LoraConfig(task_type="CAUSAL_LM", **settings))
        for name, weight in model.named_parameters():
            if "lora_" in name:
                weight.data.copy_((torch.randn(weight.shape) / 9).bfloat16())
        model.save_pretrained(saved / "lora", save_embedding_layers=False)
        convert_adapter(saved / "lora", saved, store / "m.gguf", file_type)
        return model.eval()

    return make


def assert_adapts(point, saved, original):
    folder = point / names.folder("m")
    assert sorted(os.listdir(folder)) == [CONFIG, WEIGHTS]
    factors = {name: t.bfloat16() for name, t in load_file(saved / "lora" / WEIGHTS).items()}
    assert_same(load_file(folder / WEIGHTS), factors)
    base = load_quietly(saved)
    with warnings.catch_warnings():
        warnings.filterwarnings("error", ".*(missing|nexpected).*")
        model = peft.PeftModel.from_pretrained(base, folder)
    ids = torch.randint(originals.VOCABULARY, (2, 9))
    with torch.no_grad():
        torch.testing.assert_close(model(ids).logits, original(ids).logits, rtol=0, atol=2e-4)


@pytest.mark.parametrize(
    ("case", "settings"),
    [
        ("qwen3", {}),
        ("qwen2", {"file_type": "f32", "lora_alpha": 0.75}),
        ("gemma3", {"file_type": "f16", "rank_pattern": {"v_proj": 2, "down_proj": 6}}),
        ("phi3", {}),
        ("qwen3moe", {"target_modules": ["q_proj", "o_proj"]}),
        ("qwen3", {"target_modules": ["embed_tokens", "lm_head", "k_proj"]}),
        ("llama", {"target_modules": ["v_proj", "up_proj"]}),
        ("llama", {"base": WIDE}),
    ],
    ids=str,
)
def test_an_adapter_comes_back(case, settings, adapt, saved, mount):
    original = adapt(case, **settings)
    assert_adapts(mount(), saved, original)


@pytest.mark.parametrize("case", ["llama", "mistral"])
def test_woven_heads_need_the_sizes_of_the_base(case, adapt, saved, store, mount):
    original = adapt(case)
    assert os.listdir(mount() / names.folder("m")) == [names.UNLOADABLE]
    assert "the base model's config.json is not beside it" in note(store)
    other = json.loads((saved / "config.json").read_text()) | {"num_key_value_heads": 4}
    (store / "config.json").write_text(json.dumps(other))
    assert "is for a model with other sizes" in note(store)
    shutil.copy(saved / "config.json", store)
    assert_adapts(mount(), saved, original)


def test_its_own_config_restores_what_gguf_does_not_record(adapt, saved, store, mount):
    original = adapt("qwen3", use_rslora=True)
    given = json.loads((saved / "lora" / CONFIG).read_text())
    (store / CONFIG).write_text(json.dumps(given | {"r": 5}))
    assert "its r or lora_alpha differs" in note(store)
    with pytest.raises(AssertionError, match="not close"):
        assert_adapts(mount(), saved, original)
    (store / CONFIG).write_text(json.dumps(given))
    assert_adapts(mount(), saved, original)


def test_invocation_tokens_are_kept(adapt, mount):
    adapt("qwen3", alora_invocation_tokens=[3, 70, 3])
    shown = peft.PeftConfig.from_pretrained(mount() / names.folder("m"))
    assert shown.alora_invocation_tokens == [3, 70, 3]


def pair(name, a=(2, 8), b=(8, 2)):
    return {f"{name}.lora_a": a, f"{name}.lora_b": b}


@pytest.mark.parametrize(
    ("architecture", "shapes", "fields", "cause"),
    [
        ("new", pair("blk.0.attn_v.weight"), {}, '"new" is unknown'),
        ("qwen3", pair("blk.0.attn_v.weight"), {"adapter.type": "ia3"}, '"ia3", is unknown'),
        ("qwen3", pair("blk.0.attn_v.weight"), {"adapter.lora.alpha": -1.0}, "positive number"),
        ("qwen3", pair("blk.0.attn_v.weight", b=(8, 3)), {}, "of one rank"),
        ("qwen3", pair("blk.0.attn_v.weight", b=(8,)), {}, "of one rank"),
        ("qwen3", pair("blk.0.new.weight"), {}, "no one module"),
        ("qwen3", pair("blk.0.attn_norm.weight"), {}, "no matrix"),
        ("qwen3", {"blk.0.attn_v.weight.lora_b": (8, 2)}, {}, "lacks the tensor"),
        ("qwen3", {"blk.0.attn_norm.weight": (8,)}, {}, "no factor of a LoRA"),
        ("qwen3moe", pair("blk.0.ffn_up_exps.weight", (3, 2, 8), (3, 8, 2)), {}, "no one module"),
        ("gpt2", pair("blk.0.ffn_up.weight"), {}, "cannot be undone in its factors"),
    ],
)
def test_any_other_gets_no_folder(architecture, shapes, fields, cause, store, mount):
    tensors = {name: editing.floats(np.ones(shape)) for name, shape in shapes.items()}
    editing.File(architecture, {"adapter.type": "lora"} | fields, tensors).write(store / "m.gguf")
    assert cause in (mount() / names.folder("m") / names.UNLOADABLE).read_text()
