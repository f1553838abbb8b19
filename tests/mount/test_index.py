"""Shards and their index are one model, whatever the shards are called."""

import json
import os

import pytest
import torch
from safetensors.torch import load, load_file, save

from tests.support import names
from tests.support.models import exported, tiny, write_files

INDEX = "model.safetensors.index.json"
NAMINGS = {
    "usual": ["model-00001-of-00002.safetensors", "model-00002-of-00002.safetensors"],
    "from zero": [f"model-0000{i}-of-00002.safetensors" for i in range(3)],
    "six digits": ["model-00001-of-000002.safetensors", "model-00002-of-000002.safetensors"],
    "two extensions": [f"model.safetensors-0000{i}-of-00002.safetensors" for i in (1, 2)],
    "free": ["layers-0.safetensors", "outside.safetensors"],
}


def sharded(files):
    shards = {file: save({f"t{i}": torch.full((4,), i).half()}) for i, file in enumerate(files)}
    index = {"metadata": {}, "weight_map": {f"t{i}": file for i, file in enumerate(files)}}
    return shards | {INDEX: json.dumps(index).encode()}


@pytest.mark.parametrize("naming", NAMINGS)
def test_one_model_has_every_shard(store, mount, naming):
    files = NAMINGS[naming]
    write_files(store, sharded(files))
    point = mount()
    assert set(os.listdir(point)) == {*files, INDEX, *names.added("model")}
    assert os.listdir(point / names.folder("model")) == ["model.safetensors"]
    content = (point / names.view("model")).read_bytes()
    assert {name: t[0] for name, t in load(content).items()} == {
        f"t{i}": i for i in range(len(files))
    }
    assert exported(store / files[-1]) == exported(store / INDEX) == content


@pytest.mark.parametrize("naming", NAMINGS)
def test_a_missing_shard_is_named(store, mount, naming):
    write_files(store, sharded(NAMINGS[naming]))
    (store / NAMINGS[naming][0]).unlink()
    point = mount()
    assert [name for name in os.listdir(point) if "bf16" in name] == [names.error("model")]
    assert (point / names.error("model")).read_text().startswith(NAMINGS[naming][0] + ": part 1 of")


def test_shards_counted_from_zero_need_no_index(store, mount):
    write_files(store, sharded(NAMINGS["from zero"]))
    (store / INDEX).unlink()
    assert len(load_file(mount() / names.view("model"))) == 3


@pytest.mark.parametrize("own", ["model.safetensors", "model-00001-of-00001.safetensors"])
def test_an_index_left_from_the_original_is_ignored(store, mount, own):
    write_files(store, {INDEX: sharded(NAMINGS["usual"])[INDEX], own: tiny()})
    assert set(os.listdir(mount())) == {INDEX, own, *names.added("model")}


@pytest.mark.parametrize(
    ("text", "cause"), [(b"{", "malformed"), (b'{"weight_map": {"t": "../x.sft"}}', "same folder")]
)
def test_a_broken_index_is_the_error_of_its_model(store, mount, text, cause):
    write_files(store, sharded(NAMINGS["usual"]) | {INDEX: text})
    problem = (mount() / names.error("model")).read_text()
    assert problem.startswith(INDEX)
    assert cause in problem


def test_a_scale_may_sit_in_another_shard(store, mount):
    first = {"w": torch.tensor([0x9A], dtype=torch.uint8), "w.__shape__": torch.tensor([2])}
    second = {"w.__scales__": torch.tensor([3.0]).half(), "w.__numel__": torch.tensor([2])}
    index = {"weight_map": dict.fromkeys(first, "a.sft") | dict.fromkeys(second, "b.sft")}
    write_files(
        store, {"a.sft": save(first), "b.sft": save(second), INDEX: json.dumps(index).encode()}
    )
    assert load_file(mount() / names.view("model"))["w"].tolist() == [6, 3]
