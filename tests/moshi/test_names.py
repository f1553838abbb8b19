"""moshi's GGUF and MLX releases get PyTorch's names, or keep theirs with a reason."""

import json
import os

import pytest
import torch
from safetensors.torch import load_file, save_file

from tests.moshi import releases
from tests.moshi.releases import candle_tensors, moshi_cpp_tensors
from tests.support import names
from tests.support.models import write_files
from tests.support.mount import qfs
from tests.support.tensors import assert_same

# Enough that the order of names is not the order of steps.
STEPS = 12
CPP_LAYER = "lm.depformer.layers.0."
CANDLE_LAYER = "depformer.{}.transformer.layers.0."


def shapes():
    matrices = ["text_emb", "text_linear", "emb.0", "depformer_text_emb"]
    matrices += [f"transformer.layers.0.self_attn.{part}.0" for part in releases.FUSED]
    for step in range(STEPS):
        matrices += [f"depformer_in.{step}", f"linears.{step}"]
        matrices += [f"depformer.layers.0.self_attn.{part}.{step}" for part in releases.FUSED]
        matrices += [f"depformer.layers.0.gating.{step}.linear_{end}" for end in ("in", "out")]
    matrices += [f"depformer_emb.{step}" for step in range(STEPS - 1)]
    norms = ["out_norm", "depformer.layers.0.norm1", "depformer.layers.0.norm2"]
    return {f"{name}.weight": (3, 256) for name in matrices} | {
        f"{name}.alpha": (1, 1, 256) for name in norms
    }


def floats(*shape):
    return releases.quantized(torch.rand(shape), releases.Type.F32)


def decoded(stored):
    return {name: blocks.decode() for name, blocks in stored.items()}


@pytest.mark.parametrize("release", [moshi_cpp_tensors, candle_tensors])
def test_names(store, mount, release):
    stored, weights = release(shapes())
    releases.write_gguf(store / "m.gguf", dict(sorted(stored.items())))
    write_files(store, {"tokenizer.model": b"", "config.json": b'{"dep_q": 12}'})
    folder = mount() / names.folder("m")
    assert set(os.listdir(folder)) == {"model.safetensors", "config.json", "tokenizer.model"}
    assert_same(load_file(folder / "model.safetensors"), releases.fuse(weights))
    assert not json.loads(qfs("ls", "--json", store).stdout)[0].get("note")
    assert_same(load_file(mount("--raw-names") / names.view("m")), decoded(stored))


# Tensors that are added, or removed if they have no shape, and the cause that is given.
DOUBTS = [
    (moshi_cpp_tensors, CPP_LAYER + "self_attn.in_projs.0.weight", None, '"{}" is missing'),
    (moshi_cpp_tensors, CPP_LAYER + "self_attn.in_projs.11.weight", None, '"{}" is missing'),
    (moshi_cpp_tensors, CPP_LAYER + "gating.5.linear_in.weight", None, '"{}" is missing'),
    (moshi_cpp_tensors, CPP_LAYER + "self_attn.in_projs.1.weight", (4, 256), "differ in shape"),
    (moshi_cpp_tensors, CPP_LAYER + "self_attn.in_projs.01.weight", (3, 256), "a step too many"),
    (moshi_cpp_tensors, CPP_LAYER + f"a.in_projs.{10**22}.weight", (3, 256), "is missing"),
    (moshi_cpp_tensors, CPP_LAYER + "self_attn.in_proj_weight", (36, 256), "two tensors would"),
    (moshi_cpp_tensors, "lm.transformer.layers.0.self_attn.in_projs.1.weight", (3, 256), "many"),
    (moshi_cpp_tensors, "lm.out_norm.alpha", (2, 128), "should be a vector"),
    (moshi_cpp_tensors, "mimi.weight", (4,), '"{}" is not one of moshi'),
    (candle_tensors, "depformer.0.emb.weight", None, '"{}" is missing'),
    (candle_tensors, "depformer.11.linear_out.weight", None, '"{}" is missing'),
    (candle_tensors, CANDLE_LAYER.format(3) + "norm1.alpha", (1, 1, 256), "should be equal"),
    (candle_tensors, CANDLE_LAYER.format(3) + "norm1.alpha", (1, 1, 128), "differ in shape"),
    (candle_tensors, "depformer.3.novel.weight", (4,), '"{}" is not one of moshi'),
]


@pytest.mark.parametrize(("release", "name", "shape", "cause"), DOUBTS)
def test_doubt_keeps_the_stored_names(store, tmp_path, release, name, shape, cause):
    stored, _ = release(shapes())
    if shape:
        stored[name] = floats(*shape)
    else:
        del stored[name]
    releases.write_gguf(store / "m.gguf", stored)
    assert cause.format(name) in json.loads(qfs("ls", "--json", store).stdout)[0]["note"]
    qfs("export", store / "m.gguf", "-o", tmp_path / "view")
    assert_same(load_file(tmp_path / "view"), decoded(stored))


@pytest.mark.parametrize(("bits", "group"), [(4, 32), (8, 64), (2, 64), (4, 128)])
def test_mlx_names_and_packing(store, mount, bits, group):
    """The last two have the shapes of the first two, but for the length of a norm."""
    stored, weights = releases.mlx_tensors(shapes(), bits, group)
    save_file(stored, store / "m.safetensors")
    assert_same(load_file(mount() / names.view("m")), releases.fuse(weights))
    assert not json.loads(qfs("ls", "--json", store).stdout)[0].get("note")
    raw = load_file(mount("--raw-names") / names.view("m"))
    assert set(raw) == {name for name in stored if name.endswith(".weight")}


@pytest.mark.parametrize(
    ("name", "cause"),
    [
        ("depformer.slices.3.transformer.layers.0.norm1.weight", "should be equal"),
        ("depformer.slices.3.novel.weight", "is not one of moshi"),
        ("out_norm.bias", "is not one of moshi"),
    ],
)
def test_doubt_keeps_the_names_of_mlx(store, tmp_path, name, cause):
    stored = releases.mlx_tensors(shapes())[0] | {name: torch.rand(256).bfloat16()}
    save_file(stored, store / "m.safetensors")
    note = json.loads(qfs("ls", "--json", store).stdout)[0]["note"]
    assert "it keeps MLX's tensor names, since" in note
    assert cause in note
    qfs("export", store / "m.safetensors", "-o", tmp_path / "view")
    assert set(load_file(tmp_path / "view")) == {n for n in stored if n.endswith(("ht", "bias"))}


def test_mlx_in_bf16_gets_a_view_for_its_names(store, mount):
    stored, weights = releases.mlx_tensors(shapes())
    save_file(stored, store / "m.safetensors")
    qfs("export", "--raw-names", store / "m.safetensors", "-o", store / "plain.safetensors")
    assert_same(load_file(mount() / names.view("plain")), releases.fuse(weights))
