"""GGUF views hold what gguf-py decodes."""

import gguf
import numpy as np
import pytest
import torch

from tests.support import oracle_gguf
from tests.support.oracle_gguf import Blocks, random_blocks
from tests.support.synthetic import GGUF_BLOCK_TYPES
from tests.support.tensors import LARGE, NAN, assert_same

TYPES = (*GGUF_BLOCK_TYPES, "F16", "BF16", "F32")


def mixture():
    return {f"blk.{i}.weight": random_blocks(kind, (3, 256)) for i, kind in enumerate(TYPES)}


@pytest.mark.parametrize("kind", TYPES)
def test_type(store, served, kind):
    row, _ = gguf.GGML_QUANT_SIZES[gguf.GGMLQuantizationType[kind]]
    shapes = {"large": LARGE, "one block": (row,), "experts": (3, 5, 7 * row)}
    tensors = {name: random_blocks(kind, shape) for name, shape in shapes.items()}
    expected = oracle_gguf.write(store / "m.gguf", tensors)
    assert_same(served(), expected)


@pytest.mark.parametrize(
    ("version", "alignment"), [(2, None), (3, None), (3, 1), (3, 8), (2, 4096)]
)
def test_types_mixed_in_one_file(store, served, version, alignment):
    expected = oracle_gguf.write(store / "m.gguf", mixture(), version=version, alignment=alignment)
    assert_same(served(), expected)


@pytest.mark.parametrize("empty_first", [False, True])
def test_split_parts_are_one_model(store, served, empty_first):
    expected = oracle_gguf.write(
        store / "m.gguf", mixture(), split_max_tensors=5, small_first_shard=empty_first
    )
    assert len(list(store.iterdir())) == 3 + empty_first
    assert_same(served(), expected)


def test_every_f16_pattern(store, served):
    patterns = np.arange(1 << 16, dtype=np.uint16).view(np.uint8)
    tensors = {"w": Blocks(gguf.GGMLQuantizationType.F16, patterns)}
    expected = oracle_gguf.write(store / "m.gguf", tensors)
    view = served()
    assert_same(view, expected)
    assert view["w"][view["w"].isnan()].view(torch.int16).unique().tolist() == [NAN]
