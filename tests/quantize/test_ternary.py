"""The ternary and binary types, decoded by ggml, against a search of every threshold."""

import ctypes

import gguf
import numpy as np
import pytest
import torch
from safetensors.torch import load_file

from tests.quantize.test_gguf import stored, types_of
from tests.support import names, oracle_ggml

KINDS = ("tq1_0", "tq2_0", "q1_0")


def decoded(tensor):
    """gguf-py has no decoder for Q1_0."""
    values = np.empty(tensor.n_elements, np.float32)
    name = f"dequantize_row_{tensor.tensor_type.name.lower()}"
    decode = ctypes.CDLL(str(oracle_ggml.LIBRARY))[name]
    decode.argtypes = [ctypes.c_void_p, ctypes.c_void_p, ctypes.c_int64]
    decode(tensor.data.ctypes.data, values.ctypes.data, values.size)
    return values.reshape(tuple(reversed(tensor.shape.tolist())))


def least_squared_errors(kind, blocks):
    """Of each block, with scales in F16."""
    magnitudes = np.abs(blocks).astype(float)
    least = np.full(len(blocks), np.inf)
    for threshold in [np.zeros(1)] if kind == "q1_0" else magnitudes.T:
        kept = magnitudes >= threshold[:, None]
        scales = ((magnitudes * kept).sum(1) / kept.sum(1)).astype(np.float16)
        least = np.minimum(least, np.square(magnitudes - kept * scales[:, None]).sum(1))
    return least


@pytest.mark.parametrize("kind", KINDS)
def test_every_block_has_the_least_error(ggml, quantize, weights, mount, kind):
    samples = {name: weight[:43].clone() for name, weight in weights.items()}
    tensors = stored(quantize(samples, kind))
    view = load_file(mount() / names.view("m"))
    size = 128 if kind == "q1_0" else 256
    for name, original in samples.items():
        assert tensors[name].tensor_type.name == kind.upper()
        values = decoded(tensors[name])
        ours = np.square((values - original.numpy()).astype(float)).reshape(-1, size).sum(1)
        least = least_squared_errors(kind, original.numpy().reshape(-1, size))
        assert (ours <= 1.0001 * least).all(), name
        assert torch.equal(view[name], torch.tensor(values).bfloat16())


@pytest.mark.parametrize("kind", KINDS)
def test_weights_that_have_the_form_lose_nothing_and_get_ggml_s_bytes(ggml, quantize, kind):
    digits = (
        torch.randint(2, (9, 512)) * 2 - 1 if kind == "q1_0" else torch.randint(-1, 2, (9, 512))
    )
    weight = digits * 0.375
    output = quantize({"w": weight}, kind)
    assert quantize.report["relative_error"] == 0
    assert np.array_equal(
        stored(output)["w"].data, oracle_ggml.blocks(kind.upper(), weight.numpy())
    )
    file_type = gguf.GGUFReader(output).fields["general.file_type"].contents()
    assert file_type == gguf.LlamaFileType[f"MOSTLY_{kind.upper()}"]


@pytest.mark.parametrize("kind", KINDS)
def test_the_embedding_the_head_and_odd_rows_get_more_bits(quantize, kind):
    rows = {"embed_tokens.weight": 256, "w": 256, "rows of 96": 96, "rows of 7": 7}
    tied = {name: torch.randn(3, length) for name, length in rows.items()}
    untied = tied | {"lm_head.weight": torch.randn(3, 256)}
    usual = dict.fromkeys(tied, kind.upper()) | {"rows of 96": "Q4_0", "rows of 7": "F16"}
    assert types_of(quantize(tied, kind, "--pure")) == usual
    assert types_of(quantize(tied, kind)) == usual | {"embed_tokens.weight": "Q6_K"}
    better = {"embed_tokens.weight": "Q4_K", "lm_head.weight": "Q6_K"}
    assert types_of(quantize(untied, kind)) == usual | better
