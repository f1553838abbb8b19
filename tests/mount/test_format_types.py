"""Which tensors become BF16, which stay as they are, and how shards combine."""

import pytest
import torch
from safetensors.torch import save_file

from tests.support import oracle_bnb
from tests.support import oracle_personaplex as personaplex
from tests.support.tensors import BLOCK_VALUES, assert_same, random_bytes, to_bf16

INTEGERS = ("uint8", "int8", "uint16", "int16", "uint32", "int32", "uint64", "int64")
SCHEMES = {
    "int4": lambda name: personaplex.int4(name, (300, 501)),
    "turbo2bit": lambda name: personaplex.turbo2bit(name, (300, 501)),
    "nf4": lambda name: oracle_bnb.quantize(name, torch.randn(300, 501), compress_statistics=True),
}


def rounded(tensors):
    return {name: to_bf16(tensor) for name, tensor in tensors.items()}


@pytest.mark.parametrize("dtype", [torch.float16, torch.float32, torch.float64], ids=str)
def test_plain_floats(store, served, dtype):
    tensors = {
        "any bits": random_bytes((3 * BLOCK_VALUES + 5) * dtype.itemsize).view(dtype),
        "ordinary": torch.randn(100, 33, dtype=dtype),
        "scalar": torch.tensor(1 / 3, dtype=dtype),
        "empty": torch.empty(4, 0, dtype=dtype),
    }
    save_file(tensors, store / "m.safetensors")
    assert_same(served(), rounded(tensors))


def test_f32_rounds_to_nearest_even_at_every_exponent(store, served):
    tails = torch.tensor([0, 1, 0x7FFF, 0x8000, 0x8001, 0xFFFF])
    bits = torch.arange(1 << 16)[:, None] << 16 | tails
    tensors = {"w": bits.to(torch.int32).view(torch.float32)}
    save_file(tensors, store / "m.safetensors")
    assert_same(served(), rounded(tensors))


def test_integers_booleans_and_bf16_are_unchanged(store, served):
    kept = {name: random_bytes(40).view(getattr(torch, name)) for name in INTEGERS} | {
        "mask": torch.rand(7) > 0.5,
        "bf16": random_bytes(6 * BLOCK_VALUES).view(torch.bfloat16),
        "step": torch.tensor(7),
        "none": torch.empty(0, dtype=torch.int32),
    }
    floats = {"w": torch.randn(3).half()}
    save_file(kept | floats, store / "m.safetensors")
    assert_same(served(), kept | rounded(floats))


@pytest.mark.parametrize("scheme", SCHEMES)
def test_f32_stays_beside_quantized_tensors(store, served, scheme):
    stored, expected = SCHEMES[scheme]("w.weight")
    kept = {"a.router": torch.randn(9), "z.scalar": torch.tensor(0.1)}
    floats = {"norm": torch.randn(9).half(), "wide": torch.randn(9).double()}
    save_file(stored | kept | floats, store / "m.safetensors")
    assert_same(served(), expected | kept | rounded(floats))


def test_names_that_only_resemble_companions(store, served):
    floats = {name: torch.randn(4).half() for name in ("x", "x.scales", "y.packed", "z.absmax")}
    kept = {"x.shape": torch.tensor([2, 2])}
    save_file(floats | kept, store / "m.safetensors")
    assert_same(served(), rounded(floats) | kept)


@pytest.mark.parametrize("scheme", SCHEMES)
def test_companions_in_other_shards(store, served, scheme):
    stored, expected = SCHEMES[scheme]("w.weight")
    kept = {"bias": torch.randn(5)}
    items = list((kept | stored).items())
    for part in range(3):
        save_file(dict(items[part::3]), store / f"m-{part + 1:05}-of-00003.safetensors")
    assert_same(served(), expected | kept)
