"""Mamba, and the models that mix it or a convolution with attention."""

import json
import shutil

import gguf
import numpy as np
import pytest
import torch
from safetensors.torch import load_file

from tests.architectures import editing, originals
from tests.architectures.converter import convert
from tests.architectures.loading import assert_restored, config, load_quietly, note
from tests.architectures.originals import TIED, TOKENS
from tests.architectures.round_trip import assert_own_config_fits
from tests.support import names
from tests.support.mount import qfs
from tests.support.oracle_gguf import random_blocks
from tests.support.tensors import assert_same

SIZES = {**TOKENS, "hidden_size": 64, "tie_word_embeddings": False}
ATTENTION = {**SIZES, "intermediate_size": 96, "num_attention_heads": 4, "num_key_value_heads": 2}
ATTENTION |= {"max_position_embeddings": 128}
DECODER = {**ATTENTION, "num_hidden_layers": 3, "rms_norm_eps": 3e-3}
ROPE = {"rope_theta": 700.0}

ONLY_MIXERS = {**SIZES, "num_hidden_layers": 2, "state_size": 6, "conv_kernel": 3}
ONLY_MIXERS |= {"layer_norm_epsilon": 3e-3}
MAMBA = {**ONLY_MIXERS, "time_step_rank": 5}
MAMBA2 = {**ONLY_MIXERS, "expand": 3, "num_heads": 12, "head_dim": 16, "n_groups": 2}
OTHER_BIASES = {"use_bias": True, "use_conv_bias": False}

MIXER = {"mamba_d_state": 6, "mamba_d_conv": 3, "mamba_expand": 3}
MIXER2 = {**MIXER, "mamba_n_heads": 12, "mamba_d_head": 16, "mamba_n_groups": 2}
BIASES = {"attention_bias": True, "mamba_proj_bias": True, "mamba_conv_bias": False}

JAMBA = {**DECODER, **MIXER, "num_hidden_layers": 5, "mamba_dt_rank": 5, "num_experts": 5}
JAMBA |= {"num_experts_per_tok": 3, "attn_layer_offset": 1, "attn_layer_period": 3}
JAMBA |= {"expert_layer_offset": 0, "expert_layer_period": 2}
BAMBA = {**DECODER, **MIXER2, **ROPE, "attn_layer_indices": [1]}
FALCON_H1 = {**DECODER, **MIXER2, **ROPE, "head_dim": 24, "mamba_d_ssm": 96, "mamba_n_heads": 6}
FALCON_H1 |= {"mamba_norm_before_gate": False}

GRANITE = {**DECODER, **ROPE, "attention_multiplier": 0.1, "embedding_multiplier": 3.0}
GRANITE |= {"residual_multiplier": 0.3, "logits_scaling": 1.5}
ROUTED = {"num_local_experts": 5, "num_experts_per_tok": 3}
DENSE = {"num_local_experts": 0, "num_experts_per_tok": 0}
SHARED = {"shared_intermediate_size": 160}
HYBRID = {**GRANITE, **MIXER2, **SHARED, "layer_types": ["mamba", "attention", "mamba"]}
HYBRID |= {"position_embedding_type": "nope"}
ALL_ATTENTION = HYBRID | {"layer_types": ["attention"] * 3, "position_embedding_type": "rope"}

NEMOTRON = {**ATTENTION, "head_dim": 24, "layer_norm_epsilon": 3e-3, "ssm_state_size": 6}
NEMOTRON |= {"mamba_num_heads": 12, "mamba_head_dim": 16, "n_groups": 2, "conv_kernel": 3}
NEMOTRON |= {"hybrid_override_pattern": "M-*M", "num_hidden_layers": 4}
NEMOTRON_MOE = NEMOTRON | {"hybrid_override_pattern": "ME*E", "n_routed_experts": 6}
NEMOTRON_MOE |= {"num_experts_per_tok": 3, "moe_intermediate_size": 32, "n_group": 3}
NEMOTRON_MOE |= {"topk_group": 2, "moe_shared_expert_intermediate_size": 160}
NEMOTRON_MOE |= {"routed_scaling_factor": 2.5}

LFM2 = {**ATTENTION, **ROPE, "num_hidden_layers": 3, "norm_eps": 3e-3, "conv_L_cache": 4}
LFM2 |= {"layer_types": ["conv", "full_attention", "conv"]}
LFM2_MOE = {**LFM2, **TIED, **originals.EXPERTS, "num_dense_layers": 1}

