"""SmolVLM as it is published, converted and quantized by llama.cpp."""

from pathlib import Path

import pytest
import torch
import transformers
from huggingface_hub import snapshot_download
from PIL import Image, ImageDraw

from tests.architectures import vision
from tests.architectures.loading import load_quietly
from tests.support import names
from tests.support.real_model import LLAMA_CPP, llama_cpp

MODEL = "HuggingFaceTB/SmolVLM-256M-Instruct"


def ask(folder):
    image = Image.new("RGB", (400, 90), "white")
    ImageDraw.Draw(image).ellipse((160, 5, 240, 85), "red")
    content = [
        {"type": "image", "image": image},
        {"type": "text", "text": "What colour is the circle?"},
    ]
    processor = transformers.AutoProcessor.from_pretrained(folder)
    inputs = processor.apply_chat_template(
        [{"role": "user", "content": content}],
        add_generation_prompt=True,
        tokenize=True,
        return_dict=True,
        return_tensors="pt",
    )
    return processor, inputs


@pytest.mark.slow
@pytest.mark.skipif(not LLAMA_CPP.exists(), reason="llama.cpp is not installed")
def test_smolvlm_answers_as_its_original(store, mount, tmp_path):
    patterns = ["*.json", "*.txt", "model.safetensors"]
    source = Path(snapshot_download(MODEL, allow_patterns=patterns))
    plain = vision.convert(source, tmp_path / "plain.gguf")
    llama_cpp("quantize", plain, store / "SmolVLM-256M-Instruct-Q8_0.gguf", "Q8_0")
    vision.convert(source, store / "mmproj-SmolVLM-256M-Instruct-Q8_0.gguf", "MOSTLY_Q8_0")
    folder = mount() / names.folder("SmolVLM-256M-Instruct-Q8_0")

    (processor, ours), (_, theirs) = ask(folder), ask(source)
    torch.testing.assert_close(dict(ours), dict(theirs))
    original = transformers.AutoModelForImageTextToText.from_pretrained(source, dtype=torch.float32)
    models = load_quietly(folder, "AutoModelForImageTextToText"), original
    options = {"max_new_tokens": 12, "output_logits": True, "return_dict_in_generate": True}
    answer, expected = (model.generate(**ours, **options) for model in models)
    assert torch.equal(answer.sequences, expected.sequences)
    text = processor.decode(answer.sequences[0, ours["input_ids"].shape[1] :])
    assert "red" in text.lower()
    assert text.endswith("<end_of_utterance>")
    shown, wanted = (torch.cat(each.logits).log_softmax(-1) for each in (answer, expected))
    assert (wanted.exp() * (wanted - shown)).sum(-1).max() < 0.02
