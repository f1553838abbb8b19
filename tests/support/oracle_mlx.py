"""MLX's affine mode in PyTorch, for tensors that are too large to keep as fixtures."""

import numpy as np
import torch

from tests.support.tensors import Tensors


def affine(
    shape: tuple[int, ...], bits: int, group: int, spread: float = 1
) -> tuple[Tensors, torch.Tensor]:
    """A module's random tensors by their last names, and the values that they stand for."""
    codes = torch.randint(1 << bits, shape, dtype=torch.uint8)
    stream = np.unpackbits(codes.numpy()[..., None], axis=-1, count=bits, bitorder="little")
    packed = np.packbits(stream.reshape(*shape[:-1], -1), axis=-1, bitorder="little")
    biases = (-spread * (1 + torch.rand(*shape[:-1], shape[-1] // group))).bfloat16()
    scales = biases * -2 / ((1 << bits) - 1)
    values = codes.unflatten(-1, (-1, group)) * scales.float()[..., None] + biases[..., None]
    stored = {"weight": torch.from_numpy(packed.view(np.uint32)), "scales": scales}
    return stored | {"biases": biases}, values.flatten(-2).bfloat16()
