"""FP8, compressed-tensors, ModelOpt, ComfyUI and LLM.int8."""

import struct
from collections.abc import Iterator

import numpy as np

from tests.support.synthetic import Layout, Shape, Stored

GROUP = 128


def _fp8_block(name: str, shape: Shape) -> Iterator[Stored]:
    yield Stored(name, "F8_E4M3", shape)
    yield Stored(name + "_scale_inv", "F32", tuple(-(-side // 128) for side in shape))


def _fp8_channel(name: str, shape: Shape) -> Iterator[Stored]:
    yield Stored(name, "F8_E4M3", shape)
    yield Stored(name + "_scale", "BF16", (shape[0], 1))


def _fp8_unscaled(name: str, shape: Shape) -> Iterator[Stored]:
    yield Stored(name, "F8_E4M3", shape)


def _w8a8(name: str, shape: Shape) -> Iterator[Stored]:
    yield Stored(name, "I8", shape)
    yield Stored(name + "_scale", "BF16", (shape[0], 1))


def _llm_int8(name: str, shape: Shape) -> Iterator[Stored]:
    yield Stored(name, "I8", shape)
    yield Stored(name.removesuffix("weight") + "SCB", "F32", shape[:1])


def _nvfp4(name: str, shape: Shape) -> Iterator[Stored]:
    yield Stored(name, "U8", (shape[0], shape[1] // 2))
    yield Stored(name + "_scale", "F8_E4M3", (shape[0], shape[1] // 16))
    yield Stored(name + "_scale_2", "F32", ())


def _comfyui_nvfp4(name: str, shape: Shape) -> Iterator[Stored]:
    text = b'{"format": "nvfp4"}'
    yield Stored(name, "U8", (shape[0], shape[1] // 2))
    yield Stored(name + "_scale", "F8_E4M3", (-(-shape[0] // 128) * 128, -(-shape[1] // 64) * 4))
    yield Stored(name + "_scale_2", "F32", ())
    yield Stored(name.removesuffix("weight") + "comfy_quant", "U8", (len(text),), text)


def compressed_config(*kinds: dict[str, object], **settings: object) -> dict[str, object]:
    groups = {f"group_{number}": {"weights": kind} for number, kind in enumerate(kinds)}
    method = {"quant_method": "compressed-tensors", "config_groups": groups}
    return {"quantization_config": method | settings}


def _packed(
    bits: int, symmetric: bool = True, gaps: bool = False, shuffled: bool = False
) -> Layout:
    def words(count: int) -> int:
        return -(-count // (32 // bits)) if gaps else -(-count * bits // 32)

    def store(name: str, shape: Shape) -> Iterator[Stored]:
        rows, columns = shape
        yield Stored(name + "_packed", "I32", (rows, words(columns)))
        yield Stored(name + "_scale", "BF16", (rows, -(-columns // GROUP)))
        yield Stored(name + "_shape", "I64", (2,), struct.pack("<2q", *shape))
        if not symmetric:
            yield Stored(name + "_zero_point", "I32", (words(rows), -(-columns // GROUP)))
        if shuffled:
            order = np.random.default_rng(0).permutation(columns) // GROUP
            yield Stored(name + "_g_idx", "I32", (columns,), order.astype("<i4").tobytes())

    kind: dict[str, object] = {"num_bits": bits, "group_size": GROUP, "symmetric": symmetric}
    return Layout(store, compressed_config(kind))


LAYOUTS = {
    "fp8-block": Layout(
        _fp8_block,
        {"quantization_config": {"quant_method": "fp8", "weight_block_size": [128, 128]}},
    ),
    "fp8-channel": Layout(_fp8_channel),
    "fp8-unscaled": Layout(_fp8_unscaled),
    "llm-int8": Layout(_llm_int8),
    "modelopt-nvfp4": Layout(_nvfp4, {"quantization_config": {"quant_method": "modelopt"}}),
    "comfyui-nvfp4": Layout(_comfyui_nvfp4),
    "compressed-w8a8": Layout(_w8a8, compressed_config({"strategy": "channel"})),
    "compressed-w4": _packed(4),
    "compressed-w4-asymmetric": _packed(4, symmetric=False),
    "compressed-w4-act-order": _packed(4, shuffled=True),
    "compressed-w3-gaps": _packed(3, symmetric=False, gaps=True),
}