CASES = {
    "mamba": ("mamba", MAMBA | TIED),
    "mamba-biases": ("mamba", MAMBA | OTHER_BIASES),
    "falcon-mamba": ("falcon_mamba", MAMBA),
    "mamba2": ("mamba2", MAMBA2),
    "mamba2-biases": ("mamba2", MAMBA2 | OTHER_BIASES | TIED | {"n_groups": 1}),
    "jamba": ("jamba", JAMBA),
    "jamba-dense": (
        "jamba",
        JAMBA | TIED | {"num_experts": 1, "num_experts_per_tok": 1, "attn_layer_period": 8},
    ),
    "bamba": ("bamba", BAMBA | {"attn_rotary_emb": 8}),
    "bamba-biases": ("bamba", BAMBA | BIASES | {"mlp_bias": True}),
    "falcon-h1": ("falcon_h1", FALCON_H1 | {"mamba_rms_norm": True}),
    "falcon-h1-biases": (
        "falcon_h1",
        FALCON_H1 | {"attention_bias": True, "mlp_bias": True, "projectors_bias": True},
    ),
    "granite": ("granite", GRANITE | TIED),
    "granite-biases": ("granite", GRANITE | {"attention_bias": True, "mlp_bias": True}),
    "granitemoe": ("granitemoe", GRANITE | ROUTED),
    "granitemoe-shared": ("granitemoeshared", GRANITE | ROUTED | SHARED),
    "granitehybrid": ("granitemoehybrid", HYBRID | ROUTED | TIED),
    "granitehybrid-dense": ("granitemoehybrid", HYBRID | DENSE | BIASES),
    "granitehybrid-as-granite": ("granitemoehybrid", ALL_ATTENTION | DENSE),
    "granitehybrid-as-granitemoe": ("granitemoehybrid", ALL_ATTENTION | ROUTED),
    "nemotron_h": ("nemotron_h", NEMOTRON),
    "nemotron_h_moe": ("nemotron_h", NEMOTRON_MOE),
    "nemotron_h_moe-latent": (
        "nemotron_h",
        NEMOTRON_MOE | {"moe_latent_size": 32, "norm_topk_prob": False},
    ),
    "lfm2": ("lfm2", LFM2 | TIED | {"block_auto_adjust_ff_dim": False}),
    "lfm2moe": ("lfm2_moe", LFM2_MOE),
}


def save(case, folder, **changes):
    """The config spells the kinds of layers as the published ones do, which the converter needs."""
    model_type, settings = CASES[case]
    original = originals.make(model_type, settings | changes, folder)
    written = json.loads((folder / "config.json").read_text())
    written.pop("layers_block_type", None)
    (folder / "config.json").write_text(json.dumps(written | settings | changes))
    return original


def converted_file(case, saved, file_type="MOSTLY_BF16", **changes):
    save(case, saved, **changes)
    return editing.read(convert(saved, saved / "m.gguf", file_type))


@pytest.mark.parametrize(
    "case", [pytest.param(c, marks=pytest.mark.slow) if "biases" in c else c for c in CASES]
)
def test_a_model_comes_back(case, saved, store, mount):
    original = save(case, saved)
    convert(saved, store / "m.gguf")
    assert type(assert_restored(mount(), saved, original)) is type(original)
    assert_own_config_fits(saved, store)


def test_a_dense_nemotron_under_its_own_name(saved, store, mount):
    """The published files, which were converted without transformers' config class."""
    original = save("nemotron_h", saved)
    hparams = json.loads((saved / "config.json").read_text())
    hparams = {k: v for k, v in hparams.items() if "expert" not in k and "moe" not in k}
    path = convert(saved, store / "m.gguf", hparams=hparams)
    assert editing.read(path).architecture == "nemotron_h"
    point = mount()
    assert_restored(point, saved, original)
    assert config(point)["hybrid_override_pattern"] == "M-*M"


def test_lfm2_with_the_size_of_its_mlp_adjusted(saved, store, mount):
    original = save("lfm2", saved, block_auto_adjust_ff_dim=True, block_multiple_of=40)
    convert(saved, store / "m.gguf")
    assert assert_restored(mount(), saved, original).config.intermediate_size == 80


def test_falcon_h1s_multipliers_are_applied_once(saved, store, mount):
    multipliers = {"mlp_multipliers": [0.5, 2.0], "ssm_multipliers": [0.5, 2.0, 0.25, 4.0, 0.5]}
    for name in ("attention_in", "attention_out", "embedding", "key", "lm_head", "ssm_in"):
        multipliers[f"{name}_multiplier"] = 0.5
    original = save("falcon-h1", saved, **multipliers, ssm_out_multiplier=2.0)
    convert(saved, store / "m.gguf")
    shutil.copy(saved / "config.json", store)
    assert "multiplier differs" in note(store)
    model = load_quietly(mount() / names.folder("m"))
    ids = torch.randint(originals.VOCABULARY, (2, 9))
    with torch.no_grad():
        torch.testing.assert_close(model(ids).logits, original(ids).logits, rtol=0, atol=2e-4)


