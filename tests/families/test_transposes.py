"""Large matrices are transposed, and joined side by side, whatever their rows share."""

import json

import pytest
import torch
from safetensors.torch import load_file, save_file

from tests.schemes.test_gptq_awq import GPTQ, layer
from tests.support import names, oracle_bnb, oracle_mlx
from tests.support.tensors import assert_same, without_negative_zero

FP8 = {"quant_method": "fp8"}
BITSANDBYTES = {"quant_method": "bitsandbytes"}
ACT_ORDER = GPTQ | {"desc_act": True}


def plain(dtype):
    def make(name, shape):
        weight = torch.randn(shape).to(dtype)
        return {f"{name}.weight": weight}, weight.bfloat16()

    return make


def fp8_rows(name, shape):
    codes, scales = torch.randn(shape).to(torch.float8_e4m3fn), torch.rand(shape[0], 1)
    stored = {f"{name}.weight": codes, f"{name}.weight_scale": scales}
    return stored, (codes.float() * scales).bfloat16()


def nested(name, shape):
    options = {"quant_type": "nf4", "compress_statistics": True}
    stored, decoded = oracle_bnb.quantize(f"{name}.weight", torch.randn(shape), **options)
    return stored, decoded[f"{name}.weight"]


def mlx(name, shape):
    stored, values = oracle_mlx.affine(shape, 4, 64)
    return {f"{name}.{key}": tensor for key, tensor in stored.items()}, values


# Two of a large shape are more than one band can hold.
CASES = {
    "bf16": (None, plain(torch.bfloat16), (1001, 777)),
    "f32": (None, plain(torch.float32), (1001, 777)),
    "a scale for each row": (FP8, fp8_rows, (1100, 2048)),
    "a scale for each odd row": (FP8, fp8_rows, (1101, 2051)),
    "nested scales": (BITSANDBYTES, nested, (1100, 1984)),
    "groups across rows": (BITSANDBYTES, nested, (1100, 2002)),
    "act-order": (ACT_ORDER, lambda name, shape: layer(ACT_ORDER, *shape, name), (1120, 2048)),
    "gptq": (GPTQ, lambda name, shape: layer(GPTQ, *shape, name), (1120, 2048)),
    "mlx": ({"quant_method": "mlx", "bits": 4, "group_size": 64}, mlx, (1101, 1984)),
}


@pytest.mark.parametrize("kind", ["llama4_text", "gpt_oss"])
@pytest.mark.parametrize(("settings", "make", "shape"), CASES.values(), ids=CASES)
def test_experts(store, mount, kind, settings, make, shape):
    stored, stacks = {}, {}
    for part in "gate", "up", "down":
        layers = [make(f"m.experts.{expert}.{part}_proj", shape) for expert in range(2)]
        stored |= {name: tensor for tensors, _ in layers for name, tensor in tensors.items()}
        stacks[part] = torch.stack([weight.T for _, weight in layers])
    save_file(stored, store / "m.safetensors")
    config = {"model_type": kind} | ({"quantization_config": settings} if settings else {})
    (store / "config.json").write_text(json.dumps(config))
    gate_up = torch.stack([stacks["gate"], stacks["up"]], 3 if kind == "gpt_oss" else 2).flatten(2)
    expected = {"m.experts.gate_up_proj": gate_up, "m.experts.down_proj": stacks["down"]}
    view = load_file(mount() / names.view("m"))
    assert_same(without_negative_zero(view), without_negative_zero(expected))
