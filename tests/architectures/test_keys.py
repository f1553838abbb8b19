"""Each key under the architecture's name is honoured, does nothing, or stops the mapping."""

import gguf
import numpy as np
import pytest
import torch
import transformers

from tests.architectures import editing, originals
from tests.architectures.converter import convert
from tests.architectures.loading import assert_restored, config, load_quietly, note
from tests.support import names
from tests.support.real_model import LLAMA_CPP, llama_cpp

SLIDING, FULL = "sliding_attention", "full_attention"
YARN = {"rope.scaling.type": "yarn", "rope.scaling.factor": 4.0}
YARN |= {"rope.scaling.original_context_length": 32}
OLLAMA_BASES = {"rope.freq_base": None, "rope.global.freq_base": 700.0}
OLLAMA_BASES |= {"rope.freq_base_swa": None, "rope.local.freq_base": 90.0}
OLLAMA_DEFAULTS = {"rope.freq_base": None, "rope.freq_base_swa": None}
OLLAMA_DEFAULTS |= {"attention.layer_norm_rms_epsilon": None}
GEMMA_DEFAULTS = {"rope_theta": 1e6, "rope_local_base_freq": 1e4, "rms_norm_eps": 1e-6}
TIMES_8 = {"rope_scaling": {"rope_type": "linear", "factor": 8.0}}
NO_SCALING = {"rope.scaling.type": None, "rope.scaling.factor": None}

CHARACTERS = [chr(0x100 + i) for i in range(originals.VOCABULARY)]
TOKENIZER = {"tokenizer.ggml.model": "llama", "tokenizer.ggml.tokens": CHARACTERS}
TOKENIZER |= {"tokenizer.ggml.add_space_prefix": False}


def edit(file, keys):
    """Sets keys under the architecture's name. None removes one."""
    fields = file.fields | {f"{file.architecture}.{key}": value for key, value in keys.items()}
    file.fields = {key: value for key, value in fields.items() if value is not None}
    return file


def yarn(**settings):
    return {"rope_scaling": originals.yarn(**settings)["rope_scaling"]}


# An original with some setting, and the keys by which one converter or another records it.
HONOURED = {
    "ollama's bases": ("gemma3", {}, OLLAMA_BASES),
    "ollama's defaults": ("gemma3", GEMMA_DEFAULTS, OLLAMA_DEFAULTS),
    "ollama's long gemma": (
        "gemma3",
        TIMES_8 | {"max_position_embeddings": 131072},
        OLLAMA_BASES | NO_SCALING,
    ),
    "ollama's 4b": ("gemma3", TIMES_8 | {"num_hidden_layers": 34}, OLLAMA_BASES | NO_SCALING),
    "ollama's 1b": (
        "gemma3",
        {"num_hidden_layers": 26},
        OLLAMA_BASES | {"final_logit_softcapping": 30.0},
    ),
    "ollama's yarn": (
        "gemma3",
        yarn(beta_fast=3.0, beta_slow=0.5),
        {"rope.scaling.yarn_beta_fast": None, "rope.scaling.beta_fast": 3.0}
        | {"rope.scaling.yarn_beta_slow": None, "rope.scaling.beta_slow": 0.5}
        | {"rope.scaling.extrapolation_factor": 1.0},
    ),
    "ollama's head": ("llama", {}, {"attention.key_length": None, "attention.head_dim": 24}),
    "ollama's experts": ("qwen3moe", {"norm_topk_prob": False}, {"norm_top_k_prob": False}),
    "one for each layer": (
        "mixtral",
        {},
        {"attention.head_count": [4, 4], "attention.head_count_kv": [2, 2]}
        | {"expert_used_count": [3, 3], "attention.rope_pattern": [True, True]},
    ),
    "listed windows": (
        "gemma3",
        {"layer_types": [FULL, SLIDING, SLIDING, FULL, SLIDING, SLIDING, FULL]},
        {"attention.sliding_window_pattern": [False, True, True, False, True, True, False]},
    ),
    "only windows": (
        "gemma2",
        {"layer_types": [SLIDING] * 3},
        {"attention.sliding_window_pattern": 0},
    ),
    "mistral's window": ("mistral", {"sliding_window": 8}, {"attention.sliding_window": 8}),
    "mixtral's window": ("mixtral", {"sliding_window": 8}, {"attention.sliding_window": 8}),
    "yarn, not truncated": ("qwen3", yarn(truncate=False), {"rope.scaling.yarn_truncate": False}),
    "yarn, truncated": ("gpt-oss", yarn(truncate=True), {"rope.scaling.yarn_truncate": True}),
    "mistral's yarn": (
        "llama",
        yarn(attention_factor=1.0),
        {"rope.scaling.yarn_log_multiplier": 1.0},
    ),
    "a clamp": ("gpt-oss", {"swiglu_limit": 0.5}, {"swiglu_clamp_exp": 0.5}),
}


