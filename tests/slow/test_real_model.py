"""A published model, quantized by bitsandbytes and loaded from the mount."""

import pytest
from bitsandbytes import functional
from huggingface_hub import hf_hub_download
from safetensors.torch import load_file, save_file

from tests.support import names, oracle_bnb
from tests.support.mount import status
from tests.support.tensors import assert_same

pytestmark = [pytest.mark.slow, pytest.mark.timeout(1200)]

MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"


@pytest.mark.parametrize("nested", [False, True], ids=["plain", "nested"])
def test_nf4_equals_bitsandbytes(store, mount, nested):
    stored, expected = {}, {}
    for name, weight in load_file(hf_hub_download(MODEL, "model.safetensors")).items():
        if name.endswith("_proj.weight"):
            packed, state = functional.quantize_4bit(
                weight, quant_type="nf4", compress_statistics=nested
            )
            stored |= oracle_bnb.stored(name, packed, state)
            expected[name] = functional.dequantize_4bit(packed, state)
        else:
            stored[name] = expected[name] = weight
    save_file(stored, store / "model.safetensors")

    point = mount("--device", "cpu")
    assert_same(load_file(point / names.view("model")), expected)
    counters = status(point)
    assert counters["cpu"] != "scalar"
    assert (
        counters["decoded_bytes"]
        >= sum(tensor.nbytes for name, tensor in expected.items() if f"{name}.absmax" in stored)
        > 0
    )
