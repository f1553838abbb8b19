"""Qwen's models with linear attention, and the text halves of those that see."""

import json

import gguf
import pytest
import torch
from safetensors.torch import load_file, save_file

from tests.architectures import editing, originals
from tests.architectures.converter import convert
from tests.architectures.loading import assert_restored, config, note
from tests.architectures.originals import DECODER, EXPERTS, TIED
from tests.architectures.round_trip import assert_comes_back
from tests.support import names
from tests.support.oracle_gguf import Blocks, random_blocks
from tests.support.tensors import assert_same

LINEAR, FULL = "linear_attention", "full_attention"
ROPE = {"rope_type": "default", "rope_theta": 700.0, "partial_rotary_factor": 0.5}
SECTIONS = {"mrope_section": [3, 2, 1], "mrope_interleaved": True}
YARN = {"rope_type": "yarn", "factor": 4.0, "original_max_position_embeddings": 32}
HYBRID = DECODER | {
    "num_hidden_layers": 3,
    "layer_types": [LINEAR, FULL, LINEAR],
    "linear_conv_kernel_dim": 3,
    "linear_num_key_heads": 2,
    "linear_key_head_dim": 12,
    "linear_num_value_heads": 6,
    "linear_value_head_dim": 10,
    "rope_parameters": ROPE | SECTIONS,
}
SPARSE = HYBRID | EXPERTS | {"shared_expert_intermediate_size": 160}
CASES = {
    "qwen35": ("qwen3_5_text", HYBRID),
    "qwen35-equal-heads-biases-yarn-tied": (
        "qwen3_5_text",
        HYBRID
        | TIED
        | {"linear_num_value_heads": 2, "attention_bias": True}
        | {"rope_parameters": ROPE | SECTIONS | YARN},
    ),
    "qwen35moe": ("qwen3_5_moe_text", SPARSE),
    "qwen3next": ("qwen3_next", SPARSE | {"rope_parameters": ROPE}),
}
OPTIONS = {"no_mtp": True}


@pytest.mark.parametrize("case", CASES)
def test_a_model_comes_back(case, saved, store, mount):
    assert_comes_back(CASES[case], saved, store, mount, **OPTIONS)
