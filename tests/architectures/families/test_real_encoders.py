"""Published encoders, converted and quantized by llama.cpp, against their originals."""

import shutil

import pytest
import torch
import transformers
from sentence_transformers import SentenceTransformer

from tests.architectures.loading import load_quietly, note
from tests.support import names
from tests.support.real_model import download, quantized_gguf

pytestmark = pytest.mark.slow

TEXTS = [
    "A man is playing the guitar.",
    "Someone strums an instrument!",
    "Café prices in Zürich rose by 4.5% in 2023, and nobody was surprised.",
    "The mitochondria make most of a cell's energy.",
]
# The least cosine between a vector and the original's.
KINDS = [("Q8_0", 0.999), ("Q4_K_M", 0.98)]


@pytest.fixture
def folder_of(store, mount):
    def make(model: str, kind: str):
        shutil.copy(quantized_gguf(kind, model), store / "m.gguf")
        return mount() / names.folder("m")

    return make


@pytest.mark.parametrize(("kind", "least"), KINDS)
def test_minilm_embeds_as_its_original(kind, least, folder_of):
    name = "sentence-transformers/all-MiniLM-L6-v2"
    folder = folder_of(name, kind)
    load_quietly(folder, "AutoModel")
    ours, theirs = (
        SentenceTransformer(str(path), device="cpu").encode(TEXTS, convert_to_tensor=True).float()
        for path in (folder, download(name))
    )
    assert torch.cosine_similarity(ours, theirs).min() > least
    torch.testing.assert_close(ours.norm(dim=1), theirs.norm(dim=1), rtol=0, atol=0.01)


@pytest.mark.parametrize(("kind", "least"), KINDS)
def test_t5_encodes_as_its_original(kind, least, folder_of):
    name = "google-t5/t5-small"
    states = []
    for path in (folder_of(name, kind), download(name)):
        tokenizer = transformers.AutoTokenizer.from_pretrained(path)
        inputs = tokenizer(TEXTS, padding=True, return_tensors="pt")
        hidden = load_quietly(path, "AutoModelForTextEncoding")(**inputs).last_hidden_state
        states.append(hidden[inputs.attention_mask.bool()].detach())
    assert torch.cosine_similarity(*states).mean() > least


@pytest.mark.parametrize("name", ["google-t5/t5-small", "google/flan-t5-small"])
def test_t5_translates_as_its_original(name, folder_of):
    answers = []
    for path in (folder_of(name, "Q8_0"), download(name)):
        tokenizer = transformers.AutoTokenizer.from_pretrained(path)
        model, report = transformers.AutoModelForSeq2SeqLM.from_pretrained(
            path, dtype=torch.float32, output_loading_info=True
        )
        assert not any(report.values()), report
        inputs = tokenizer(
            "translate English to German: The house is wonderful.", return_tensors="pt"
        )
        output = model.generate(**inputs, max_new_tokens=16)
        answers.append(tokenizer.decode(output[0], skip_special_tokens=True))
    assert answers[0] == answers[1]
    assert "Haus" in answers[0]


def test_a_reranker_that_lost_its_pooler_is_refused(folder_of, store):
    folder = folder_of("cross-encoder/ms-marco-MiniLM-L6-v2", "Q8_0")
    assert (folder / "NOT_LOADABLE.txt").exists()
    assert "dropped the pooler" in note(store)
