"""Tiny random models of any type that transformers has."""

import json
from pathlib import Path
from typing import Any

import safetensors.torch
import torch
import transformers
from transformers.models.auto import modeling_auto

from tests.families.settings import LATENT, PUBLISHED, SETTINGS, TEXT, TOWER
from tests.support.tensors import Tensors


def settings_for(kind: str, usual: dict[str, Any]) -> dict[str, Any]:
    config_class = transformers.CONFIG_MAPPING[kind]
    default = config_class()
    keys = default.to_dict().keys()
    if "kv_lora_rank" in keys:
        usual = {key: value for key, value in usual.items() if key != "head_dim"} | LATENT
    settings = {key: value for key, value in usual.items() if key in keys}
    for key in config_class.sub_configs:
        if (part := getattr(default, key, None)) and part.model_type:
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
