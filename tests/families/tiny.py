"""Tiny random models of any type that transformers has."""

import json
from pathlib import Path
from typing import Any

import safetensors.torch
import torch
import transformers
from transformers.models.auto import modeling_auto

from tests.support.tensors import Tensors

# Each is given to the configs that have its key. No two of the widths are alike.
TEXT: dict[str, Any] = {
    "vocab_size": 96,
    "hidden_size": 64,
    "intermediate_size": 192,
    "moe_intermediate_size": 96,
    "shared_expert_intermediate_size": 32,
    "shared_intermediate_size": 32,
    "num_hidden_layers": 2,
    "num_attention_heads": 4,
    "num_key_value_heads": 2,
    "head_dim": 16,
    "max_position_embeddings": 128,
    "pad_token_id": 0,
    "bos_token_id": 1,
    "eos_token_id": 2,
    "num_experts": 4,
    "num_local_experts": 4,
    "n_routed_experts": 4,
    "moe_num_experts": 4,
    "num_experts_per_tok": 2,
    "n_group": 1,
    "topk_group": 1,
    "first_k_dense_replace": 1,
    "num_dense_layers": 1,
    "d_model": 64,
    "n_heads": 4,
    "n_layers": 2,
    "rotary_dim": 8,
    "n_embd": 64,
    "n_layer": 2,
    "n_head": 4,
    "n_positions": 128,
    "linear_key_head_dim": 32,
    "linear_value_head_dim": 32,
    "linear_num_key_heads": 2,
    "linear_num_value_heads": 4,
    "vocab_size_per_layer_input": 96,
    "hidden_size_per_layer_input": 32,
}
LATENT = {
    "kv_lora_rank": 96,
    "q_lora_rank": 32,
    "qk_rope_head_dim": 16,
    "qk_nope_head_dim": 32,
    "v_head_dim": 64,
    "num_key_value_heads": 4,
}
TOWER: dict[str, Any] = {
    "hidden_size": 32,
    "embed_dim": 32,
    "intermediate_size": 96,
    "out_hidden_size": 64,
    "num_hidden_layers": 1,
    "depth": 1,
    "num_attention_heads": 2,
    "num_key_value_heads": 2,
    "num_heads": 2,
    "head_dim": 16,
    "image_size": 16,
    "patch_size": 4,
    "num_position_embeddings": 16,
    "position_embedding_size": 16,
    "deepstack_visual_indexes": [0],
}
HYBRID = {"layer_types": ["linear_attention", "full_attention"]}
MAMBA = {"mamba_n_heads": 4, "mamba_d_head": 32, "mamba_d_state": 32}
SHORT_CONVOLUTION = {"layer_types": ["conv", "full_attention"]}
YARN = {"rope_type": "yarn", "factor": 2.0, "original_max_position_embeddings": 64}
GEMMA4_VISION = TOWER | {"model_type": "gemma4_vision"}
GEMMA4_AUDIO = {
    "model_type": "gemma4_audio",
    "hidden_size": 32,
    "num_hidden_layers": 1,
    "num_attention_heads": 2,
    "subsampling_conv_channels": [128, 32],
    "output_proj_dims": 64,
}
GEMMA4 = {
    "enable_moe_block": True,
    "num_experts": 4,
    "top_k_experts": 2,
    "global_head_dim": 32,
    "layer_types": ["sliding_attention", "full_attention"],
}

