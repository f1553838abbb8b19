import json

import pytest
from safetensors.torch import save_file

from tests.mount.conftest import repeatable
from tests.support.mount import qfs
from tests.support.real_model import LLAMA_CPP

__all__ = ["repeatable"]


@pytest.fixture
def ggml():
    if not LLAMA_CPP.is_dir():
        pytest.skip(f"llama.cpp is not in {LLAMA_CPP}; tests/run.sh installs it with micromamba")


@pytest.fixture
def quantize(tmp_path, store):
    """quantize(tensors or a path, type, *options) writes and gives the model "m"."""

    def run(source, kind, *options, env=None):
        if isinstance(source, dict):
            save_file(source, tmp_path / "source.safetensors")
            source = tmp_path / "source.safetensors"
        output = store / ("m.safetensors" if kind in ("int4", "turbo2bit", "nf4") else "m.gguf")
        command = ["quantize", source, "--type", kind, "-o", output, "--force", "--json", *options]
        run.report = json.loads(qfs(*command, env=env).stdout)
        return output

    return run
