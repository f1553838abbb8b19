"""Fixtures for the tests of Ollama's store."""

import pytest

from tests.architectures.conftest import repeatable
from tests.ollama import stock

__all__ = ["repeatable"]


@pytest.fixture(scope="session")
def ollama(tmp_path_factory):
    """The stock server, with a store of its own."""
    if not stock.PROGRAM.exists():
        pytest.skip(f"Ollama is not at {stock.PROGRAM}; tests/run.sh puts it there with micromamba")
    with stock.serving(tmp_path_factory.mktemp("ollama")) as server:
        yield server
