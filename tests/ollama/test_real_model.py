"""A published model through `ollama create`."""

import shutil

import pytest
import torch
import transformers
from huggingface_hub import snapshot_download

from tests.architectures.loading import load_quietly
from tests.support import names
from tests.support.real_model import MODEL
from tests.vocabulary import vocabularies

pytestmark = pytest.mark.slow


def test_it_chats_as_the_original(ollama, mount, tmp_path):
    # Ollama takes no links that lead out of a model's folder.
    source = tmp_path / "original"
    shutil.copytree(snapshot_download(MODEL, allow_patterns=["*.json", "*.safetensors"]), source)
    ollama.create("smol", source, "PARAMETER num_predict 16")
    folder = mount(source=ollama.store) / "smol" / names.folder("latest")
    tokenizer, published = (
        transformers.AutoTokenizer.from_pretrained(folder),
        vocabularies.published(source),
    )
    for text in vocabularies.TEXTS:
        assert tokenizer.encode(text) == published.encode(text)
    chat = [{"role": "user", "content": "What is the capital of France?"}]
    options = {"add_generation_prompt": True, "return_tensors": "pt", "return_dict": True}
    original = transformers.AutoModelForCausalLM.from_pretrained(source, dtype=torch.float32)
    expected = original.generate(
        **published.apply_chat_template(chat, **options), max_new_tokens=16
    )
    answer = load_quietly(folder).generate(**tokenizer.apply_chat_template(chat, **options))
    assert answer.tolist() == expected.tolist()
    assert "Paris" in tokenizer.decode(answer[0])
