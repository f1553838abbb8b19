"""Makes and compares tensors, bit for bit."""

from collections.abc import Mapping

import torch

Tensors = dict[str, torch.Tensor]

BLOCK_VALUES = 128 * 1024
# Over three of qfs's blocks, with rows that GGUF's types accept.
LARGE = (517, 768)
NAN = 0x7FC0
# Zeros, subnormals, the smallest normal, the largest values, infinities and NaNs.
EDGE_HALVES = (0, 0x8000, 1, 0x83FF, 0x0400, 0x7BFF, 0xFBFF, 0x7C00, 0xFC00, 0x7E00, 0xFD01)


def to_bf16(values: torch.Tensor) -> torch.Tensor:
    """PyTorch's rounding, with the one NaN that qfs promises."""
    bits = values.to(torch.bfloat16).view(torch.int16)
    return bits.masked_fill(values.isnan(), NAN).view(torch.bfloat16)


def halves(patterns: torch.Tensor) -> torch.Tensor:
    return patterns.to(torch.int16).view(torch.float16)


def random_bytes(count: int) -> torch.Tensor:
    return torch.randint(256, (count,), dtype=torch.uint8)


def random_scales(count: int) -> torch.Tensor:
    """F16. Every third is one of EDGE_HALVES."""
    scales = (torch.rand(count) / 16).half()
    edges = halves(torch.tensor(EDGE_HALVES))
    scales[2::3] = edges[torch.arange(count // 3) % len(edges)]
    return scales


def without_negative_zero(tensors: Mapping[str, torch.Tensor]) -> Tensors:
    return {name: tensor.masked_fill(tensor == 0, 0) for name, tensor in tensors.items()}


def raw(tensor: torch.Tensor) -> torch.Tensor:
    return tensor.reshape(-1).view(torch.uint8) if tensor.numel() else torch.empty(0)


def assert_same(actual: Mapping[str, torch.Tensor], expected: Mapping[str, torch.Tensor]) -> None:
    __tracebackhide__ = True
    assert sorted(actual) == sorted(expected)
    for name, want in expected.items():
        got = actual[name]
        assert (name, got.dtype, got.shape) == (name, want.dtype, want.shape)
        if not torch.equal(raw(got), raw(want)):
            wrong = ((raw(got) != raw(want)).nonzero()[:, 0] // want.element_size()).unique()
            raise AssertionError(
                f"{name}: {len(wrong)} of {want.numel()} values differ; number {wrong[0]} is "
                f"{got.reshape(-1)[wrong[0]]} and should be {want.reshape(-1)[wrong[0]]}"
            )
