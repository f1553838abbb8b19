"""Runs llama.cpp's converter in this process, which saves importing PyTorch for each model."""

import contextlib
import importlib
import json
import runpy
import sys
from collections.abc import Iterator
from pathlib import Path
from types import ModuleType
from unittest import mock

import pytest

from tests.support.mount import BUILD

SOURCE = BUILD / "converter"
its_modules: dict[str, ModuleType] = {}


def take_gguf_modules() -> dict[str, ModuleType]:
    return {
        name: sys.modules.pop(name) for name in list(sys.modules) if name.split(".")[0] == "gguf"
    }


@contextlib.contextmanager
def its_own_gguf() -> Iterator[ModuleType]:
    """The converter needs the gguf-py that it came with, and other tests the installed one."""
    installed, path = take_gguf_modules(), sys.path[:]
    sys.modules.update(its_modules)
    sys.path[:0] = [str(SOURCE), str(SOURCE / "gguf-py")]
    try:
        yield importlib.import_module("gguf")
    finally:
        its_modules.update(take_gguf_modules())
        sys.modules.update(installed)
        sys.path[:] = path


def convert(source: Path, target: Path, file_type: str = "MOSTLY_BF16", **options: object) -> Path:
    """Of a tokenizer, only the ids in config.json are written."""
    if not SOURCE.exists():
        pytest.skip(f"llama.cpp's converter is not in {SOURCE}; tests/run.sh puts it there")
    [architecture] = json.loads((source / "config.json").read_text())["architectures"]
    with its_own_gguf() as gguf:
        model_class = importlib.import_module("conversion").get_model_class(architecture)
        model = model_class(source, gguf.LlamaFileType[file_type], target, eager=True, **options)
        model.set_vocab = lambda: gguf.SpecialVocab(source).add_to_gguf(model.gguf_writer)
        model.write()
    return target


def convert_adapter(source: Path, base: Path, target: Path, file_type: str = "bf16") -> Path:
    script = SOURCE / "convert_lora_to_gguf.py"
    if not script.exists():
        pytest.skip(f"llama.cpp's converter is not in {SOURCE}; tests/run.sh puts it there")
    words = [script, source, "--base", base, "--outfile", target, "--outtype", file_type]
    with (
        its_own_gguf(),
        mock.patch("sys.argv", list(map(str, words))),
        mock.patch("logging.basicConfig"),
    ):
        runpy.run_path(str(script), run_name="__main__")
    return target
