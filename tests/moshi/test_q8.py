"""Views of Kyutai's PyTorch q8 hold what bitsandbytes decodes."""

import torch
from safetensors.torch import save_file

from tests.moshi.releases import q8_matrix
from tests.support.tensors import assert_same, random_scales


def test_rows_of_any_length(store, served):
    kept = {"condition_provider.weight": torch.rand(3, 5), "emb.weight": torch.rand(4).bfloat16()}
    stored, expected = dict(kept), dict(kept)
    for columns in (1, 7, 32, 50, 1024, 4100, 150_001):
        name = f"layers.{columns}.in_proj_weight" if columns % 2 else f"in_projs.{columns}.weight"
        rows = 300_000 // columns + 3
        scales = random_scales(rows).float()
        # The first product overflows or is subnormal, so another order would give other bits.
        scales[:2] = torch.tensor([3e38, 1e-40])
        tensors, expected[name] = q8_matrix(name, scales, columns)
        stored |= tensors
    save_file(stored, store / "m.safetensors")
    assert_same(served(), expected)
