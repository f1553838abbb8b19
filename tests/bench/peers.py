"""What people run today: scripts that decode a whole model in Python and save a bf16 copy."""

import math
from collections.abc import Callable
from pathlib import Path

import gguf
import torch
from safetensors.torch import load_file, save_file

Tensors = dict[str, torch.Tensor]


def _cut(values: torch.Tensor, dims: torch.Tensor) -> torch.Tensor:
    shape = [int(dim) for dim in dims if dim > 0]
    return values.flatten()[: math.prod(shape)].reshape(shape).to(torch.bfloat16)


def _int4(stored: Tensors, name: str) -> torch.Tensor:
    packed, scales = stored.pop(name), stored.pop(name + ".__scales__").float()
    del stored[name + ".__numel__"]
    codes = torch.stack([packed & 15, packed >> 4], dim=1).reshape(len(scales), -1)
    return _cut((codes.float() - 8) * scales[:, None], stored.pop(name + ".__shape__"))


def _turbo2bit(stored: Tensors, name: str) -> torch.Tensor:
    packed, scales = stored.pop(name + ".packed"), stored.pop(name + ".scales").float()
    group, width = int(stored.pop(name + ".gs")), int(stored.pop(name + ".np2"))
    del stored[name + ".numel"]
    codes = torch.stack([packed >> shift & 3 for shift in (0, 2, 4, 6)], dim=1)
    values = torch.tensor([-1.5104, -0.4528, 0.4528, 1.5104])[codes.long()].reshape(-1, group)
    values = torch.nn.functional.pad(values, (0, width - group))
    for stage in range(width.bit_length() - 1):
        low, high = values.reshape(-1, 2, 1 << stage).unbind(dim=1)
        values = torch.stack([low + high, low - high], dim=1)
    values = values.reshape(-1, width) / math.sqrt(width)
    return _cut(values[:, :group] * scales[:, None], stored.pop(name + ".shape"))


def _convert_safetensors(
    source: Path, marker: str, decode: Callable[[Tensors, str], torch.Tensor]
) -> Tensors:
    stored = load_file(source)
    names = [name.removesuffix(marker) for name in stored if name.endswith(marker)]
    decoded = {name: decode(stored, name) for name in names}
    return decoded | {name: tensor.to(torch.bfloat16) for name, tensor in stored.items()}


def _convert_gguf(source: Path) -> Tensors:
    return {
        tensor.name: torch.tensor(gguf.dequantize(tensor.data, tensor.tensor_type)).bfloat16()
        for tensor in gguf.GGUFReader(source).tensors
    }


CONVERTERS: dict[str, Callable[[Path], Tensors]] = {
    "int4": lambda source: _convert_safetensors(source, ".__scales__", _int4),
    "turbo2bit": lambda source: _convert_safetensors(source, ".packed", _turbo2bit),
    "Q4_K_M": _convert_gguf,
}


def convert(format_name: str, source: Path, target: Path) -> None:
    save_file(CONVERTERS[format_name](source), target)
