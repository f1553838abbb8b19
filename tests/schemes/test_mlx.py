"""MLX: large matrices, refusals and notes. The fixtures have what mlx itself wrote."""

import json

import pytest
import torch
from safetensors.torch import save

from tests.support import oracle_mlx
from tests.support.models import write_files
from tests.support.mount import qfs
from tests.support.tensors import assert_same

USUAL = {"bits": 4, "group_size": 64}
BYTES = torch.zeros(3, 4, dtype=torch.uint8)


def module(name, shape=(3, 128), bits=4, group=64):
    stored, values = oracle_mlx.affine(shape, bits, group)
    return {f"{name}.{key}": tensor for key, tensor in stored.items()}, values


def files(stem, tensors, settings):
    config = {"config.json": json.dumps({"quantization": settings}).encode()} if settings else {}
    return {f"{stem}.safetensors": save(tensors)} | config


def test_matrices_of_many_blocks(store, served):
    stored, expected, settings = {}, {}, dict(USUAL)
    for bits in (2, 3, 4, 5, 6, 8):
        tensors, expected[f"w{bits}.weight"] = module(f"w{bits}", (2, 401, 480), bits, 32)
        stored |= tensors
        settings[f"w{bits}"] = {"bits": bits, "group_size": 32}
    write_files(store, files("m", stored, settings))
    assert_same(served(), expected)


MXFP4 = {"bits": 4, "group_size": 32, "mode": "mxfp4"}
REFUSALS = {
    "no config": (None, {}, "it needs a config.json"),
    "no group": ({"bits": 4}, {}, "it needs a config.json"),
    "other bits": (USUAL | {"bits": 8}, {}, "not those of 8-bit codes in groups of 64"),
    "seven bits": (USUAL | {"bits": 7}, {}, "the affine mode has no 7-bit codes"),
    "huge group": (USUAL | {"group_size": 2**52}, {}, "its shapes are not those"),
    "empty group": (USUAL | {"group_size": 0}, {}, '"group_size" should be a positive'),
    "unknown mode": (USUAL | {"mode": "novel"}, {}, 'the mode "novel" is not supported'),
    "excluded": (USUAL | {"a": False}, {}, "it is not quantized"),
    "no biases": (USUAL, {"a.biases": None}, "a.biases"),
    "few biases": (USUAL, {"a.biases": torch.ones(2, 2).bfloat16()}, "its sizes disagree"),
    "scales of bytes": (USUAL, {"a.scales": BYTES}, "its scales are U8"),
    "spare biases": (MXFP4, {"a.scales": BYTES}, "it has biases"),
    "odd MXFP4": (MXFP4 | {"group_size": 64}, {}, "the mxfp4 mode has no 4-bit codes in groups"),
    "global scale": (USUAL, {"a.global_scale": torch.ones(1)}, "a global_scale is not supported"),
}


@pytest.mark.parametrize(("settings", "changes", "cause"), REFUSALS.values(), ids=REFUSALS)
def test_refusal(refused, settings, changes, cause):
    tensors = {name: t for name, t in (module("a")[0] | changes).items() if t is not None}
    refused(files("bad", tensors, settings), cause)


@pytest.mark.parametrize(
    ("more", "said"),
    [
        (module("mlp.switch_mlp.up_proj", (2, 3, 64))[0], "stacks matrices"),
        (module("model.h.0.attn.c_attn")[0], "is transposed"),
        ({"mixer.conv1d.weight": torch.ones(8, 4, 1)}, "channels last"),
        ({"norm.weight": torch.ones(8)}, None),
    ],
)
def test_a_layout_that_no_model_type_explains_is_noted(store, more, said):
    write_files(store, files("m", module("a")[0] | more, USUAL))
    [row] = json.loads(qfs("ls", "--json", store).stdout)
    assert row["error"] is None
    assert said in row["note"] if said else not row["note"]
