"""bitsandbytes views hold what bitsandbytes decodes."""

import pytest
import torch
from safetensors.torch import save_file

from tests.support import oracle_bnb
from tests.support.tensors import LARGE, assert_same, without_negative_zero

pytestmark = [
    pytest.mark.parametrize("quant_type", ["nf4", "fp4"]),
    pytest.mark.parametrize("nested", [False, True], ids=["plain", "nested"]),
]

STORAGE = (torch.uint8, torch.int8, torch.float16, torch.bfloat16, torch.float32, torch.float64)


@pytest.fixture
def check(store, served, quant_type, nested):
    """check(cases) takes each tensor's name to its weights and its options for quantize_4bit."""

    def run(cases):
        stored, expected = {}, {}
        for name, (weight, options) in cases.items():
            tensors, values = oracle_bnb.quantize(
                name, weight, quant_type=quant_type, compress_statistics=nested, **options
            )
            stored |= tensors
            expected |= values
        save_file(stored, store / "m.safetensors")
        if quant_type == "fp4":
            # The library's own back ends disagree on the sign of code 8, a zero.
            assert_same(without_negative_zero(served()), without_negative_zero(expected))
        else:
            assert_same(served(), expected)

    return run


def test_block_sizes(check):
    weight = torch.randn(LARGE) * torch.rand(LARGE[0], 1)
    check({f"{size}.weight": (weight, {"blocksize": size}) for size in (32, 64, 256, 4096)})


def test_odd_counts_and_short_groups(check):
    shapes = [(3,), (63,), (5, 13), (3, 5, 7), (16, 48), (513, 769)]
    check({f"{shape}.weight": (torch.randn(shape), {}) for shape in shapes})


def test_storage_labels_are_not_taken_for_numbers(check):
    check({f"{kind}.weight": (torch.randn(48, 80), {"quant_storage": kind}) for kind in STORAGE})


def test_original_dtype_adds_no_second_rounding(check):
    kinds = (torch.float16, torch.bfloat16)
    check({f"{kind}.weight": (torch.randn(64, 64).to(kind), {}) for kind in kinds})


def test_extreme_scales(check):
    scales = (0, 1e-39, 1e-30, 1e30)
    check({f"{scale}.weight": (torch.randn(16, 64) * scale, {}) for scale in scales})
