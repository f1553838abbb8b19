"""What undoing llama.cpp's conversion costs, for each family of architectures.

A model is a case of the family's tests, with the widths of a published one, few experts and nearly
no vocabulary.
"""

import importlib
import json
import shutil
from functools import partial
from pathlib import Path
from typing import Any

import gguf

from tests.bench.folders import against_raw
from tests.bench.measure import Settings, Tables
from tests.support.confined import in_child
from tests.support.oracle_gguf import random_blocks

NARROW = {"hidden_size": 2048, "intermediate_size": 6144, "num_attention_heads": 16}
WIDE = NARROW | {"head_dim": 128}
SMALL_EXPERTS = {"moe_intermediate_size": 1536}
LINEAR = WIDE | {"linear_num_key_heads": 16, "linear_key_head_dim": 128}
LINEAR |= {"linear_num_value_heads": 32, "linear_value_head_dim": 128}
LATENT = NARROW | SMALL_EXPERTS | {"num_key_value_heads": 16, "q_lora_rank": 768}
LATENT |= {"kv_lora_rank": 512, "qk_nope_head_dim": 128, "qk_rope_head_dim": 64, "v_head_dim": 128}
MIXER = {"mamba_n_heads": 96, "mamba_d_head": 64, "shared_intermediate_size": 1536}

# The file of its tests, its case there, and its sizes.
MODELS: dict[str, tuple[str, str, dict[str, Any]]] = {
    "Qwen3.5": ("qwen", "qwen35", LINEAR),
    "Qwen3-Next": ("qwen", "qwen3next", LINEAR | SMALL_EXPERTS),
    "Gemma 4": (
        "gemma",
        "gemma4-a4b",
        WIDE | {"global_head_dim": 256, "intermediate_size": 2048, "moe_intermediate_size": 768},
    ),
    "DeepSeek V3": ("deepseek", "v3", LATENT),
    "GLM-4.5": ("glm", "glm4moe", WIDE | SMALL_EXPERTS),
    "Llama 4": (
        "decoders",
        "llama4",
        WIDE | {"num_hidden_layers": 2, "intermediate_size": 2048, "intermediate_size_mlp": 4096},
    ),
    "OLMoE": ("decoders", "olmoe", NARROW | {"intermediate_size": 2048}),
    "Falcon": (
        "decoders",
        "falcon-40b",
        {"hidden_size": 3072, "num_attention_heads": 48, "ffn_hidden_size": 12288},
    ),
    "GPT-NeoX": ("decoders", "gptneox", NARROW | {"hidden_size": 3072, "intermediate_size": 12288}),
    "Mamba 2": ("hybrid", "mamba2", {"hidden_size": 3072, "num_heads": 144, "head_dim": 64}),
    "Granite 4": ("hybrid", "granitehybrid", NARROW | MIXER | {"intermediate_size": 1024}),
    "Nemotron-H": (
        "hybrid",
        "nemotron_h",
        WIDE | {"mamba_num_heads": 128, "mamba_head_dim": 64, "intermediate_size": 12288},
    ),
    "LFM2": ("hybrid", "lfm2", NARROW),
}


def _write(family: str, case: str, sizes: dict[str, Any], path: Path) -> None:
    """Matrices are Q4_K with random codes, or Q8_0 where their rows are too short for that."""
    tests = importlib.import_module(f"tests.architectures.families.test_{family}")
    converter = importlib.import_module("tests.architectures.converter")
    model_type, settings = tests.CASES[case]
    saved = path.with_name("original")
    tests.originals.make(model_type, settings | sizes, saved)
    with converter.its_own_gguf():
        importlib.import_module("conversion.base").ModelBase.no_mtp = True
    written = json.loads((saved / "config.json").read_text())
    written.pop("layers_block_type", None)
    (saved / "config.json").write_text(json.dumps(written | settings | sizes))
    convert = getattr(tests, "convert_as_published", converter.convert)
    file = tests.editing.read(convert(saved, saved / "m.gguf"))
    for name, blocks in file.tensors.items():
        shape = gguf.quant_shape_from_byte_shape(blocks.rows.shape, blocks.kind)
        if blocks.kind.name == "BF16" and shape[-1] % 32 == 0:
            file.tensors[name] = random_blocks("Q8_0" if shape[-1] % 256 else "Q4_K", shape)
    file.write(path)
    shutil.rmtree(saved)


def _write_in_child(model: tuple[str, str, dict[str, Any]], path: Path) -> None:
    in_child(partial(_write, *model, path))


def run(settings: Settings) -> Tables:
    return {
        "GGUF architectures": [
            against_raw(settings, name, partial(_write_in_child, model))
            for name, model in MODELS.items()
        ]
    }