# What a type needs besides, or needs otherwise.
SETTINGS: dict[str, dict[str, Any]] = {
    "afmoe": {"layer_types": ["sliding_attention", "full_attention"]},
    "deepseek_v2": {"rope_scaling": YARN},
    "gemma3": {"mm_tokens_per_image": 4},
    "gemma4": {"vision_config": GEMMA4_VISION, "audio_config": GEMMA4_AUDIO},
    "gpt_neox": {"intermediate_size": 256},
    "llama4_text": {"num_experts_per_tok": 1, "intermediate_size_mlp": 160},
    "llama4_vision_model": {
        "intermediate_size": 128,
        "vision_output_dim": 96,
        "projector_input_dim": 96,
        "projector_output_dim": 96,
    },
    "phimoe": {"attention_bias": True, "lm_head_bias": True},
    "siglip_vision_model": {"vision_use_head": False},
    "siglip2_vision_model": {"vision_use_head": False},
    "aya_vision": {"alignment_intermediate_size": 96},
    "olmo3": {"layer_types": ["sliding_attention", "full_attention"]},
    "gemma3n_text": {
        "num_kv_shared_layers": 0,
        "layer_types": ["sliding_attention", "full_attention"],
        "activation_sparsity_pattern": [0.0, 0.0],
        "laurel_rank": 32,
    },
    "dots1": {"n_shared_experts": 1},
    "falcon_h1": MAMBA | {"mamba_d_ssm": 128},
    "gemma4_text": GEMMA4,
    "granitemoehybrid": MAMBA | HYBRID,
    "jamba": {"attn_layer_period": 2, "attn_layer_offset": 1, "mamba_dt_rank": 32},
    "kimi_linear": HYBRID | {"linear_head_dim": 32, "linear_num_heads": 2, "q_lora_rank": None},
    "lfm2": SHORT_CONVOLUTION | {"block_auto_adjust_ff_dim": False},
    "lfm2_moe": SHORT_CONVOLUTION,
    "longcat_flash": {
        "num_layers": 1,
        "ffn_hidden_size": 160,
        "expert_ffn_hidden_size": 96,
        "zero_expert_num": 2,
        "moe_topk": 2,
    },
    "mamba2": {"num_heads": 8, "n_groups": 2},
    "minicpm3": {"v_head_dim": 16},
    "kimi_k25": {"tie_word_embeddings": False},
    "mistral3": {"tie_word_embeddings": False},
    "olmo_hybrid": HYBRID | {"linear_num_value_heads": 2},
    "recurrent_gemma": {"num_hidden_layers": 3, "lru_width": 64, "num_key_value_heads": 1},
    "qwen3_next": HYBRID,
    "qwen3_5_text": HYBRID,
    "qwen3_5_moe_text": HYBRID,
}

