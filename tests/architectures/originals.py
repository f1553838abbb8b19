"""Tiny random models, with as few sizes and settings at their defaults as GGUF can record."""

import json
from pathlib import Path
from typing import Any

import torch
import transformers

VOCABULARY = 101
TOKENS = {"vocab_size": VOCABULARY, "bos_token_id": 5, "eos_token_id": 7, "pad_token_id": 9}
DECODER = {
    **TOKENS,
    "num_hidden_layers": 2,
    "hidden_size": 64,
    "intermediate_size": 96,
    "num_attention_heads": 4,
    "num_key_value_heads": 2,
    "head_dim": 24,
    "max_position_embeddings": 128,
    "rms_norm_eps": 3e-3,
    "tie_word_embeddings": False,
}
TIED = {"tie_word_embeddings": True}
EXPERTS = {"num_experts": 5, "num_experts_per_tok": 3, "moe_intermediate_size": 32}
# GGUF records no RoPE base for Gemma 2, and no query scale for either Gemma.
GEMMA = {**DECODER, **TIED, "query_pre_attn_scalar": 24, "sliding_window": 8}
GEMMA2 = {**GEMMA, "attn_logit_softcapping": 3.0, "final_logit_softcapping": 5.0}
GEMMA3 = {**GEMMA, "num_hidden_layers": 7, "rope_theta": 700.0, "rope_local_base_freq": 90.0}
# llama.cpp knows the 27B models, which scale queries otherwise, by their numbers of layers.
LIKE_27B = {"hidden_size": 32, "intermediate_size": 8, "query_pre_attn_scalar": 8}
PHI3 = {key: value for key, value in DECODER.items() if key != "head_dim"} | {"rope_theta": 700.0}
GPT_OSS = {"num_local_experts": 5, "num_experts_per_tok": 3, "sliding_window": 8}
GPT2 = {**TOKENS, "n_layer": 2, "n_embd": 64, "n_head": 4, "n_inner": 96, "n_positions": 50}
GPT2 |= {"n_ctx": 50, "layer_norm_epsilon": 3e-3}


def rope(kind: str | None = None, **scaling: object) -> dict[str, Any]:
    scaled = {"rope_scaling": {"rope_type": kind, **scaling}} if kind else {}
    return {**DECODER, "rope_theta": 700.0, **scaled}


def llama3(factor: float, low: float, high: float, context: int) -> dict[str, Any]:
    settings = {"low_freq_factor": low, "high_freq_factor": high}
    return rope("llama3", factor=factor, original_max_position_embeddings=context, **settings)


def yarn(**settings: float) -> dict[str, Any]:
    return rope("yarn", factor=4.0, original_max_position_embeddings=32, **settings)


def longrope(frequencies: int, original: int) -> dict[str, Any]:
    scaling = {
        "rope_type": "longrope",
        "short_factor": [1 + i / 10 for i in range(frequencies)],
        "long_factor": [1.5 + i for i in range(frequencies)],
    }
    return {**PHI3, "original_max_position_embeddings": original, "rope_scaling": scaling}


CASES: dict[str, tuple[str, dict[str, Any]]] = {
    "llama": ("llama", rope()),
    "llama-tied": ("llama", rope() | TIED),
    "llama-biases": ("llama", rope() | {"attention_bias": True, "mlp_bias": True}),
    "llama-linear": ("llama", rope("linear", factor=2.5)),
    "llama-yarn": ("llama", yarn(beta_fast=3.0, beta_slow=0.5)),
    "llama-3.2": (
        "llama",
        llama3(32.0, 1.0, 4.0, 8192) | {"rope_theta": 5e5, "max_position_embeddings": 131072},
    ),
    "llama-3-other-limits": ("llama", llama3(6.0, 1.5, 9.0, 100)),
    "mistral": ("mistral", rope() | {"sliding_window": None}),
    "mixtral": ("mixtral", rope() | {"num_local_experts": 5, "num_experts_per_tok": 3}),
    "qwen2": ("qwen2", rope()),
    "qwen2-yarn-tied": ("qwen2", yarn() | TIED),
    "qwen3": ("qwen3", rope()),
    "qwen3-biases-tied": ("qwen3", rope() | TIED | {"attention_bias": True}),
    "qwen2moe": ("qwen2_moe", rope() | EXPERTS | {"shared_expert_intermediate_size": 160}),
    "qwen3moe": ("qwen3_moe", rope() | EXPERTS | {"norm_topk_prob": True}),
    "gemma2": ("gemma2", GEMMA2 | {"num_hidden_layers": 3}),
    "gemma2-27b": ("gemma2", GEMMA2 | LIKE_27B | {"num_hidden_layers": 46}),
    "gemma3": ("gemma3_text", GEMMA3),
    "gemma3-linear-capped-untied": (
        "gemma3_text",
        GEMMA3
        | rope("linear", factor=8.0)
        | {"num_hidden_layers": 7, "final_logit_softcapping": 5.0},
    ),
    "gemma3-no-window": ("gemma3_text", GEMMA3 | {"sliding_window_pattern": 1}),
    "gemma3-27b": ("gemma3_text", GEMMA3 | LIKE_27B | {"num_hidden_layers": 62}),
    "phi3": ("phi3", PHI3 | {"original_max_position_embeddings": 128, "sliding_window": 8}),
    "phi3-longrope": ("phi3", longrope(8, original=16)),
    "phi3-partial-tied": (
        "phi3",
        longrope(6, original=16) | TIED | {"partial_rotary_factor": 0.75},
    ),
    "gpt-oss": ("gpt_oss", GPT_OSS | yarn(truncate=False, beta_fast=3.0, beta_slow=0.5)),
    "gpt-oss-unscaled": ("gpt_oss", GPT_OSS | rope("default") | {"attention_bias": False}),
    "gpt2": ("gpt2", GPT2),
    "gpt2-untied": ("gpt2", GPT2 | {"tie_word_embeddings": False}),
}


def save(case: str, folder: Path, **changes: object) -> torch.nn.Module:
    model_type, settings = CASES[case]
    return make(model_type, settings | changes, folder)


def make(
    model_type: str, settings: dict[str, Any], folder: Path, auto: str = "AutoModelForCausalLM"
) -> torch.nn.Module:
    """An f32 model whose weights bf16 holds exactly, large enough for every setting to show."""
    config = transformers.AutoConfig.for_model(model_type, **json.loads(json.dumps(settings)))
    model = getattr(transformers, auto).from_config(config, attn_implementation="eager")
    generator = torch.Generator().manual_seed(0)
    adds_one = "gemma" in model_type and model_type not in ("gemma3n_text", "gemma4_text")
    for name, weight in model.named_parameters():
        is_gain = weight.ndim == 1 and name.endswith("weight") and not adds_one
        values = torch.randn(weight.shape, generator=generator) / 5 + is_gain
        # The converter adds 1 to Gemma's norms in f32, which would round the very smallest.
        weight.data.copy_((values + 1 - 1).bfloat16())
    for name, buffer in model.named_buffers():
        if name.endswith(("e_score_correction_bias", "expert_bias")):
            buffer.normal_(std=0.2, generator=generator)
        if name.endswith("layer_scalar"):
            buffer.copy_((torch.rand(1, generator=generator) + 0.5).bfloat16())
    model.save_pretrained(folder)
    if model_type in ("gemma3_text", "gemma4_text"):
        # The converter cuts its embeddings to the length of this.
        tokenizer = {"model": {"vocab": {str(i): i for i in range(VOCABULARY)}}, "added_tokens": []}
        (folder / "tokenizer.json").write_text(json.dumps(tokenizer))
    return model.eval()
