"""Vision models that a real `ollama create` has made one file of."""

import copy
import dataclasses
import json

import pytest
import torch
import transformers
from safetensors.torch import load_file

from tests.architectures import vision
from tests.architectures.loading import load_quietly
from tests.architectures.vision_cases import CASES
from tests.support import names
from tests.support.tensors import assert_same

# What Ollama does not record, as it runs such a file.
USUAL = {
    "gemma3": {"text_config": {"rms_norm_eps": 1e-6}},
    "mistral-small": {},
    "ministral": {"vision_config": {"hidden_act": "silu"}},
}


@pytest.mark.parametrize("name", USUAL)
def test_a_tower_in_the_same_file_is_joined(name, ollama, mount, tmp_path):
    settings, source = copy.deepcopy(CASES[name].settings), tmp_path / "original"
    for part, changes in USUAL[name].items():
        settings[part] |= changes
    original, processor = vision.save(dataclasses.replace(CASES[name], settings=settings), source)
    if name == "gemma3":
        # It knows the numbers of heads of the published models, and reads others at the top.
        config = json.loads((source / "config.json").read_text())
        (source / "config.json").write_text(json.dumps(config["text_config"] | config))
    ollama.create(f"whole-{name}", source)
    folder = mount(source=ollama.store) / f"whole-{name}" / names.folder("latest")

    weights = {key: t.bfloat16() for key, t in load_file(source / "model.safetensors").items()}
    assert_same(load_file(folder / "model.safetensors"), weights)
    model = load_quietly(folder, "AutoModelForImageTextToText")
    inputs = vision.ask(processor)
    with torch.no_grad():
        logits = model(**inputs).logits, original(**inputs).logits
    torch.testing.assert_close(*logits, rtol=0, atol=5e-4)
    rebuilt = transformers.AutoProcessor.from_pretrained(folder)
    assert type(rebuilt) is type(processor)
    assert rebuilt.image_processor.size == processor.image_processor.size
