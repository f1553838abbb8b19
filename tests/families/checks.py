"""Writes the one model of a store, and says what a user sees of it."""

import json
from pathlib import Path

import transformers
from safetensors.torch import load, save_file

from tests.support import names
from tests.support.mount import qfs
from tests.support.tensors import Tensors


def write_weights(store: Path, tensors: Tensors, settings: dict[str, object]) -> None:
    """Replaces the weights of a saved model, and gives its config their quantization."""
    (store / "model.safetensors").unlink()
    save_file(tensors, store / "model.safetensors")
    config = json.loads((store / "config.json").read_text())
    (store / "config.json").write_text(json.dumps(config | {"quantization_config": settings}))


def save_quantized(
    store: Path,
    model: transformers.PreTrainedModel,
    layers: dict[str, Tensors],
    settings: dict[str, object],
) -> None:
    """`layers` has, for each module that is quantized, the tensors that stand for its weight."""
    model.save_pretrained(store)
    stored = load((store / "model.safetensors").read_bytes())
    for name, tensors in layers.items():
        del stored[f"{name}.weight"]
        stored |= tensors
    write_weights(store, stored, settings)


def note(store: Path, *options: str) -> str:
    [row] = json.loads(qfs("ls", "--json", *options, store).stdout)
    assert row["error"] is None, row["error"]
    return row["note"] or ""


def assert_unloadable(store: Path, point: Path, cause: str) -> None:
    assert cause in note(store), note(store)
    assert (point / names.view("model")).exists()
    assert not list((point / names.folder("model")).glob("*.safetensors"))
