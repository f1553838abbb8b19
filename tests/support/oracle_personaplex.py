"""The PersonaPlex layouts, which have no library: their formulas in PyTorch, over random codes.

Each maker returns the stored tensors and what the view must hold.
"""

import math

import torch

from tests.support import oracle_bnb
from tests.support.synthetic import Shape
from tests.support.tensors import Tensors, random_bytes, random_scales, to_bf16

TURBO_LEVELS = torch.tensor([-1.5104, -0.4528, 0.4528, 1.5104])


def _unpack(packed: torch.Tensor, bits: int) -> torch.Tensor:
    """The lowest bits of each byte come first."""
    return ((packed[:, None].long() >> torch.arange(0, 8, bits)) & (2**bits - 1)).reshape(-1)


def _cut(groups: torch.Tensor, shape: Shape) -> torch.Tensor:
    return to_bf16(groups.reshape(-1)[: math.prod(shape)]).reshape(shape)


def _padded(shape: Shape) -> list[int]:
    return [*shape, *[0] * (4 - len(shape))]


def _power_of_two(group: int) -> int:
    return 1 << (group - 1).bit_length()


def decode_int4(
    packed: torch.Tensor, scales: torch.Tensor, group: int, shape: Shape
) -> torch.Tensor:
    codes = _unpack(packed, 4)[: len(scales) * group].reshape(-1, group)
    return _cut((codes - 8).float() * scales.float()[:, None], shape)


def decode_turbo2bit(
    packed: torch.Tensor, scales: torch.Tensor, group: int, shape: Shape
) -> torch.Tensor:
    width = _power_of_two(group)
    values = torch.zeros(len(scales), width)
    values[:, :group] = TURBO_LEVELS[_unpack(packed, 2)].reshape(-1, group)
    for step in range(width.bit_length() - 1):
        a, b = values.reshape(-1, 2, 1 << step).unbind(1)
        values = torch.stack((a + b, a - b), 1).reshape(-1, width)
    # A whole tensor as the divisor keeps PyTorch from multiplying by a reciprocal.
    values = values / torch.full_like(values, math.sqrt(width))
    return _cut(values[:, :group] * scales.float()[:, None], shape)


def int4(
    name: str, shape: Shape, group: int = 64, record: str = "shape"
) -> tuple[Tensors, Tensors]:
    """`record` is "shape", "padded_shape" or "quant_state"."""
    count = math.prod(shape)
    scales = random_scales(-(-count // group))
    packed = random_bytes(-(-len(scales) * group // 2))
    stored = {name: packed, f"{name}.__scales__": scales}
    if record == "quant_state":
        stored[f"{name}.__quant_state__"] = torch.tensor([*_padded(shape), group, count])
    else:
        stored[f"{name}.__shape__"] = torch.tensor(shape if record == "shape" else _padded(shape))
        stored[f"{name}.__numel__"] = torch.tensor([count])
    return stored, {name: decode_int4(packed, scales, group, shape)}


def true_nf4(name: str, shape: Shape) -> tuple[Tensors, Tensors]:
    count = math.prod(shape)
    packed, absmax = random_bytes(-(-count // 2)), torch.rand(-(-count // 64))
    stored = {
        name: packed,
        f"{name}.__absmax__": absmax,
        f"{name}.__quant_state__": torch.tensor(_padded(shape)),
    }
    return stored, {name: oracle_bnb.decode_nf4(packed, absmax, shape)}


def turbo2bit(name: str, shape: Shape, group: int = 128) -> tuple[Tensors, Tensors]:
    count = math.prod(shape)
    scales = random_scales(-(-count // group))
    packed = random_bytes(len(scales) * group // 4)
    stored = {
        f"{name}.packed": packed,
        f"{name}.scales": scales,
        f"{name}.gs": torch.tensor([group]),
        f"{name}.np2": torch.tensor([_power_of_two(group)]),
        f"{name}.shape": torch.tensor(_padded(shape)),
        f"{name}.numel": torch.tensor([count]),
    }
    return stored, {name: decode_turbo2bit(packed, scales, group, shape)}
