"""Real vocabularies, kept outside the project: vocab/ in the folder that QFS_SAMPLES names."""

import os
from pathlib import Path

import pytest

from tests.vocabulary.vocabularies import load

SAMPLES = os.environ.get("QFS_SAMPLES")


@pytest.mark.skipif(not SAMPLES, reason="QFS_SAMPLES does not name a folder of samples")
@pytest.mark.parametrize("label", ["gpt-2", "llama-spm"])
def test_samples_give_their_expected_ids(mount, label):
    folder = Path(SAMPLES, "vocab")
    texts = (folder / f"{label}.gguf.inp").read_bytes().decode().split("\n__ggml_vocab_test__\n")
    lines = (folder / f"{label}.gguf.out").read_text().splitlines()
    tokenizer = load(mount(source=folder), label)
    assert lines
    for text, line in zip(texts[:-1], lines, strict=True):
        assert tokenizer.encode(text, add_special_tokens=False) == list(map(int, line.split()))
