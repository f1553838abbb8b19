"""gpt-oss's experts, against transformers' dequantizer."""

import json

import pytest
import torch
from safetensors.torch import save
from transformers.integrations.mxfp4 import convert_moe_packed_tensors

from tests.support.models import write_files
from tests.support.tensors import assert_same, without_negative_zero

CONFIG = {"config.json": json.dumps({"quantization_config": {"quant_method": "mxfp4"}}).encode()}


def stack(experts, rows, groups):
    return {
        "e.down_proj_blocks": torch.randint(256, (experts, rows, groups, 16), dtype=torch.uint8),
        "e.down_proj_scales": torch.randint(2, 253, (experts, rows, groups), dtype=torch.uint8),
    }


@pytest.mark.parametrize("sizes", [(3, 37, 5), (1, 1, 1), (2, 4100, 33)], ids=str)
def test_experts(store, served, sizes):
    """The last has two bands in each matrix."""
    stored = stack(*sizes)
    write_files(store, {"m.safetensors": save(stored)} | CONFIG)
    expected = {"e.down_proj": convert_moe_packed_tensors(*stored.values())}
    assert_same(without_negative_zero(served()), without_negative_zero(expected))


GOOD = stack(2, 3, 4)
BLOCKS, SCALES = GOOD
REFUSALS = {
    "no config": (GOOD, {}, "it needs a config.json"),
    "no scales": ({BLOCKS: GOOD[BLOCKS]}, CONFIG, SCALES),
    "no blocks": ({SCALES: GOOD[SCALES]}, CONFIG, BLOCKS),
    "other scales": (GOOD | {SCALES: stack(2, 4, 3)[SCALES]}, CONFIG, "should be [E, R, G, 16]"),
    "empty": (stack(2, 0, 4), CONFIG, "empty"),
    "too many experts": (stack(4097, 1, 1), CONFIG, "more rows or matrices"),
}


@pytest.mark.parametrize(("tensors", "config", "cause"), REFUSALS.values(), ids=REFUSALS)
def test_refusal(refused, tensors, config, cause):
    refused({"bad.safetensors": save(tensors)} | config, cause)
