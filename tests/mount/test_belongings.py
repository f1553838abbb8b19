"""What goes with a model stays with it: in its folder, and through `qfs quantize`."""

import json
import os

import pytest
import torch
from safetensors import safe_open
from safetensors.torch import save

from tests.support import names
from tests.support.crashes import can_resend, kill_worker
from tests.support.daemon import wait_until
from tests.support.models import tiny, write_files
from tests.support.mount import qfs

METADATA = {"config": '{"layers": 2}', "modelspec.title": "\u00e9"}
WEIGHTS = save({"dense.weight": torch.rand(64, 256).half()}, METADATA)
CONFIG = b'{"model_type": "bert"}'
KEPT = {
    "modules.json": b"[]",
    "tokenizer.model": b"\xff\x00 not text",
    "tokenizer.json": b'{"quantization": 7}'.ljust(5 << 20),
    "sparse_linear.pt": b"head",
    "empty.txt": b"",
    "1_Pooling/config.json": b'{"pooling_mode_lasttoken": true}',
    "2_Dense/model.safetensors": tiny(3, torch.float32),
    "2_Dense/deep/er/config.json": b'{"quantization_config": {"quant_method": "fp8"}}',
}
DROPPED = dict.fromkeys(
    ["onnx/model.onnx", ".cache/x", "checkpoint-5/x", "1_Pooling/.x", "pytorch_model.bin"], b"x"
)


def files_below(folder):
    paths = [path for path in folder.rglob("*") if path.is_file()]
    return {str(path.relative_to(folder)): path.read_bytes() for path in paths}


def check_folder(folder):
    shown = files_below(folder)
    assert json.loads(shown.pop("config.json"))["model_type"] == "bert"
    assert json.loads(shown.pop("params.json")) == {"dim": 4}
    assert shown.pop("model.safetensors")
    assert shown == KEPT
    with safe_open(folder / "model.safetensors", "pt") as file:
        assert file.metadata() == METADATA | {"format": "pt"}


@pytest.fixture
def source(store):
    params = b'{"dim": 4, "quantization": {"qformat_weight": "fp8_e4m3"}}'
    own = {"model.safetensors": WEIGHTS, "config.json": CONFIG, "params.json": params}
    write_files(store / "source", own | KEPT | DROPPED)
    return store / "source"


def test_the_folder_has_the_models_subfolders_and_metadata(source, mount):
    check_folder(mount(source=source) / names.folder("model"))


@pytest.mark.parametrize("kind", ["nf4", "int4", "q8_0"])
def test_quantizing_keeps_them_too(source, store, mount, kind):
    qfs("quantize", source, "--type", kind, "-o", source / "earlier")
    qfs("quantize", source, "--type", kind, "-o", store / "made")
    check_folder(mount() / "made" / names.folder("model"))


def test_a_subfolder_follows_the_store_and_outlives_the_worker(source, mount):
    point = mount(source=source)
    inner = point / names.folder("model") / "2_Dense" / "deep"
    held = os.open(inner, os.O_RDONLY)
    with (point / names.folder("model") / "params.json").open("rb", buffering=0) as params:
        assert os.listdir(point / "2_Dense" / "deep") == os.listdir(held) == ["er"]
        write_files(source, {"2_Dense/deep/new": b"new"})
        if can_resend():
            kill_worker(point)
        wait_until(lambda: sorted(os.listdir(held)) == ["er", "new"])
        assert json.load(params) == {"dim": 4}
    os.close(held)


def test_an_adapter_keeps_its_name_and_stays_with_its_base(store, mount):
    adapter = {"adapter_model.safetensors": tiny(), "adapter_config.json": b"{}"}
    write_files(store, adapter | {"model.safetensors": WEIGHTS, "config.json": CONFIG})
    for kind in ("int4", "f16"):
        qfs("quantize", store / "adapter_model.safetensors", "--type", kind, "-o", store / ".made")
    point = mount()
    for label in ("adapter_model.safetensors", "adapter_model.gguf"):
        assert set(os.listdir(point / ".made" / names.folder(label))) == set(adapter)
    assert set(os.listdir(point / names.folder("adapter_model"))) == set(adapter)
    base = {*adapter, "config.json", "model.safetensors"}
    assert set(os.listdir(point / names.folder("model"))) == base


def test_mistrals_own_format_is_not_passed_off_as_that_of_transformers(store, mount):
    write_files(store, {"consolidated.safetensors": tiny(), "config.json": CONFIG})
    shown = os.listdir(mount() / names.folder("consolidated"))
    assert sorted(shown) == ["config.json", "consolidated.safetensors"]


def test_quantizing_a_lone_file_takes_no_stranger_along(store):
    write_files(store, {"m.sft": WEIGHTS, "diary.txt": b"x", "a/b": b"x", "vocab.txt": b"x"})
    qfs("quantize", store / "m.sft", "--type", "int4", "-o", store / "made")
    assert sorted(os.listdir(store / "made")) == ["model.safetensors", "vocab.txt"]
