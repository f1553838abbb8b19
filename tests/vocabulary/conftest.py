import pytest

from tests.support.real_model import LLAMA_CPP


@pytest.fixture(scope="session")
def _llama_cpp():
    if not LLAMA_CPP.is_dir():
        pytest.skip(f"llama.cpp is not in {LLAMA_CPP}; tests/run.sh installs it")