@pytest.mark.parametrize("name", HONOURED)
def test_a_key_gives_the_originals_logits(name, tmp_path, store, mount):
    case, settings, keys = HONOURED[name]
    saved = tmp_path / "original"
    original = originals.save(case, saved, **settings)
    edit(editing.read(convert(saved, saved / "m.gguf")), keys).write(store / "m.gguf")
    assert_restored(mount(), saved, original)


@pytest.mark.skipif(
    not LLAMA_CPP.is_dir(), reason="llama.cpp is not there; tests/run.sh installs it"
)
@pytest.mark.parametrize(
    ("case", "keys"),
    [
        ("qwen3", YARN),
        ("qwen3", YARN | {"rope.scaling.yarn_attn_factor": 0.878}),
        ("llama", YARN | {"rope.scaling.attn_factor": 1.2}),
        ("llama", {"rope.scaling.type": "none", "rope.scaling.factor": 4.0}),
        ("gemma3", YARN),
        ("gemma3", {"rope.scaling.factor": 8.0, "attention.sliding_window_pattern": 3}),
        ("phi3-longrope", {"rope.scaling.attn_factor": None}),
    ],
    ids=str,
)
def test_a_key_gives_the_logits_of_llama_cpp(case, keys, tmp_path, store, mount):
    saved = tmp_path / "original"
    originals.save(case, saved)
    file = edit(editing.read(convert(saved, saved / "m.gguf", "ALL_F32")), keys)
    file.fields |= TOKENIZER
    text = "".join(CHARACTERS[i] for i in torch.randint(10, len(CHARACTERS), (47,)))
    exact = ["-ctk", "f32", "-ctv", "f32", "-fa", "off", "-t", 1]
    llama_cpp(
        "results", "-m", file.write(store / "m.gguf"), "-p", text, "-o", saved / "out", *exact
    )
    results = {
        t.name: torch.tensor(np.array(t.data)) for t in gguf.GGUFReader(saved / "out").tensors
    }
    with torch.no_grad():
        logits = load_quietly(mount() / names.folder("m"))(results["tokens"][None].long()).logits
    # ggml takes GELU from a table of f16 values.
    tolerance = 2e-2 if case == "gemma3" else 1e-3
    torch.testing.assert_close(
        logits.flatten(), results["logits"].flatten(), rtol=0, atol=tolerance
    )


INERT = {
    "vision.block_count": 27,
    "rope.dimension_sections": [4, 4, 4, 0],
    "rope.scaling.finetuned": True,
    "rope.scaling.yarn_ext_factor": -1.0,
    "tensor_data_layout": "Meta AI original pth",
    "pooling_type": 3,
    "attention.causal": True,
    "attention.clamp_kqv": 0.0,
    "attention.layer_norm_epsilon": 3e-3,
    "attention.rope_pattern": True,
    "attention.temperature_length": 8192,
    "attention.temperature_scale": 0.0,
    "expert_gating_func": 1,
    "expert_weights_scale": 1.0,
    "expert_weights_norm": True,
    "logit_scale": 1.0,
    "use_parallel_residual": False,
    "ssm.state_size": 0,
}


@pytest.mark.parametrize(
    ("case", "more"),
    [
        ("llama", {"attention.scale": 24**-0.5, "hidden_activation": "silu"}),
        ("qwen2", {"attention.sliding_window": 128, "rope.freq_base_swa": 5.0}),
        ("qwen3moe", {"expert_group_count": 1}),
        ("gemma2-27b", {"attention.scale": 8**-0.5, "rope.freq_base_swa": 1e4}),
        ("gpt2", {"rope.freq_base": 1e4}),
    ],
)
def test_keys_that_do_nothing_change_nothing(case, more, converted, store, mount):
    (store / "plain").mkdir()
    converted(case).write(store / "plain" / "m.gguf")
    file = edit(converted(case), INERT | more)
    file.fields |= {"vendor.logit_scale": 2.0, "quantize.imatrix.file": "x", "general.new": 1}
    file.write(store / "m.gguf")
    point = mount()
    assert config(point) == config(point / "plain")


