"""Tensors quantized by bitsandbytes, and the values that it decodes from them."""

import copy
from pathlib import Path

import torch
from bitsandbytes import functional
from safetensors.torch import load_file

from tests.support.tensors import Tensors, to_bf16

# The library would compile its generic kernels anew for each odd shape, which takes seconds.
torch.compiler.set_stance("force_eager")


def decode(packed: torch.Tensor, state: functional.QuantState) -> torch.Tensor:
    """Asks for flat f32: the library's CPU kernels mis-index groups that cross rows."""
    flat = copy.copy(state)
    flat.shape, flat.dtype = torch.Size([state.shape.numel()]), torch.float32
    return to_bf16(functional.dequantize_4bit(packed, flat)).reshape(state.shape)


def decode_nf4(codes: torch.Tensor, absmax: torch.Tensor, shape: tuple[int, ...]) -> torch.Tensor:
    """Bare codes and scales, in groups of 64."""
    state = functional.QuantState(absmax, torch.Size(shape), blocksize=64, quant_type="nf4")
    return decode(codes.reshape(-1, 1), state)


def decode_file(path: Path) -> Tensors:
    """A checkpoint, with each 4-bit weight decoded and the rest as stored."""
    tensors: Tensors = load_file(path)
    for name in [key.partition(".quant_state.")[0] for key in tensors if ".quant_state." in key]:
        parts = {key: tensors.pop(key) for key in list(tensors) if key.startswith(name + ".")}
        tensors[name] = decode(tensors[name], functional.QuantState.from_dict(parts, "cpu"))
    return tensors


def stored(name: str, packed: torch.Tensor, state: functional.QuantState) -> Tensors:
    """What a checkpoint holds for one weight."""
    companions = state.as_dict(packed=True)
    return {name: packed} | {f"{name}.{key}": value.clone() for key, value in companions.items()}


def quantize(name: str, weight: torch.Tensor, **options: object) -> tuple[Tensors, Tensors]:
    """Returns the stored tensors and what the view must hold. `options` are quantize_4bit's."""
    packed, state = functional.quantize_4bit(weight, **{"quant_type": "nf4", **options})
    return stored(name, packed, state), {name: decode(packed, state)}
