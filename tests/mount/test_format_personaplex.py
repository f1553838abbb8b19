"""PersonaPlex views hold what the layouts' formulas give in PyTorch."""

import pytest
import torch
from safetensors.torch import save_file

from tests.support import oracle_personaplex as personaplex
from tests.support.tensors import assert_same

# None is a whole number of groups, and names need not end in ".weight".
SHAPES = {"in_proj_weight": (521, 769), "conv.weight": (2, 3, 5, 7, 11), "alpha": (5,)}


@pytest.fixture
def check(store, served):
    def run(make, extra=None, **options):
        stored, expected = dict(extra or {}), {}
        for name, shape in SHAPES.items():
            tensors, values = make(name, shape, **options)
            stored |= tensors
            expected |= values
        save_file(stored, store / "m.safetensors")
        assert_same(served(), expected)

    return run


@pytest.mark.parametrize("record", ["shape", "quant_state"])
@pytest.mark.parametrize("group", [1, 2, 7, 33, 64, 96, 128, 1000, 150_001])
def test_int4(check, record, group):
    check(personaplex.int4, group=group, record=record)


def test_int4_shape_followed_by_zeros(check):
    check(personaplex.int4, record="padded_shape")


def test_f32_absmax_means_true_nf4(check):
    check(personaplex.true_nf4)


@pytest.mark.parametrize("group", [4, 12, 32, 64, 96, 128, 132, 256, 1020, 1024])
def test_turbo2bit(check, group):
    check(personaplex.turbo2bit, group=group)


def test_turbo2bit_ignores_base_tensors(check):
    bases = {"in_proj_weight": torch.ones(1).half(), "alpha": torch.ones(5, dtype=torch.uint8)}
    check(personaplex.turbo2bit, extra=bases)
