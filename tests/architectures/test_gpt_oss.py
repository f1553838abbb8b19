"""gpt-oss as it is published, with MXFP4 experts, and as llama.cpp's converter repacks that."""

import json

import pytest
import torch
from safetensors.torch import load_file, save_file
from transformers.integrations.mxfp4 import convert_moe_packed_tensors

from tests.architectures import originals
from tests.architectures.converter import convert
from tests.architectures.loading import load_quietly
from tests.support import names
from tests.support.tensors import assert_same, without_negative_zero


def publish(folder, **changes):
    """Returns the model that transformers' dequantizer makes of the files."""
    model = originals.save("gpt-oss", folder, **changes)
    stored = {name: t.bfloat16() for name, t in load_file(folder / "model.safetensors").items()}
    for name in [name for name in stored if name.endswith("_proj")]:
        experts, columns, rows = stored.pop(name).shape
        scales = torch.randint(121, 125, (experts, rows, columns // 32), dtype=torch.uint8)
        blocks = torch.randint(256, (*scales.shape, 16), dtype=torch.uint8)
        stored |= {f"{name}_blocks": blocks, f"{name}_scales": scales}
        model.get_parameter(name).data.copy_(convert_moe_packed_tensors(blocks, scales))
    save_file(stored, folder / "model.safetensors", {"format": "pt"})
    config = json.loads((folder / "config.json").read_text())
    config["quantization_config"] = {"quant_method": "mxfp4"}
    (folder / "config.json").write_text(json.dumps(config))
    return model


@pytest.mark.parametrize("container", ["safetensors", "gguf"])
def test_mxfp4_experts(container, tmp_path, store, mount):
    original = publish(store if container == "safetensors" else tmp_path / "original")
    if container == "gguf":
        convert(tmp_path / "original", store / "model.gguf")
    folder = mount() / names.folder("model")
    weights = {name: t.bfloat16() for name, t in original.state_dict().items()}
    view = load_file(folder / "model.safetensors")
    assert_same(without_negative_zero(view), without_negative_zero(weights))
    ids = torch.randint(originals.VOCABULARY, (2, 48))
    with torch.no_grad():
        logits = load_quietly(folder)(ids).logits
        torch.testing.assert_close(logits, original(ids).logits, rtol=0, atol=2e-4)