@pytest.mark.parametrize(
    ("case", "key", "value"),
    [
        ("llama", "never_heard_of", 3),
        ("llama", "never_heard_of", False),
        ("llama", "never_heard_of", "yes"),
        ("llama", "logit_scale", 0.5),
        ("llama", "embedding_scale", 12.0),
        ("llama", "residual_scale", 0.22),
        ("llama", "attention.scale", 0.01),
        ("llama", "attention.clamp_kqv", 8.0),
        ("llama", "attention.max_alibi_bias", 8.0),
        ("llama", "attention.temperature_scale", 0.1),
        ("llama", "attention.value_length", 12),
        ("llama", "attention.head_dim", 12),
        ("llama", "attention.head_count", [4, 2]),
        ("llama", "attention.rope_pattern", [True, False]),
        ("llama", "attention.rope_pattern", False),
        ("llama", "final_logit_softcapping", 30.0),
        ("llama", "hidden_activation", "gelu"),
        ("llama", "use_parallel_residual", True),
        ("llama", "rope.scaling.alpha", 1000.0),
        ("llama", "rope.scaling.attn_factor", 1.2),
        ("llama-yarn", "rope.scaling.yarn_log_multiplier", 0.707),
        ("qwen2", "attention.sliding_window", 8),
        ("qwen3", "pooling_type", 4),
        ("qwen3", "classifier_free_guidance", True),
        ("qwen3moe", "expert_gating_func", 2),
        ("qwen3moe", "expert_weights_scale", 2.5),
        ("qwen3moe", "expert_weights_norm", False),
        ("qwen2moe", "expert_weights_norm", True),
        ("mixtral", "expert_group_count", 5),
        ("gemma2", "rope.freq_base_swa", 90.0),
        ("gemma3", "rope.global.freq_base", 1e6),
        ("gemma3", "attn_logit_softcapping", 50.0),
        ("gemma3", "attention.sliding_window_pattern", [True, False]),
        ("phi3-longrope", "rope.scaling.factor", 2.0),
    ],
    ids=str,
)
def test_any_other_key_stops_the_mapping_and_is_named(case, key, value, converted, store):
    file = edit(converted(case), {key: value})
    file.write(store / "m.gguf")
    assert f'"{file.architecture}.{key}"' in note(store)
    assert "has no config" in note(store)


def wide(file, hidden, heads, head):
    """One layer of zeros, as wide as a published model's."""
    sizes = {64: hidden, 96: heads * head, 48: heads * head, 24: head}
    file.tensors = {k: v for k, v in file.tensors.items() if "blk.0." in k or "blk." not in k}
    for name, blocks in file.tensors.items():
        shape = [sizes.get(size, size) for size in blocks.decode().shape]
        file.tensors[name] = editing.floats(np.zeros(shape))
    heads = {"attention.head_count": heads, "attention.head_count_kv": heads}
    lengths = {"attention.key_length": head, "attention.value_length": head}
    return edit(file, {"block_count": 1, "embedding_length": hidden} | heads | lengths)


MISTRAL = {"feed_forward_length": 14336, "context_length": 32768, "rope.dimension_count": 2}


@pytest.mark.parametrize(
    ("case", "hidden", "keys", "setting", "value"),
    [
        ("llama", 4096, MISTRAL | {"rope.freq_base": 1e4}, "sliding_window", 4096),
        ("llama", 4096, MISTRAL | {"rope.freq_base": 1e6}, "sliding_window", None),
        ("gemma2", 4608, {}, "query_pre_attn_scalar", 144),
        ("gemma3", 5376, {}, "query_pre_attn_scalar", 168),
        ("gemma3", 3840, {}, "query_pre_attn_scalar", 2),
    ],
)
def test_a_published_model_is_known_by_its_sizes(
    case, hidden, keys, setting, value, converted, store, mount
):
    edit(wide(converted(case), hidden, 32, 2), keys).write(store / "m.gguf")
    shown = transformers.AutoConfig.from_pretrained(mount() / names.folder("m"))
    assert getattr(shown, setting, None) == value
    assert (shown.model_type == "mistral") == (value == 4096)


@pytest.mark.parametrize(("recorded", "window"), [(None, 2047), (0, None)])
def test_the_window_of_an_old_phi3(recorded, window, tmp_path, store, mount):
    sizes = {"hidden_size": 3072, "num_attention_heads": 32, "num_key_value_heads": 1}
    sizes |= {"num_hidden_layers": 1, "max_position_embeddings": 4096}
    originals.save("phi3", tmp_path / "original", **sizes)
    file = editing.read(convert(tmp_path / "original", tmp_path / "m.gguf"))
    edit(file, {"attention.sliding_window": recorded}).write(store / "m.gguf")
    assert config(mount())["sliding_window"] == window


def test_the_config_lists_each_end_token_that_the_file_names(converted, store, mount):
    file = converted("llama")
    file.fields |= {"tokenizer.ggml.eos_token_ids": [3, 7, 500], "tokenizer.ggml.eot_token_id": 4}
    file.write(store / "m.gguf")
    assert load_quietly(mount() / names.folder("m")).generation_config.eos_token_id == [7, 3, 4]


@pytest.mark.parametrize("case", ["qwen3", "gemma2", "gpt2"])
def test_an_unknown_tokenizer_does_not_load_as_an_empty_one(case, converted, store, mount):
    file = converted(case)
    file.fields |= TOKENIZER | {"tokenizer.ggml.model": "new"}
    file.write(store / "m.gguf")
    with pytest.raises(ValueError, match="tokenizer"):
        transformers.AutoTokenizer.from_pretrained(mount() / names.folder("m"))
