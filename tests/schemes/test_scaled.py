"""FP8, compressed-tensors, ModelOpt, ComfyUI and LLM.int8: large matrices, and what is refused."""

import json

import pytest
import torch
from safetensors.torch import load, load_file, save

from tests.schemes.layouts.scaled import LAYOUTS, compressed_config
from tests.support import synthetic
from tests.support.mount import qfs
from tests.support.tensors import assert_same, without_negative_zero

F32, BF16, I8, U8, I32 = torch.float32, torch.bfloat16, torch.int8, torch.uint8, torch.int32
FP8 = torch.float8_e4m3fn
E2M1 = torch.tensor([0, 0.5, 1, 1.5, 2, 3, 4, 6, -0.0, -0.5, -1, -1.5, -2, -3, -4, -6])
# Many blocks, and NVFP4's scales fill more than one stage. Neither side is a multiple of 128.
ROWS, COLUMNS = 4100, 4160


def spread(grid, height, width):
    return grid.float().repeat_interleave(height, 0).repeat_interleave(width, 1)[:ROWS, :COLUMNS]


def fp8_block(parts):
    return parts["weight"].float() * spread(parts["weight_scale_inv"], 128, 128)


def comfyui_nvfp4(parts):
    codes = torch.stack([parts["weight"] >> 4, parts["weight"] & 15], -1).flatten(1)
    tiles = parts["weight_scale"].float().view(-1, COLUMNS // 64, 32, 4, 4)
    scales = tiles.permute(0, 3, 2, 1, 4).reshape(-1, COLUMNS // 16) * parts["weight_scale_2"]
    return E2M1[codes.int()] * spread(scales, 1, 16)


def three_bits_with_gaps(parts):
    def unpack(words):
        return (words[..., None] >> torch.arange(0, 30, 3, dtype=I32) & 7).flatten(1)

    zeros = spread(unpack(parts["weight_zero_point"].T).T, 1, 128)
    codes = unpack(parts["weight_packed"])[:, :COLUMNS]
    return (codes - zeros) * spread(parts["weight_scale"], 1, 128)


FORMULAS = {
    "fp8-block": fp8_block,
    "comfyui-nvfp4": comfyui_nvfp4,
    "compressed-w3-gaps": three_bits_with_gaps,
}


@pytest.mark.parametrize("layout", FORMULAS)
def test_large_matrix(store, layout):
    path = store / "m.safetensors"
    synthetic.write_safetensors(path, LAYOUTS[layout], {"x.weight": (ROWS, COLUMNS)})
    parts = {name.removeprefix("x."): part for name, part in load_file(path).items()}
    view = load(qfs("export", path, "-o", "-").stdout)
    expected = {"x.weight": FORMULAS[layout](parts).bfloat16()}
    assert_same(without_negative_zero(view), without_negative_zero(expected))


def zeros(dtype, *shape):
    return torch.zeros(shape, dtype=dtype)


def announcing(method, **settings):
    return {"quantization_config": {"quant_method": method, **settings}}


def comfy(text):
    return {"comfy_quant": torch.tensor(list(text.encode()), dtype=U8)}


BARE = {"weight": zeros(FP8, 8, 64)}
BLOCKS = BARE | {"weight_scale_inv": zeros(F32, 2, 2)}
NVFP4 = {
    "weight": zeros(U8, 8, 32),
    "weight_scale": zeros(FP8, 8, 4),
    "weight_scale_2": zeros(F32),
}
PACKED = {
    "weight_packed": zeros(I32, 8, 8),
    "weight_scale": zeros(BF16, 8, 2),
    "weight_shape": torch.tensor([8, 64]),
}
W4 = {"num_bits": 4, "group_size": 32}
ROTATION = {"config_groups": {"r": {"apply": [{"location": "input"}]}}}

# A layer's tensors, config.json, and the cause.
REFUSALS = {
    "blocks of no known size": (BLOCKS, None, "no config gives a block size"),
    "blocks of another size": (
        BLOCKS,
        announcing("fp8", weight_block_size=[4, 16]),
        "does not fit its block size",
    ),
    "lost scales": (BARE, announcing("fp8"), "its scales are missing"),
    "scales by another name": (BARE | {"scales": zeros(F32)}, None, '"x.scales" may be its scales'),
    "integer scales": (BARE | {"weight_scale": zeros(I32)}, None, "no type for scales"),
    "square experts": (
        {"weight": zeros(FP8, 2, 8, 8), "weight_scale": zeros(F32, 2, 8)},
        None,
        "its sizes disagree",
    ),
    "NVFP4 of unknown origin": (NVFP4, None, "NVFP4"),
    "ModelOpt's AWQ": (
        NVFP4 | {"pre_quant_scale": zeros(BF16, 64)},
        announcing("modelopt"),
        "scales the layer's input at run time",
    ),
    "ModelOpt's INT4": (
        NVFP4 | {"weight_scale": zeros(F32, 16, 1)},
        announcing("modelopt"),
        "only NVFP4 and FP8",
    ),
    "ComfyUI's untiled scales": (NVFP4 | comfy('{"format": "nvfp4"}'), None, "tiles of 128"),
    "ComfyUI's other formats": (BARE | comfy('{"format": "w6a8_int8"}'), None, '_int8" is not'),
    "ComfyUI's broken JSON": (BARE | comfy("{"), None, "x.comfy_quant"),
    "ComfyUI's scaled bf16": (
        {"weight": zeros(BF16, 8, 64), "scale_weight": torch.tensor(2.0)},
        None,
        "should be FP8",
    ),
    "LLM.int8 in tiles": (
        {"weight": zeros(I8, 8, 64), "SCB": zeros(F32, 8), "weight_format": torch.tensor(2)},
        None,
        "a GPU's tiling",
    ),
    "packed with no config": (PACKED, None, "compressed-tensors"),
    "Marlin": (PACKED, compressed_config(W4, format="marlin-24"), '"marlin-24" is not supported'),
    "sparse": ({"bitmask": zeros(U8, 8, 8)}, compressed_config(), "sparse formats"),
    "rotation": (PACKED, compressed_config(W4, transform_config=ROTATION), "at run time"),
    "another width": (PACKED, compressed_config(W4 | {"num_bits": 8}), "any of the config_groups"),
    "lost zero points": (PACKED, compressed_config(W4 | {"symmetric": False}), "zero points"),
    "too few zero points": (
        PACKED | {"weight_zero_point": zeros(I32, 1, 1)},
        compressed_config(W4),
        "a zero point per scale",
    ),
    "two groups that fit": (PACKED, compressed_config(W4, W4 | {"group_size": 48}), "disagree"),
    "a huge shape": (
        PACKED | {"weight_shape": torch.tensor([8, 1 << 62])},
        compressed_config(W4),
        "its sizes disagree",
    ),
    "a group out of range": (
        PACKED | {"weight_g_idx": torch.full((64,), 2, dtype=I32)},
        compressed_config(W4),
        "names group 2",
    ),
    "either packing": (
        PACKED | {"weight_packed": zeros(I32, 8, 2), "weight_shape": torch.tensor([8, 20])},
        compressed_config({"num_bits": 3, "group_size": 10}),
        "which version packed them",
    ),
    "a lost global scale": (
        {"weight_packed": zeros(U8, 8, 32), "weight_scale": zeros(FP8, 8, 4)},
        compressed_config({"num_bits": 4, "type": "float", "group_size": 16}),
        '"x.weight_global_scale" is missing',
    ),
}


@pytest.mark.parametrize("case", REFUSALS)
def test_refusal(refused, case):
    parts, config, cause = REFUSALS[case]
    files = {"bad.safetensors": save({f"x.{name}": part for name, part in parts.items()})}
    refused(files | ({"config.json": json.dumps(config).encode()} if config else {}), cause)
