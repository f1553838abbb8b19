"""Fixtures for the tests of GGUF's architectures."""

import copy
import functools
from collections.abc import Callable
from pathlib import Path

import pytest
import torch

from tests.architectures import editing, originals
from tests.architectures.converter import convert


@pytest.fixture(autouse=True)
def repeatable() -> None:
    torch.manual_seed(0)
    # Tensors here are small, and PyTorch's idle threads would spin on the daemon's cores.
    torch.set_num_threads(1)


@pytest.fixture
def saved(tmp_path: Path) -> Path:
    return tmp_path / "original"


@pytest.fixture(scope="session")
def converted(tmp_path_factory: pytest.TempPathFactory) -> Callable[[str], editing.File]:
    """converted(case) is what the converter makes of that model, to edit."""

    @functools.cache
    def make(case: str) -> editing.File:
        folder = tmp_path_factory.mktemp(case)
        originals.save(case, folder)
        return editing.read(convert(folder, folder / "m.gguf"))

    return lambda case: copy.deepcopy(make(case))
