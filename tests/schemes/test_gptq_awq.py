"""GPTQ and AWQ, beyond the fixtures: large matrices, old settings, and what is refused."""

import json

import numpy as np
import pytest
import torch
from safetensors.torch import load, save

from tests.support.mount import qfs
from tests.support.tensors import assert_same, without_negative_zero

GPTQ = {"quant_method": "gptq", "bits": 4, "group_size": 32, "checkpoint_format": "gptq_v2"}
AWQ = {"quant_method": "awq", "bits": 4, "group_size": 32, "version": "gemm"}


def pack(codes, bits):
    """Each row as a stream of bits, padded to whole words."""
    step = 8 // np.gcd(bits, 8)
    padded = np.pad(codes.numpy(), ((0, 0), (0, -codes.shape[1] % 32)))
    wide = np.uint8 if step * bits == 8 else np.uint32
    joined = sum(padded[:, i::step].astype(wide) << wide(i * bits) for i in range(step))
    stream = joined[..., None].view(np.uint8)[..., : step * bits // 8].reshape(len(codes), -1)
    words = np.ascontiguousarray(stream).view(np.int32)
    return torch.from_numpy(words[:, : -(-codes.shape[1] * bits // 32)].copy())


def layer(settings, rows=64, columns=96, name="l", dtype=torch.bfloat16):
    """Random tensors, and the weight that they stand for."""
    bits, groups = settings["bits"], torch.arange(columns) // settings["group_size"]
    groups = groups[torch.randperm(columns)] if settings.get("desc_act") else groups
    codes = torch.randint(1 << bits, (rows, columns), dtype=torch.uint8)
    zeros = torch.randint(1 << bits, (int(groups.max()) + 1, rows), dtype=torch.uint8)
    scales = torch.rand(zeros.shape).half()
    weight = (codes - zeros.T.float()[:, groups]) * scales.T.float()[:, groups]
    if settings["quant_method"] == "awq":
        order = torch.arange(rows).view(-1, 4, 2).mT.flatten()
        parts = {
            "qweight": pack(codes[order].T.contiguous(), 4),
            "qzeros": pack(zeros[:, order], 4),
        }
    else:
        parts = {"qweight": pack(codes, bits).T.contiguous(), "qzeros": pack(zeros, bits)}
        parts["g_idx"] = groups.int()
    tensors = {f"{name}.{key}": value for key, value in (parts | {"scales": scales}).items()}
    return tensors, weight.to(dtype)


def check(store, tensors, expected, config, file="config.json"):
    (store / "m.safetensors").write_bytes(save(tensors))
    (store / file).write_text(json.dumps(config))
    view = load(qfs("export", store / "m.safetensors", "-o", "-").stdout)
    assert_same(without_negative_zero(view), without_negative_zero(expected))


@pytest.mark.parametrize(
    ("settings", "rows", "columns"),
    [
        (GPTQ, 1099, 1061),
        (GPTQ | {"bits": 3}, 1056, 1120),
        (GPTQ | {"bits": 2, "desc_act": True}, 1099, 1061),
        (GPTQ | {"desc_act": True}, 300, 14336),
        (AWQ, 1096, 1061),
        # These two have more codes than one stage holds.
        (GPTQ | {"bits": 8}, 8203, 4128),
        pytest.param(AWQ, 8328, 8224, marks=pytest.mark.slow),
    ],
)
def test_many_blocks(store, settings, rows, columns):
    tensors, weight = layer(settings, rows, columns)
    check(store, tensors, {"l.weight": weight}, {"quantization_config": settings})


def test_old_gptq_with_no_groups_listed(store):
    tensors, weight = layer(GPTQ)
    del tensors["l.g_idx"]
    settings = {"bits": 4, "group_size": 32, "format": "gptq_v2"}
    check(store, tensors, {"l.weight": weight}, settings, "quantize_config.json")


def test_old_awq_settings(store):
    tensors, weight = layer(AWQ)
    settings = {"w_bit": 4, "q_group_size": 32, "version": "GEMM"}
    check(store, tensors, {"l.weight": weight}, settings, "quant_config.json")


@pytest.mark.parametrize("settings", [GPTQ, GPTQ | {"desc_act": True}, AWQ])
def test_gpt2_has_a_row_for_each_input(store, settings):
    tensors, weight = layer(settings, name="h.0.mlp.c_fc")
    config = {"model_type": "gpt2", "quantization_config": settings}
    check(store, tensors, {"h.0.mlp.c_fc.weight": weight.T.contiguous()}, config)


def words(*shape):
    return torch.zeros(shape, dtype=torch.int32)


# The layer's method, changes to its settings and to its tensors, and the cause.
REFUSALS = [
    (GPTQ, {"checkpoint_format": "marlin"}, {}, 'GPTQ: the format "marlin"'),
    (GPTQ, {"checkpoint_format": "bitblas"}, {}, 'GPTQ: the format "bitblas"'),
    (GPTQ, {"checkpoint_format": "gptq_p"}, {}, 'GPTQ: the format "gptq_p"'),
    (GPTQ, {"checkpoint_format": None, "is_marlin_format": True}, {}, '"marlin"'),
    (GPTQ, {"format": "gptq"}, {}, "two formats"),
    (GPTQ, {}, {"m.B": words(6, 128), "m.s": torch.ones(3, 64)}, "Marlin"),
    (GPTQ, {"rotation": "hadamard"}, {}, "rotation"),
    (GPTQ, {}, {"l.qweight": words(15, 64), "l.qzeros": words(3, 10)}, "5 bits"),
    (GPTQ, {}, {"l.qweight": words(24, 64).short()}, "is I16"),
    (GPTQ, {}, {"l.qweight": words(96, 8)}, "sizes disagree"),
    (GPTQ, {}, {"l.qzeros": words(2, 8)}, "sizes disagree"),
    (GPTQ, {}, {"l.qzeros": None}, '"l.qzeros" is missing'),
    (GPTQ, {}, {"l.scales": torch.ones(0, 64)}, "should be a matrix"),
    (GPTQ, {}, {"l.g_idx": words(96) + 3}, "names group 3"),
    (GPTQ, {"desc_act": True}, {"l.g_idx": None}, '"l.g_idx" is missing'),
    (GPTQ, {"group_size": 64}, {"l.g_idx": None}, "group size"),
    (GPTQ, {}, {"embed_tokens.qweight": words(8, 8)}, "embedding"),
    (GPTQ, None, {}, "GPTQ or AWQ, but no config.json"),
    (AWQ, None, {}, "GPTQ or AWQ, but no config.json"),
    (AWQ, {"version": "gemv"}, {}, 'AWQ: the version "gemv"'),
    (AWQ, {"version": "marlin"}, {}, 'AWQ: the version "marlin"'),
    (AWQ, {"backend": "llm-awq"}, {}, "llm-awq"),
    (AWQ, {"bits": 8}, {}, "4 bits"),
    (AWQ, {"group_size": 64}, {}, "group size"),
    (AWQ, {}, {"l.qweight": words(12, 64)}, "not those of GEMM"),
    (AWQ, {}, {"mlp.act.scales": torch.ones(96)}, "activation scale"),
]


@pytest.mark.parametrize(
    ("settings", "changes", "replaced", "cause"), REFUSALS, ids=[case[3] for case in REFUSALS]
)
def test_refused(refused, settings, changes, replaced, cause):
    tensors = {k: v for k, v in (layer(settings)[0] | replaced).items() if v is not None}
    config = {} if changes is None else {"quantization_config": settings | changes}
    refused({"bad.safetensors": save(tensors), "config.json": json.dumps(config).encode()}, cause)