MROPE = {"rope_scaling": {"type": "default", "mrope_section": [2, 3, 3]}}
QWEN3_5 = {
    "full_attention_interval": 2,
    "rope_parameters": {
        "rope_type": "default",
        "rope_theta": 1e4,
        "partial_rotary_factor": 1.0,
        "mrope_section": [2, 3, 3],
    },
}
# Keys that published configs have and that MLX reads, but that transformers no longer writes.
PUBLISHED: dict[str, dict[str, Any]] = {
    "apertus": {"mlp_bias": False, "post_norm": False, "qk_norm": True},
    "deepseek_v2": {"rope_scaling": YARN | {"type": "yarn"}},
    "exaone": {"num_layers": 2, "layer_norm_epsilon": 1e-5},
    "exaone_moe": {"is_moe_layer": [False, True]},
    "gemma4_text": {"global_head_dim": 32},
    "glm_moe_dsa": {"topk_method": "noaux_tc", "scoring_func": "sigmoid", "moe_layer_freq": 1},
    "gpt2": {"n_ctx": 128},
    "gpt_bigcode": {"n_inner": 256},
    "gpt_neox": {"rotary_emb_base": 10000, "rotary_pct": 0.25},
    "granitemoehybrid": {"layer_types": ["mamba", "attention"]},
    "kimi_linear": {
        "first_k_dense_replace": 1,
        "linear_attn_config": {
            "kda_layers": [1],
            "full_attn_layers": [2],
            "head_dim": 32,
            "num_heads": 2,
            "short_conv_kernel_size": 4,
        },
    },
    "lfm2": {"block_dim": 64, "block_ff_dim": 192},
    "mellum": {"num_experts": 4},
    "gemma3_text": {"mm_tokens_per_image": 4},
    "qwen2_vl_vision": {"model_type": "qwen2_vl"},
    "qwen2_5_vl_vision": {"model_type": "qwen2_5_vl"},
    "mimo_v2_flash": {
        "hybrid_layer_pattern": [0, 1],
        "moe_layer_freq": [0, 1],
        "add_swa_attention_sink_bias": True,
        "add_full_attention_sink_bias": False,
        "sliding_window_size": 128,
        "n_shared_experts": None,
        "topk_method": "noaux_tc",
        "scoring_func": "sigmoid",
        "layernorm_epsilon": 1e-5,
        "swa_rope_theta": 1e4,
        "swa_num_attention_heads": 4,
        "swa_num_key_value_heads": 4,
        "swa_head_dim": 16,
        "swa_v_head_dim": 128,
        "partial_rotary_factor": 0.5,
    },
    "exaone4": {"sliding_window_pattern": "LG"},
    "glm4v": {"eos_token_id": 2},
    "glm4v_moe": {"eos_token_id": 2},
    "glm4v_moe_text": {"use_qk_norm": False},
    "llama4_vision_model": {"vision_feature_layer": -1},
    "longcat_flash": {
        "attention_method": "MLA",
        "zero_expert_type": "identity",
        "mla_scale_q_lora": True,
        "mla_scale_kv_lora": True,
    },
    "mamba2": {"intermediate_size": 128},
    "qwen3_5_moe_text": QWEN3_5,
    "qwen3_5_text": QWEN3_5,
    "qwen3_next": {"full_attention_interval": 2},
    "qwen3_5_moe_vision": {"model_type": "qwen3_5_moe"},
    "qwen3_5_vision": {"model_type": "qwen3_5"},
    "qwen3_vl_moe_vision": {"model_type": "qwen3_vl_moe"},
    "qwen3_vl_vision": {"model_type": "qwen3_vl"},
    "qwen2_vl_text": MROPE,
    "qwen2_5_vl_text": MROPE,
    "qwen3_vl_text": MROPE | {"tie_word_embeddings": False},
    "solar_open": {
        "intermediate_size": 192,
        "first_k_dense_replace": 0,
        "partial_rotary_factor": 1,
    },
    "minicpm3": {"rope_scaling": {}},
    "minimax_m2": {"shared_intermediate_size": 0, "rotary_dim": 8},
    "qwen3_moe": {"num_experts": 4},
    "qwen3_vl_moe_text": MROPE | {"num_experts": 4, "tie_word_embeddings": False},
}


def settings_for(kind: str, usual: dict[str, Any]) -> dict[str, Any]:
    config_class = transformers.CONFIG_MAPPING[kind]
    default = config_class()
    keys = default.to_dict().keys()
    if "kv_lora_rank" in keys:
        usual = {key: value for key, value in usual.items() if key != "head_dim"} | LATENT
    settings = {key: value for key, value in usual.items() if key in keys}
    for key in config_class.sub_configs:
        if part := getattr(default, key, None):
            own = settings_for(part.model_type, TEXT if key == "text_config" else TOWER)
            settings[key] = own | {"model_type": part.model_type}
    return settings | SETTINGS.get(kind, {})


def class_of(config: transformers.PreTrainedConfig) -> type[transformers.PreTrainedModel]:
    classes = (
        modeling_auto.MODEL_FOR_CAUSAL_LM_MAPPING_NAMES
        | modeling_auto.MODEL_FOR_IMAGE_TEXT_TO_TEXT_MAPPING_NAMES
    )
    return getattr(transformers, classes[config.model_type])


def model(kind: str, **changes: Any) -> transformers.PreTrainedModel:
    """Its weights are multiples of 1/128 below 1/2: bf16 and f16 hold them, and them plus one."""
    torch.manual_seed(0)
    config = transformers.AutoConfig.for_model(kind, **settings_for(kind, TEXT) | changes)
    made = class_of(config)._from_config(config, dtype=torch.bfloat16)
    for weight in made.state_dict().values():
        if weight.is_floating_point():
            weight.copy_(torch.randint(-63, 64, weight.shape) / 128)
    return made


