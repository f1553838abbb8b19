"""Gemma 1, 3n and 4 as text models."""

import functools

import numpy as np
import pytest
import torch
from safetensors.torch import load, load_file, save_file

from tests.architectures import editing, originals
from tests.architectures.converter import convert
from tests.architectures.editing import floats
from tests.architectures.loading import assert_restored, config, load_quietly
from tests.architectures.originals import DECODER, TIED
from tests.architectures.round_trip import assert_comes_back
from tests.architectures.test_unmapped import assert_kept
from tests.support import names
from tests.support.models import exported
from tests.support.oracle_gguf import Blocks, random_blocks
from tests.support.tensors import assert_same

LOCAL, GLOBAL = "sliding_attention", "full_attention"


def ropes(**of_global):
    local = {"rope_type": "default", "rope_theta": 90.0}
    return {"rope_parameters": {LOCAL: local, GLOBAL: {"rope_theta": 700.0, **of_global}}}


WINDOWS = {"num_hidden_layers": 5, "sliding_window": 8, "final_logit_softcapping": 5.0}
WINDOWS |= {"layer_types": [LOCAL, GLOBAL, LOCAL, LOCAL, GLOBAL]}
SHARING = {"num_kv_shared_layers": 2, "hidden_size_per_layer_input": 8}
SHARING |= {"vocab_size_per_layer_input": originals.VOCABULARY}
GEMMA3N = DECODER | TIED | WINDOWS | SHARING | ropes(rope_type="default") | {"laurel_rank": 6}
GEMMA3N |= {
    "intermediate_size": [96, 32, 64, 96, 32],
    "activation_sparsity_pattern": [0.95, 0.3, 0.5, 0.0, 0.0],
    "altup_active_idx": 1,
}
GEMMA4 = WINDOWS | ropes(rope_type="proportional", partial_rotary_factor=0.375)
GEMMA4 |= {"global_head_dim": 32, "hidden_size_per_layer_input": 0}
DENSE = GEMMA4 | {"attention_k_eq_v": True, "num_global_key_value_heads": 1}
EXPERTS = {"enable_moe_block": True, "num_experts": 5, "top_k_experts": 3}
EXPERTS |= {"moe_intermediate_size": 64}
CASES = {
    "gemma": ("gemma", DECODER | TIED),
    "gemma3n": ("gemma3n_text", GEMMA3N),
    "gemma4-31b": ("gemma4_text", DECODER | TIED | DENSE),
    "gemma4-a4b": ("gemma4_text", DECODER | TIED | DENSE | EXPERTS),
    "gemma4-e2b": (
        "gemma4_text",
        DECODER | TIED | GEMMA4 | SHARING | {"use_double_wide_mlp": True},
    ),
    "gemma4-untied-uncapped": (
        "gemma4_text",
        DECODER
        | GEMMA4
        | ropes(rope_type="proportional", partial_rotary_factor=0.3)
        | {"global_head_dim": 44, "num_kv_shared_layers": 1, "final_logit_softcapping": None},
    ),
}


@pytest.fixture(scope="module")
def made(tmp_path_factory):
    """made(case) is what the converter makes of that model, to edit."""

    @functools.cache
    def make(case):
        folder = tmp_path_factory.mktemp(case)
        originals.make(*CASES[case], folder)
        return convert(folder, folder / "m.gguf")

    return lambda case: editing.read(make(case))


@pytest.mark.parametrize("case", CASES)
def test_a_model_comes_back(case, saved, store, mount):
    assert_comes_back(CASES[case], saved, store, mount)


@pytest.mark.parametrize("case", ["gemma4-31b", "gemma4-e2b"])
def test_fused_queries_keys_and_values(case, saved, store, mount):
    assert_comes_back(CASES[case], saved, store, mount, fuse_qkv=True)
    assert "blk.0.attn_qkv.weight" in editing.read(store / "m.gguf").tensors


@pytest.mark.parametrize("case", ["gemma3n", "gemma4-e2b"])
def test_sharing_layers_with_unused_projections_as_published(case, saved, store, mount):
    original = originals.make(*CASES[case], saved)
    weights = load((saved / "model.safetensors").read_bytes())
    for sharing, owner in ((3, 2), (4, 1)):
        for part in ("k_proj", "v_proj", "k_norm"):
            name = f"model.layers.%d.self_attn.{part}.weight"
            weights[name % sharing] = -weights[name % owner]
    save_file(weights, saved / "model.safetensors")
    convert(saved, store / "m.gguf")
    assert_restored(mount(), saved, original)


