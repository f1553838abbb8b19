"""transformers and sentence-transformers load by hub name from a cache under `--replace`."""

import os
import shutil
import subprocess
import sys

import pytest
import torch
from transformers import AutoModelForCausalLM

from tests.clients import hub
from tests.clients.outputs import load, outputs
from tests.support import names
from tests.support.mount import ROOT, TIMEOUT, mounted
from tests.support.tensors import assert_same, without_negative_zero

NAMES = [
    "org/tiny-GPTQ",
    "org/sharded-AWQ",
    "org/tiny-GGUF",
    "org/one-of-GGUF",
    "org/embedding-NF4",
]


@pytest.fixture(scope="module")
def point(models, tmp_path_factory):
    with mounted(models.cache, tmp_path_factory.mktemp("mnt"), ["--replace"]) as point:
        yield point


@pytest.fixture(scope="module")
def results(point, tmp_path_factory):
    file = tmp_path_factory.mktemp("results") / "outputs.pt"
    command = [sys.executable, "-m", "tests.clients.outputs", file, *NAMES]
    subprocess.run(
        command, env=os.environ | hub.offline(point), cwd=ROOT, timeout=TIMEOUT, check=True
    )
    return torch.load(file)


def assert_outputs(actual, plain):
    assert isinstance(actual, dict), actual
    expected = outputs(str(plain))
    assert all(tensor.isfinite().all() for tensor in expected.values())
    assert_same(without_negative_zero(actual), without_negative_zero(expected))


def test_the_cache_says_that_what_the_mount_adds_is_not_on_the_hub(models):
    repository = models.cache / "models--org--tiny-GGUF"
    for name in ("config.json", "tokenizer.json", "model.safetensors"):
        assert (repository / ".no_exist" / hub.COMMIT / name).exists()
    assert "tiny-Q8_0.gguf" in (repository / "trees" / f"{hub.COMMIT}.json").read_text()
    assert (repository / "snapshots" / hub.COMMIT / "tiny-Q8_0.gguf").is_symlink()


@pytest.mark.parametrize("name", NAMES)
def test_a_name_gives_the_outputs_of_the_decoded_weights(models, results, name):
    assert_outputs(results[name][0], models.plain / name)


@pytest.mark.parametrize("name", NAMES)
def test_huggingface_hub_finds_the_snapshot_complete(point, results, name):
    assert results[name][1] == str(hub.snapshot(point, name))


def test_shards_stay_shards(models, point):
    published = list((models.published / "org/sharded-AWQ").glob("*.safetensors"))
    shown = list(hub.snapshot(point, "org/sharded-AWQ").glob("*.safetensors"))
    assert len(published) > 1
    assert len(shown) > 1


@pytest.mark.parametrize(
    ("subfolder", "plain"), [(names.folder("tiny-Q5_1"), "Q5_1"), ("TQ2_0", "TQ2_0")]
)
def test_other_quantizations_load_as_subfolders(models, store, tmp_path, mount, subfolder, plain):
    repository = shutil.copytree(models.published / "org/tiny-GGUF", tmp_path / "org/m")
    (repository / "TQ2_0").mkdir()
    shutil.move(repository / "tiny-TQ2_0.gguf", repository / "TQ2_0")
    with hub.serving(tmp_path) as endpoint:
        hub.download(endpoint, "org/m", store)
    where = {"subfolder": subfolder, "cache_dir": mount("--replace"), "local_files_only": True}
    actual = load(AutoModelForCausalLM, "org/m", **where)
    assert_same(actual.state_dict(), load(AutoModelForCausalLM, models.plain / plain).state_dict())