def add_published_keys(config: dict[str, Any]) -> None:
    for key in config.keys() & {"text_config", "vision_config"}:
        add_published_keys(config[key])
    if text := config.get("text_config"):
        config.setdefault("vocab_size", text["vocab_size"])
        if config["model_type"] in ("qwen2_vl", "qwen2_5_vl"):
            config |= config.pop("text_config") | {"model_type": config["model_type"]}
    elif "vocab_size" in config and "n_embd" not in config:
        config.setdefault("head_dim", TEXT["head_dim"])
    rope = config.get("rope_parameters") or {}
    if "hidden_size" in config:
        config.setdefault("rope_theta", rope.get("rope_theta", 1e4))
    if "partial_rotary_factor" in rope:
        config.setdefault("partial_rotary_factor", rope["partial_rotary_factor"])
    if rope.get("rope_type") == "default":
        config.setdefault("rope_scaling", None)
    config |= PUBLISHED.get(config["model_type"], {})


def published_name(kind: str, name: str) -> str:
    if kind == "gpt2":
        return name.removeprefix("transformer.")
    if kind in ("aya_vision", "gemma3", "llava", "llava_next", "paligemma"):
        return name.replace("vision_tower.", "vision_tower.vision_model.")
    if kind == "kimi_k25":
        name = name.replace("model.mm_projector.", "mm_projector.")
        return name.replace("language_model.model.blocks.", "language_model.model.layers.")
    if kind == "kimi_linear":
        return name.replace("layers.0.block_sparse_moe.", "layers.0.mlp.")
    if kind == "olmo_hybrid":
        name = name.replace("attention_layer_norm", "input_layernorm")
        return name.replace("feedforward_layer_norm", "post_attention_layernorm")
    return name


def save(made: transformers.PreTrainedModel, folder: Path) -> None:
    """As its makers publish such a model, where transformers now saves it otherwise."""
    kind = made.config.model_type
    made.save_pretrained(folder, save_original_format=kind != "qwen3_5_moe")
    config = json.loads((folder / "config.json").read_text())
    add_published_keys(config)
    (folder / "config.json").write_text(json.dumps(config))
    file = folder / "model.safetensors"
    tensors = safetensors.torch.load(file.read_bytes())
    renamed = {published_name(kind, name): tensor for name, tensor in tensors.items()}
    if kind == "qwen3_vl_moe":
        renamed |= {name: t.mT.contiguous() for name, t in renamed.items() if ".experts." in name}
    safetensors.torch.save_file(renamed, file, {"format": "pt"})


def load(folder: Path) -> transformers.PreTrainedModel:
    """As the class that its config names. Fails on any missing, unexpected or mismatched key."""
    [name] = transformers.AutoConfig.from_pretrained(folder).architectures
    loaded, report = getattr(transformers, name).from_pretrained(
        folder, dtype=torch.float32, output_loading_info=True, ignore_mismatched_sizes=True
    )
    faults = {kind: sorted(keys)[:4] for kind, keys in report.items() if keys}
    assert not faults, faults
    return loaded


def assert_loads_as(folder: Path, original: torch.nn.Module, tolerance: float = 0) -> None:
    """A language model that was taken out of the original must have all of its weights."""
    loaded, expected = load(folder), original.state_dict()
    if original.config.model_type == "gemma4" and not loaded.config.vision_config:
        expected = {n: t for n, t in expected.items() if "vision" not in n and "audio" not in n}
    if type(loaded) is not type(original):
        expected = {
            name.replace("model.language_model.", "model.").removeprefix("language_model."): weight
            for name, weight in expected.items()
            if "language_model." in name or name.startswith("lm_head.")
        }
    assert_close(loaded.state_dict(), expected, tolerance)


def assert_close(actual: Tensors, expected: Tensors, tolerance: float) -> None:
    actual, expected = ({n: t.float() for n, t in side.items()} for side in (actual, expected))
    torch.testing.assert_close(actual, expected, rtol=0, atol=tolerance)