def test_gemma_3n_loses_the_rows_that_pad_its_layers_embeddings(made, store):
    file = made("gemma3n")
    rows = random_blocks("F16", (262144, 40))
    padded = np.concatenate([rows.rows, np.zeros_like(rows.rows[:256])])
    file.tensors["per_layer_token_embd.weight"] = Blocks(rows.kind, padded)
    view = load(exported(file.write(store / "m.gguf")))
    assert_same({"": view["model.embed_tokens_per_layer.weight"]}, {"": rows.decode()})


def test_an_older_gemma_3n(made, store, mount):
    file = made("gemma3n")
    file.fields["gemma3n.attention.shared_kv_layers"] = 2.0
    del file.fields["gemma3n.final_logit_softcapping"], file.fields["gemma3n.rope.freq_base_swa"]
    file.write(store / "m.gguf")
    shown = config(mount())
    keys = ("num_kv_shared_layers", "final_logit_softcapping", "rope_local_base_freq")
    assert [shown[key] for key in keys] == [2, 30, 10000]


@pytest.mark.parametrize("type_name", ["Q8_0", "NVFP4"])
def test_quantized_experts_with_gate_and_up_apart(type_name, made, store, mount):
    file = made("gemma4-a4b")
    expected = {}
    for layer in range(5):
        del file.tensors[f"blk.{layer}.ffn_gate_up_exps.weight"]
        stacks, router = {}, torch.arange(1.0, 6.0) / 4
        for role in ("gate", "up", "down"):
            name = f"blk.{layer}.ffn_{role}_exps"
            file.tensors[f"{name}.weight"] = blocks = random_blocks(type_name, (5, 64, 64))
            if type_name == "NVFP4" or role == "down":
                file.tensors[f"{name}.scale"] = floats(router.numpy())
            scaled = blocks.unrounded() * router[:, None, None]
            stacks[role] = scaled.bfloat16() if type_name == "NVFP4" else blocks.decode()
        expected |= {
            f"model.layers.{layer}.{name}": values.bfloat16()
            for name, values in {
                "experts.gate_up_proj": torch.cat([stacks["gate"], stacks["up"]], dim=1),
                "experts.down_proj": stacks["down"],
                "router.per_expert_scale": torch.ones(5) if type_name == "NVFP4" else router,
            }.items()
        }
    file.write(store / "m.gguf")
    point = mount()
    view = load_file(point / names.view("m"))
    assert_same({name: view[name] for name in expected}, expected)
    load_quietly(point / names.folder("m"))


def test_quantized_stacks_of_gemma_3n(made, store):
    file = made("gemma3n")
    file.tensors["altup_proj.weight"] = stack = random_blocks("Q4_0", (3, 64, 64))
    view = load(exported(file.write(store / "m.gguf")))
    expected = {f"model.altup_projections.{i}.weight": m for i, m in enumerate(stack.decode())}
    assert_same({name: view[name] for name in expected}, expected)


@pytest.mark.parametrize(
    ("case", "key", "value", "cause"),
    [
        ("gemma3n", "attention.shared_kv_layers", 4, "leaves a layer none to share with"),
        ("gemma3n", "altup.active_idx", 4, "out of range"),
        ("gemma3n", "altup.num_inputs", 3, '"altup_proj.weight" does not fit'),
        ("gemma3n", "activation_sparsity_scale", [1.0], "too few items"),
        ("gemma3n", "attention.scale", 24**-0.5, "is not 1"),
        ("gemma4-e2b", "attention.shared_kv_layers", 9, "leaves a layer none to share with"),
        ("gemma4-e2b", "attention.head_count_kv", [2, 1, 2, 2, 1], "own number of key heads"),
        ("gemma4-31b", "attention.head_count_kv", [2, 1, 4, 2, 1], "does not fit"),
        ("gemma4-e2b", "attention.head_count_kv", [2, 2, 2, 4, 2], "its layers differ"),
        ("gemma4-31b", "attention.head_count_kv", [2, 0, 2, 2, 0], "do not divide"),
        ("gemma4-31b", "attention.sliding_window_pattern", [True] * 5, "last layer has a window"),
        ("gemma4-31b", "attention.value_length_swa", 32, "differ in size"),
        ("gemma4-31b", "rope.dimension_count_swa", 12, "does not span whole heads"),
        ("gemma4-31b", "rope.scaling.factor", 8.0, "cannot express"),
        ("gemma4-31b", "attention.causal", False, "not causal"),
    ],
)
def test_keys_that_cannot_be_honoured(case, key, value, cause, made, store):
    file = made(case)
    file.fields[f"{file.architecture}.{key}"] = value
    assert_kept(file, store, cause)


@pytest.mark.parametrize("divisors", [[1e30] * 10 + [1] * 6, [1] * 6 + [8] * 10, [1] * 6])
def test_frequencies_that_are_not_proportional(divisors, made, store):
    file = made("gemma4-31b")
    file.tensors["rope_freqs.weight"] = floats(divisors)
    assert_kept(file, store, "is not that of a proportional RoPE")
