"""Ollama's gpt-oss: as its converter writes it, and as it was first published."""

import gguf
import numpy as np
import pytest
import torch
from safetensors.torch import load_file

from tests.architectures import editing
from tests.architectures.test_gpt_oss import publish
from tests.ollama import originals
from tests.ollama.test_create import LATEST, assert_computes_as
from tests.support import names
from tests.support.oracle_gguf import Blocks
from tests.support.tensors import assert_same, without_negative_zero

# Ollama records no other limits of YaRN than the usual ones.
SCALING = {"rope_type": "yarn", "factor": 4.0, "original_max_position_embeddings": 32}
SETTINGS = {"rope_scaling": SCALING | {"truncate": False}}


@pytest.fixture(scope="module")
def published(ollama, tmp_path_factory):
    folder = tmp_path_factory.mktemp("gpt-oss")
    model = publish(folder, **originals.SIZES | SETTINGS)
    originals.describe("gpt-oss", folder, experts_per_token=3, initial_context_length=32)
    ollama.create("gpt-oss", folder)
    return folder, model


def assert_is(folder, original):
    weights = {name: t.bfloat16() for name, t in original.state_dict().items()}
    view = load_file(folder / "model.safetensors")
    assert_same(without_negative_zero(view), without_negative_zero(weights))
    assert_computes_as(folder, original)


def test_as_converted(ollama, published, mount):
    assert editing.read(ollama.weights("gpt-oss")).architecture == "gptoss"
    assert_is(mount(source=ollama.store) / "gpt-oss" / LATEST, published[1])


def test_as_first_published(ollama, published, store, mount):
    """Type 4 is a scale and the original's bytes; gate and up alternate, and QKV is one tensor."""
    stored = load_file(published[0] / "model.safetensors")
    file = editing.read(ollama.weights("gpt-oss"))
    experts = []
    for layer in range(2):
        ours, theirs = f"blk.{layer}.", f"model.layers.{layer}.mlp.experts."
        for kind in ("weight", "bias"):
            del (
                file.tensors[f"{ours}ffn_gate_exps.{kind}"],
                file.tensors[f"{ours}ffn_up_exps.{kind}"],
            )
            parts = [file.tensors.pop(f"{ours}attn_{part}.{kind}") for part in "qkv"]
            rows = np.concatenate([part.rows for part in parts])
            file.tensors[f"{ours}attn_qkv.{kind}"] = Blocks(parts[0].kind, rows)
        bias = stored[f"{theirs}gate_up_proj_bias"].float().numpy()
        file.tensors[f"{ours}ffn_gate_up_exps.bias"] = editing.floats(bias)
        for matrix in ("gate_up", "down"):
            scales, codes = (stored[f"{theirs}{matrix}_proj_{end}"] for end in ("scales", "blocks"))
            rows = torch.cat([scales[..., None], codes], -1).flatten(2).numpy()
            experts.append(f"{ours}ffn_{matrix}_exps.weight")
            file.tensors[experts[-1]] = Blocks(gguf.GGMLQuantizationType.MXFP4, rows)
    content = bytearray(file.write(store / "m.gguf").read_bytes())
    for name in experts:
        # The name is followed by the rank, three dimensions and the type.
        at = content.index(name.encode()) + len(name) + 4 + 3 * 8
        assert content[at] == gguf.GGMLQuantizationType.MXFP4
        content[at] = 4
    (store / "m.gguf").write_bytes(content)
    assert_is(mount() / names.folder("m"), published[1])
