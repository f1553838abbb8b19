"""Models of many tiny tensors, so that one request crosses more of them than qfs can cache."""

import json
import random
from collections.abc import Callable

import torch
from safetensors.torch import save

from tests.support.tensors import Tensors, to_bf16

Kind = Callable[[str], tuple[Tensors, Tensors]]

CONFIG = json.dumps({"quantization_config": {"quant_method": "mxfp4"}}).encode()
E2M1 = torch.tensor([0, 0.5, 1, 1.5, 2, 3, 4, 6, -0.0, -0.5, -1, -1.5, -2, -3, -4, -6])


def copied(name: str) -> tuple[Tensors, Tensors]:
    values = {name: torch.rand(4).bfloat16()}
    return values, values


def decoded(name: str) -> tuple[Tensors, Tensors]:
    values = torch.rand(2, 4).half()
    return {name: values}, {name: to_bf16(values)}


def transposed(name: str) -> tuple[Tensors, Tensors]:
    """One of gpt-oss's experts, which needs CONFIG."""
    codes = torch.randint(16, (1, 8, 1, 32), dtype=torch.uint8)
    stored = {
        f"{name}.down_proj_blocks": codes[..., ::2] | codes[..., 1::2] << 4,
        f"{name}.down_proj_scales": torch.full((1, 8, 1), 127, dtype=torch.uint8),
    }
    return stored, {f"{name}.down_proj": to_bf16(E2M1[codes.long()].flatten(2).mT).contiguous()}


def crowd(kinds: list[Kind]) -> tuple[bytes, Tensors]:
    """A file with a tensor of each kind, in that order in its view; and what the view holds."""
    stored: Tensors = {}
    shown: Tensors = {}
    for number, kind in enumerate(kinds):
        more_stored, more_shown = kind(f"t.{number}")
        stored |= more_stored
        shown |= more_shown
    return bytes(save(stored)), shown


def random_kinds(seed: int) -> list[Kind]:
    """Long stretches in which kinds alternate, which make the most pieces, and a random mix."""
    rng = random.Random(seed)
    kinds: list[Kind] = [decoded, copied] * rng.randrange(120, 140) + [transposed]
    return kinds + rng.choices([copied, decoded, transposed], k=600) + [transposed]