def test_every_usual_bf16_comes_back_from_its_exponential(saved, store, mount):
    every = torch.arange(-(2**15), 2**15).to(torch.int16).view(torch.bfloat16).float()
    usual = every[(every.abs() > 1e-4) & (every.abs() < 80)]
    wide = torch.randn(2000)
    logs = torch.cat([torch.zeros(1), usual, wide])
    file = converted_file("mamba", saved, state_size=64)
    padded = torch.cat([logs, torch.zeros(128 * 64 - len(logs))]).reshape(128, 64)
    file.tensors["blk.0.ssm_a"] = editing.floats((-padded.exp()).numpy())
    file.write(store / "m.gguf")
    shown = load_file(mount() / names.view("m"))["backbone.layers.0.mixer.A_log"].flatten()
    exact, close = shown[: len(logs)].split([1 + len(usual), len(wide)])
    assert_same({"A_log": exact}, {"A_log": logs[: len(exact)]})
    torch.testing.assert_close(close, wide, rtol=2e-7, atol=3e-7)


def test_a_state_that_grows_has_no_logarithm(saved, store):
    file = converted_file("mamba2", saved)
    file.tensors["blk.1.ssm_a"] = editing.floats(np.full((12, 1), 2.0))
    file.write(store / "m.gguf")
    result = qfs("export", store / "m.gguf", "-o", f"{saved}/out/", check=False)
    assert result.returncode != 0
    assert b"a rate of decay is 2 and should be negative" in result.stderr


def test_gate_and_up_of_different_types(saved, store, mount):
    original = save("granitemoe-shared", saved)
    file = editing.read(convert(saved, saved / "m.gguf"))
    for name, blocks in file.tensors.items():
        if "ffn_up" in name:
            file.tensors[name] = editing.floats(blocks.decode().float().numpy())
    file.write(store / "m.gguf")
    assert_restored(mount(), saved, original)


# Rows of whole blocks of 256. Queries are unwoven, experts cut apart, and gate and up joined.
WIDE = {"hidden_size": 256, "intermediate_size": 256}
QUANTIZED = {
    "granitehybrid": WIDE | {"shared_intermediate_size": 512, "mamba_d_head": 64},
    "nemotron_h_moe": WIDE | {"head_dim": 64, "moe_intermediate_size": 256},
}


@pytest.mark.parametrize("case", QUANTIZED)
def test_quantized_tensors_convert_to_what_gguf_py_decodes(case, saved, store, mount):
    file = converted_file(case, saved, "MOSTLY_Q8_0", **QUANTIZED[case])
    for name, blocks in file.tensors.items():
        shape = gguf.quant_shape_from_byte_shape(blocks.rows.shape, blocks.kind)
        if blocks.kind.name == "Q8_0" and shape[-1] % 256 == 0:
            file.tensors[name] = random_blocks("Q6_K" if "ffn_up" in name else "Q4_K", shape)
    file.write(store / "m.gguf")
    again = convert(mount() / names.folder("m"), saved / "again.gguf", "ALL_F32")
    assert_same(editing.read(again).decode(), file.decode())


@pytest.mark.parametrize(
    ("case", "key", "value", "cause"),
    [
        ("mamba2", "ssm.group_count", 5, "heads do not divide among"),
        ("mamba2", "ssm.time_step_rank", 7, "does not divide among its heads"),
        ("jamba", "attention.head_count_kv", [2, 2, 0, 0, 2], "not evenly spaced"),
        ("bamba", "rope.dimension_count", 4, "does not turn half of each head"),
        ("granite", "rope.scaling.finetuned", False, "says that it has no RoPE"),
        ("lfm2", "attention.head_count_kv", [0, 2], "has too few items"),
        ("lfm2", "attention.head_count_kv", [1, 2, 0], "its layers differ"),
        ("lfm2", "attention.sliding_window", 8, "sliding_window"),
        ("lfm2moe", "expert_gating_func", 1, "do not use a sigmoid"),
        ("nemotron_h_moe", "expert_group_count", 4, "groups of experts do not add up"),
    ],
)
def test_what_a_class_cannot_express(case, key, value, cause, saved, store):
    file = converted_file(case, saved)
    file.fields[f"{file.architecture}.{key}"] = value
    file.write(store / "m.gguf")
    assert "has no config" in note(store)
    assert cause in note(store)
