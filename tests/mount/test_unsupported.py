"""A quantization that is unknown or lacks its settings gets an error, and never a view."""

import pytest
import torch
from safetensors.torch import save

F16, F32, I8, U8, I32 = torch.float16, torch.float32, torch.int8, torch.uint8, torch.int32
FP8 = torch.float8_e4m3fn

# One layer's tensors, and what the error calls them.
LAYERS = {
    "GPTQ": ({"qweight": I32, "qzeros": I32, "scales": F16, "g_idx": I32}, "GPTQ"),
    "AWQ": ({"qweight": I32, "qzeros": I32, "scales": F16}, "AWQ"),
    "EXL2": ({"q_weight": I32, "q_scale": I32}, "EXL2"),
    "EXL3": ({"trellis": torch.int16, "suh": F16}, "EXL3"),
    "compressed-tensors": ({"weight_packed": I32, "weight_scale": F16}, "compressed-tensors"),
    "scaled FP8": ({"weight": FP8, "weight_scale_inv": F32}, "FP8"),
    "bare FP8": ({"weight": torch.float8_e5m2fnuz}, "F8_E5M2FNUZ"),
    "ComfyUI": ({"weight": FP8, "scale_weight": F32}, "ComfyUI"),
    "LLM.int8": ({"weight": I8, "SCB": F32}, "LLM.int8"),
    "MXFP4": ({"down_proj_blocks": U8, "down_proj_scales": U8}, "MXFP4"),
    "HQQ": ({"W_q": U8, "scale": F16, "zero": F16}, "HQQ"),
    "torchao": ({"_weight_qdata": I8, "_weight_scale": F32}, "torchao"),
    "quanto": ({"weight._data": I8, "weight._scale": F16}, "quanto"),
    "MLX": ({"weight": torch.uint32, "scales": F16, "biases": F16}, "MLX"),
    "codes with no scales": ({"weight": U8}, "U8 codes"),
    "unheard-of codes": ({"codes": torch.int16, "scales": F16}, "I16 codes"),
}


@pytest.mark.parametrize("case", LAYERS)
def test_layer(refused, case):
    members, cause = LAYERS[case]
    tensors = {f"layer.{name}": torch.zeros(4, 8, dtype=dtype) for name, dtype in members.items()}
    refused({"bad.safetensors": save(tensors | {"norm": torch.ones(4).half()})}, cause)


@pytest.mark.parametrize("key", ["_quantization_metadata", "qfs.described"])
def test_announced_in_metadata(refused, key):
    refused({"bad.safetensors": save({"w": torch.ones(4)}, {key: "{}"})}, key)
