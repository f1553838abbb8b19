"""INT4, turbo2bit and NF4 against their formulas and their library."""

import math

import bitsandbytes.functional as bnb
import pytest
import torch
from safetensors.torch import load, load_file

from tests.support.models import exported
from tests.support.tensors import assert_same

SHAPES = [(517, 768), (33, 37), (3, 5, 111)]


def groups_of(weight, size):
    flat = weight.float().flatten()
    return torch.nn.functional.pad(flat, (0, -len(flat) % size)).reshape(-1, size)


def heavy(shape, dtype):
    return (torch.distributions.StudentT(3.0).sample(shape) * 0.02).to(dtype)


@pytest.mark.parametrize("dtype", [torch.float32, torch.float16, torch.bfloat16])
@pytest.mark.parametrize("shape", SHAPES)
def test_int4_codes_are_the_formula_s(quantize, shape, dtype):
    weight = heavy(shape, dtype)
    weight.view(-1)[:64] = 0
    groups = groups_of(weight, 64)
    scales = (groups.abs().amax(1) / 7).clamp(min=1e-8)
    codes = ((groups / scales[:, None]).round().clamp(-8, 7) + 8).byte().flatten()
    expected = {
        "w": codes[0::2] | codes[1::2] << 4,
        "w.__scales__": scales.half(),
        "w.__shape__": torch.tensor(shape),
        "w.__numel__": torch.tensor([math.prod(shape)]),
    }
    assert_same(load_file(quantize({"w": weight}, "int4")), expected)


@pytest.mark.parametrize("shape", SHAPES)
def test_turbo2bit_takes_the_nearest_level_under_the_rotation(quantize, shape):
    weight = heavy(shape, torch.float32)
    output = quantize({"w": weight}, "turbo2bit")
    stored, groups = load_file(output), groups_of(weight, 128).double()
    scales = groups.square().mean(1).sqrt()
    hadamard = torch.ones(1, 1).double()
    for _ in range(7):
        hadamard = torch.kron(torch.tensor([[1.0, 1], [1, -1]]).double(), hadamard)
    turned = (groups / scales[:, None] @ hadamard / math.sqrt(128)).flatten()
    distances = (turned[:, None] - torch.tensor([-1.5104, -0.4528, 0.4528, 1.5104])).abs()
    codes = (stored["w.packed"][:, None].long() >> torch.arange(0, 8, 2) & 3).reshape(-1, 1)
    assert (distances.gather(1, codes)[:, 0] <= distances.amin(1) + 1e-5).all()
    assert torch.equal(stored["w.scales"], scales.float().half())
    error = (load(exported(output))["w"].float() - weight).norm() / weight.norm()
    assert quantize.report["relative_error"] == pytest.approx(error.item(), rel=0.01)


@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16])
@pytest.mark.parametrize("shape", SHAPES[:2])
def test_nf4_codes_are_those_of_bitsandbytes(quantize, shape, dtype):
    weight = heavy(shape, dtype)
    weight.view(-1)[:64] = 0
    codes, state = bnb.quantize_4bit(weight, blocksize=64, quant_type="nf4")
    stored = load_file(quantize({"m.weight": weight}, "nf4"))
    del stored["m.weight.quant_state.bitsandbytes__nf4"]
    assert_same(
        stored,
        {"m.weight": codes, "m.weight.absmax": state.absmax, "m.weight.quant_map": state.code},
    )


@pytest.mark.parametrize("kind", ["int4", "turbo2bit"])
def test_what_personaplex_keeps_is_kept(quantize, kind):
    words = ["norm", "bias", "embed", "positional", "rope", "depformer_emb", "depformer_in", "mine"]
    kept = {f"a.{word}.weight": torch.randn(32, 32).half() for word in words}
    kept |= {"small": torch.randn(31, 33).bfloat16(), "vector": torch.randn(4096).half()}
    kept |= {"flags": torch.ones(64, 64, dtype=torch.bool)}
    stored = load_file(quantize(kept | {"w": torch.randn(32, 32)}, kind, "--keep", "*mine*"))
    assert_same({name: stored[name] for name in kept}, kept)
    assert (quantize.report["tensors_quantized"], quantize.report["tensors_kept"]) == (1, len(kept))
