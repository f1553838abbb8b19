"""X-bf16/ of a safetensors checkpoint: weights, a config for bf16, and the side files."""

import json
import os
import shutil
from pathlib import Path

import pytest
import torch
from safetensors import safe_open

from tests.support import names, synthetic
from tests.support.daemon import machine_bytes, wait_until
from tests.support.models import tiny, write_files
from tests.support.mount import qfs, status


def config_of(store, mount, config, file="m.sft"):
    write_files(store, {file: tiny(), "config.json": json.dumps(config).encode()})
    return json.loads((mount() / names.folder(Path(file).stem) / "config.json").read_text())


def test_the_weights_are_the_view_itself(model, mount):
    point = mount()
    view, weights = point / names.view("m"), point / names.folder("m") / "model.safetensors"
    assert os.listdir(weights.parent) == [weights.name]
    assert view.samefile(weights)
    content = view.read_bytes()
    served = status(point)["served_bytes"]
    assert weights.read_bytes() == content
    assert status(point)["served_bytes"] == served


def test_side_files_come_along_and_other_weights_do_not(store, mount):
    kept = ["tokenizer.json", "tokenizer.model", "merges.txt", "modeling_x.py", "chat.jinja"]
    dropped = ["pytorch_model.bin", "pytorch_model.bin.index.json", "x.PTH", "quantize_config.json"]
    dropped += ["vocab.json.incomplete", ".gitattributes", "original/params.json"]
    write_files(store, {name: name.encode() for name in kept} | dict.fromkeys(dropped, b"{}"))
    write_files(store, {"m.safetensors": tiny(), "consolidated.safetensors": tiny(2)})
    folder = mount() / names.folder("m")
    assert set(os.listdir(folder)) == {"model.safetensors", *kept}
    assert all((folder / name).read_text() == name for name in kept)
    assert not any((folder / name).exists() for name in dropped)


def test_the_config_loses_every_trace_of_quantization(store, mount):
    settings = {"quant_method": "bitsandbytes"}
    inner = {"torch_dtype": "float16", "quantization_config": settings, "theta": 10000.0}
    config = {
        "text_config": inner,
        "quantization_config": settings,
        "name": "\u00e9\n",
        "n": 10**18,
    }
    config |= {"_pre_quantization_dtype": "float16", "dtype": "float32"}
    shown = config_of(store, mount, config)
    assert shown == {
        "text_config": {"torch_dtype": "bfloat16", "theta": 10000.0},
        "name": "\u00e9\n",
        "n": 10**18,
        "dtype": "bfloat16",
        "torch_dtype": "bfloat16",
    }
    assert isinstance(shown["text_config"]["theta"], float)


def test_the_config_of_moshi_gains_no_key(store, mount):
    config = {"dep_q": 8, "quantize": True, "moshi_name": "m.sft"}
    assert config_of(store, mount, config) == {"dep_q": 8, "moshi_name": "model.safetensors"}


@pytest.mark.parametrize("file", ["diffusion_pytorch_model.fp16.safetensors", "unet.sft"])
def test_a_component_of_diffusers_gets_its_base_name(store, mount, file):
    config = {"_class_name": "UNet2DModel", "_diffusers_version": "0.30.0"}
    assert config_of(store, mount, config, file) == config
    assert (
        mount() / names.folder(Path(file).stem) / "diffusion_pytorch_model.safetensors"
    ).exists()


def test_the_folder_follows_the_store_and_outlasts_its_model(store, mount):
    write_files(store, {"m.sft": tiny(1), "config.json": b'{"a": 1}'})
    folder = mount() / names.folder("m")
    inode = folder.stat().st_ino
    with (folder / "config.json").open() as old:
        write_files(store, {"new": tiny(2), "new.json": b'{"a": 22}', "vocab.txt": b"x"})
        (store / "new").rename(store / "m.sft")
        (store / "new.json").rename(store / "config.json")
        wait_until(lambda: json.loads((folder / "config.json").read_text())["a"] == 22)
        assert json.load(old)["a"] == 1
    with safe_open(folder / "model.safetensors", "pt") as file:
        assert file.get_tensor("w")[0] == 2
    assert (folder / "vocab.txt").exists()
    assert folder.stat().st_ino == inode
    (store / "m.sft").unlink()
    wait_until(lambda: not folder.exists())


def test_a_real_folder_keeps_its_name(store, mount):
    write_files(store, {"m.sft": tiny(), "m-bf16/mine": b""})
    assert os.listdir(mount() / "m-bf16") == ["mine"]
    [row] = json.loads(qfs("ls", "--json", store).stdout)
    assert row["folder"] is None
    assert "m-bf16 is hidden" in row["note"]


def test_a_view_too_large_to_map_is_sharded(store, mount):
    memory = machine_bytes("MemTotal") + machine_bytes("SwapTotal")
    shapes = {f"layers.{i}.weight": (16384, 32768) for i in range(memory // 2**30 + 1)}
    synthetic.write_safetensors(store / "m.safetensors", "int4", shapes, hollow=True)
    folder = mount() / names.folder("m")
    index = json.loads((folder / "model.safetensors.index.json").read_text())
    assert index["metadata"] == {"total_size": len(shapes) << 30}
    assert index["weight_map"].keys() == shapes.keys()
    assert {path.name for path in folder.glob("*.safetensors")} == set(index["weight_map"].values())
    for name in (min(shapes), max(shapes)):
        with safe_open(folder / index["weight_map"][name], "pt") as shard:
            assert torch.equal(shard.get_slice(name)[-1], torch.zeros(32768, dtype=torch.bfloat16))


@pytest.mark.parametrize("whole", [True, False], ids=["whole", "snapshot"])
def test_the_hugging_face_cache_mounts_as_it_is(store, mount, whole):
    repository = store / "models--org--name"
    blobs = {"model.safetensors": tiny(), "config.json": b"{}", "tokenizer.json": b"[]"}
    snapshot = repository / "snapshots" / "abc"
    snapshot.mkdir(parents=True)
    for number, (name, content) in enumerate(blobs.items()):
        write_files(repository, {f"blobs/{number}": content})
        (snapshot / name).symlink_to(f"../../blobs/{number}")
    write_files(repository, {"blobs/9.incomplete": tiny()[:20], "refs/main": b"abc"})
    write_files(
        repository / ".no_exist" / "abc",
        {"adapter_model.safetensors": b"", "model.safetensors.index.json": b""},
    )
    (snapshot / "other.gguf").symlink_to("../../blobs/9")

    point = mount(source=store if whole else snapshot)
    folder = (point / snapshot.relative_to(store) if whole else point) / names.folder("model")
    assert set(os.listdir(folder)) == set(blobs)
    assert (folder / "tokenizer.json").read_bytes() == b"[]"
    assert not list(point.rglob("*.error"))
    assert len(json.loads(qfs("ls", "--json", store).stdout)) == 1
    shutil.copytree(folder, store.parent / "copy")
