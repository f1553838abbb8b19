"""No part of a model is shown as all of it, however the parts are named."""

import json
import os

import pytest
import torch
from safetensors.torch import load, load_file, save

from tests.support import names
from tests.support.models import exported, write_files
from tests.support.mount import qfs

INDEX = "model.safetensors.index.json"
CONFIG = {"model_type": "llama", "num_hidden_layers": 4}


def part(*tensors, value=1):
    return save({name: torch.full((4,), value).half() for name in tensors})


def layers(*numbers):
    return part(*(f"model.layers.{number}.w" for number in numbers))


def as_json(value):
    return json.dumps(value).encode()


@pytest.mark.parametrize(
    ("pattern", "label"),
    [
        ("m-{}-of-12.sft", "m"),
        ("m_{:02}_OF_12.sft", "m"),
        ("m-{:05}-of-000012.sft", "m"),
        ("m.{}of12.sft", "m"),
        ("m-{:05}-of-00012.fp16.sft", "m.fp16"),
        ("m-{:05}-of-00012 (1).sft", "m (1)"),
        ("{:05}-of-00012.sft", "model"),
    ],
)
def test_a_numbered_set_is_one_model_or_none(store, mount, pattern, label):
    files = {pattern.format(number + 1): layers(number) for number in range(12)}
    write_files(store / "whole", files)
    write_files(store / "partial", {name: files[name] for name in list(files)[9:]})
    point = mount()
    assert set(os.listdir(point / "whole")) == {*files, *names.added(label)}
    content = (point / "whole" / names.view(label)).read_bytes()
    assert len(load(content)) == 12
    assert exported(store / "whole" / pattern.format(11)) == exported(store / "whole") == content
    assert [name for name in os.listdir(point / "partial") if "bf16" in name] == [
        names.error(label)
    ]


@pytest.mark.parametrize(
    ("config", "zeroth", "rest", "cause"),
    [
        (CONFIG, layers(0, 1), (layers(2), layers(3)), "layer 0"),
        (None, layers(0, 1), (layers(2), layers(3)), "layer 0"),
        ({"text_config": CONFIG}, layers(2), (layers(0, 1), layers(3)), "3 of the 4 layers"),
        (CONFIG | {"vocab_size": 9}, part("wte.weight"), (layers(0, 1), layers(2, 3)), "embedding"),
    ],
    ids=["first layers", "no config", "a middle layer", "the embedding"],
)
def test_a_set_counted_from_zero_waits_for_that_part(store, mount, config, zeroth, rest, cause):
    files = {f"m-0000{number}-of-00002.sft": each for number, each in enumerate(rest, 1)}
    files |= {"config.json": as_json(config)} if config else {}
    write_files(store / "early", files)
    write_files(store / "late", files | {"m-00000-of-00002.sft": zeroth})
    point = mount()
    assert cause in (point / "early" / names.error("m")).read_text()
    assert (point / "late" / names.folder("m") / "model.safetensors").exists()


@pytest.mark.parametrize(
    ("files", "cause"),
    [
        ({"x.sft": layers(0, 1), "config.json": as_json(CONFIG)}, "2 of the 4 layers"),
        ({"x.sft": part("lm_head.weight"), "config.json": as_json(CONFIG)}, "0 of the 4 layers"),
        (
            {"x.sft": part("b"), INDEX: as_json({"weight_map": {"a": "1.sft", "b": "2.sft"}})},
            "gives to 2.sft",
        ),
        ({"x-002.sft": part("b"), "x-001.sft": part("a")}, "x-001.sft is another"),
    ],
    ids=["layers", "the head alone", "index", "sibling"],
)
def test_a_part_under_any_name_gets_no_loadable_folder(store, mount, files, cause):
    write_files(store, {"config.json": b"{}", "tokenizer.json": b"{}"} | files)
    point, label = mount(), next(iter(files)).removesuffix(".sft")
    assert os.listdir(point / names.folder(label)) == [names.UNLOADABLE]
    assert cause in (point / names.folder(label) / names.UNLOADABLE).read_text()
    assert load_file(point / names.view(label))
    assert cause in qfs("ls", store).stdout.decode()


@pytest.mark.parametrize(
    ("files", "config"),
    [
        ({"step-1.sft": layers(0, 1, 2, 3), "step-2.sft": layers(0, 1, 2, 3)}, CONFIG),
        ({"looped.sft": layers(0, 1)}, CONFIG | {"num_layers_per_stack": 2}),
        ({"thinned.sft": layers(0, 3)}, CONFIG | {"block_configs": []}),
        ({"shared.sft": part("groups.0.w")}, CONFIG),
    ],
)
def test_a_whole_model_keeps_its_folder(store, mount, files, config):
    write_files(store, files | {"config.json": as_json(config)})
    folder = mount() / names.folder(next(iter(files)).removesuffix(".sft"))
    assert sorted(os.listdir(folder)) == ["config.json", "model.safetensors"]


def test_the_index_settles_which_copy_counts(store, mount):
    files = {f"{n}.sft": part("x", "y", "z", f"own{n}", value=n) for n in (1, 2, 3)}
    homes = {"x": "2.sft", "y": "1.sft", "z": "3.sft"}
    write_files(store / "settled", files | {INDEX: as_json({"weight_map": homes})})
    write_files(store / "open", files | {INDEX: as_json({"weight_map": homes | {"z": "4.sft"}})})
    write_files(store / "open", {"4.sft": part("other")})
    point = mount()
    shown = {name: t[0] for name, t in load_file(point / "settled" / names.view("model")).items()}
    assert shown == {"x": 2, "y": 1, "z": 3, "own1": 1, "own2": 2, "own3": 3}
    assert '"z": it is a duplicate' in (point / "open" / names.error("model")).read_text()


@pytest.mark.parametrize(
    "endings", [(".part1of2", ".part2of2"), ("-split-a", "-split-b"), (".001", ".002")]
)
def test_pieces_of_a_file_are_to_be_joined(store, model, mount, endings):
    whole = model.read_bytes()
    pieces = {model.name + endings[0]: whole[:5000], model.name + endings[1]: whole[5000:]}
    write_files(store, pieces)
    write_files(store / "apart", pieces)
    point = mount()
    assert set(os.listdir(point)) == {"apart", model.name, *pieces, *names.added("m")}
    assert "join the pieces" in (point / "apart" / names.error("m")).read_text()


def test_a_folder_stands_for_its_only_model(store):
    stale = as_json({"weight_map": {"a": "model-00001-of-00005.safetensors"}})
    write_files(store, {"one.sft": part("a"), INDEX: stale})
    assert exported(store) == exported(store / "one.sft")
    write_files(store, {"two.sft": part("a")})
    assert b"several models" in qfs("export", store, "-o", "-", check=False).stderr
