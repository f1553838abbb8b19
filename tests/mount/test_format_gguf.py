"""GGUF views hold what gguf-py decodes."""

import ctypes

import gguf
import numpy as np
import pytest
import torch
from safetensors.torch import load_file

from tests.architectures import editing, originals
from tests.architectures.converter import convert
from tests.architectures.editing import floats
from tests.support import names, oracle_gguf
from tests.support.mount import BUILD
from tests.support.oracle_gguf import Blocks, random_blocks
from tests.support.synthetic import GGUF_BLOCK_TYPES, gguf_kind, write_model
from tests.support.tensors import LARGE, NAN, assert_same, to_bf16

TYPES = (*GGUF_BLOCK_TYPES, "F16", "BF16", "F32", "F64")
LIBGGML = BUILD / "conda" / "llama.cpp" / "lib" / "libggml-base.so"


def mixture():
    return {f"blk.{i}.weight": random_blocks(kind, (3, 256)) for i, kind in enumerate(TYPES)}


@pytest.mark.parametrize("kind", TYPES)
def test_type(store, served, kind):
    row, _ = gguf.GGML_QUANT_SIZES[gguf_kind(kind)]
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
        store / "m.gguf",
        mixture(),
        split_max_tensors=len(TYPES) // 3 + 1,
        small_first_shard=empty_first,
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


@pytest.mark.parametrize("kind", GGUF_BLOCK_TYPES)
def test_ggml_agrees_with_the_oracle(kind):
    if not LIBGGML.exists():
        pytest.skip(f"{LIBGGML} is not installed")
    symbol = "dequantize_row_" + kind.lower().replace("k", "K")
    dequantize = getattr(ctypes.CDLL(LIBGGML), symbol, None)
    if not dequantize:
        pytest.skip(f"this ggml has no {symbol}")
    blocks = random_blocks(kind, LARGE)
    values = np.empty(LARGE, np.float32)
    dequantize(blocks.rows.ctypes, values.ctypes, ctypes.c_int64(values.size))
    assert_same({kind: blocks.decode()}, {kind: to_bf16(torch.from_numpy(values))})


def test_integers_stay_as_they_are(store, served):
    writer = gguf.GGUFWriter(store / "m.gguf", "test")
    expected = {}
    for dtype in (torch.int8, torch.int16, torch.int32, torch.int64):
        limits = torch.iinfo(dtype)
        expected[str(dtype)] = torch.randint(limits.min, limits.max, (5, 7), dtype=dtype)
        writer.add_tensor(str(dtype), expected[str(dtype)].numpy())
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()
    assert_same(served(), expected)


def test_synthetic_models_are_finite(store, mount):
    for kind in GGUF_BLOCK_TYPES:
        write_model(store, kind, kind, {"w": (64, 256)})
    point = mount()
    for kind in GGUF_BLOCK_TYPES:
        assert 0 < load_file(point / names.view(kind))["w"].abs().max() < 1000, kind


def test_second_scales(store, served):
    """They are stored before their weights and after them."""
    tensors, expected = {}, {}
    for kind in TYPES:
        for name, shape, count in ((kind, (3, 256), 1), (f"{kind} experts", (3, 5, 256), 3)):
            weight, scales = random_blocks(kind, shape), torch.randn(count)
            parts = {"scale": floats(scales.tolist()), "weight": weight, "input_scale": floats([2])}
            tensors |= {f"{name}.{part}": blocks for part, blocks in parts.items()}
            product = weight.unrounded().reshape(count, -1) * scales[:, None]
            expected[f"{name}.weight"] = to_bf16(product).reshape(shape)
    oracle_gguf.write(store / "m.gguf", tensors)
    assert_same(served(), expected)


def write_fp8(path, tensors):
    """This gguf-py has no name for type 43."""
    writer = gguf.GGUFWriter(path, "test")
    for name, tensor in tensors.items():
        is_fp8 = tensor.dtype == torch.float8_e4m3fn
        content = (tensor.view(torch.int8) if is_fp8 else tensor).numpy()
        writer.add_tensor(name, content, raw_dtype=43 if is_fp8 else None)
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()


EVERY_FP8 = torch.arange(3 * 5 * 37).to(torch.uint8).view(torch.float8_e4m3fn).reshape(3, 5, 37)


def test_fp8(store, served):
    scales = {"whole": torch.rand(1), "experts": torch.rand(3)}
    tensors = {f"{name}.scale": scale for name, scale in scales.items()}
    scales["bare"] = torch.ones(1)
    tensors |= {f"{name}.weight": EVERY_FP8 for name in scales}
    write_fp8(store / "m.gguf", tensors | {"whole.input_scale": torch.rand(1)})
    products = {name: EVERY_FP8.float() * scale[:, None, None] for name, scale in scales.items()}
    assert_same(served(), {f"{name}.weight": to_bf16(value) for name, value in products.items()})


@pytest.mark.parametrize(
    ("more", "tail", "cause"),
    [({"w.scale": torch.rand(5)}, 0, "one for each expert"), ({}, 32, "a fork of ggml")],
)
def test_fp8_of_another_layout(tmp_path, refused, more, tail, cause):
    write_fp8(tmp_path / "m.gguf", more | {"w.weight": EVERY_FP8})
    refused({"bad.gguf": (tmp_path / "m.gguf").read_bytes() + bytes(tail)}, cause)


def test_other_tensors_called_scale_are_shown(store, served):
    tensors = {
        "alone.scale": floats([2]),
        "norm.weight": floats([1, 2, 3]),
        "norm.scale": floats([2]),
        "router.weight": random_blocks("Q8_0", (3, 32)),
        "router.scale": floats([2] * 32),
    }
    expected = oracle_gguf.write(store / "m.gguf", tensors)
    assert_same(served(), expected)


@pytest.mark.parametrize("case", ["llama-biases", "mixtral", "qwen3moe", "gpt2"])
def test_second_scales_follow_rows_and_experts(case, tmp_path, store, mount):
    """A model with second scales equals the one that has their products as F32."""
    originals.save(case, tmp_path / "original")
    scaled = editing.read(convert(tmp_path / "original", tmp_path / "m.gguf"))
    folded = editing.File(scaled.architecture, scaled.fields, dict(scaled.tensors))
    for name, blocks in list(scaled.tensors.items()):
        if name.startswith("blk.") and name.endswith(".weight") and blocks.rows.ndim > 1:
            values = blocks.unrounded()
            scales = torch.randn((len(values), 1, 1) if values.ndim == 3 else (1,))
            scaled.tensors[name.replace(".weight", ".scale")] = floats(scales.flatten().tolist())
            folded.tensors[name] = floats((values * scales).numpy())
    scaled.write(store / "scaled.gguf")
    folded.write(store / "folded.gguf")
    point = mount()
    view = load_file(point / names.view("scaled"))
    assert not any(name.startswith("blk.") for name in view)
    assert_same(view, load_file(point / names.view("folded")))
