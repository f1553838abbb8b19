"""BPE over characters with stored merges, against the tokenizer that the file was made from."""

import pytest
from tokenizers import Tokenizer, models, normalizers, pre_tokenizers, trainers

from tests.vocabulary.vocabularies import BYTE, CONTROL, TEXTS, byte_level_fields, load, write

BYTES = [f"<0x{byte:02X}>" for byte in range(256)]


def train(tokenizer, special):
    trainer = trainers.BpeTrainer(vocab_size=700, special_tokens=special, show_progress=False)
    tokenizer.train_from_iterator(TEXTS[:-1], trainer)


@pytest.mark.parametrize(
    ("model", "pre", "start"),
    [
        ("gemma4", None, [1]),
        ("gpt2", "gemma4", [1]),
        ("gpt2", "granite-embed-multi-311m", [1]),
        ("gpt2", "sarvam-moe", []),
    ],
)
def test_marks_for_spaces(store, mount, model, pre, start):
    original = Tokenizer(models.BPE(unk_token="<unk>", byte_fallback=True))
    original.normalizer = normalizers.Replace(" ", "\u2581")
    train(original, ["<unk>", "<bos>", *BYTES])
    fields = byte_level_fields(original, pre)
    fields["token_type"][: 2 + len(BYTES)] = [CONTROL] * 2 + [BYTE] * len(BYTES)
    write(store / "m.gguf", fields | {"model": model, "bos_token_id": 1, "add_bos_token": False})
    rebuilt = load(mount())
    for text in TEXTS:
        ids = original.encode(text).ids
        assert rebuilt.encode(text) == start + ids, text
        assert rebuilt.decode(ids) == text


def test_words_without_their_spaces(store, mount):
    original = Tokenizer(models.BPE(unk_token="<unk>"))
    original.normalizer, original.pre_tokenizer = (
        normalizers.Lowercase(),
        pre_tokenizers.Whitespace(),
    )
    train(original, ["<unk>"])
    keys = {
        "model": "whitespace",
        "unknown_token_id": 0,
        "tokenizer.ggml.normalizer.lowercase": True,
    }
    write(store / "m.gguf", byte_level_fields(original, "whitespace") | keys)
    rebuilt = load(mount())
    for text in TEXTS:
        assert rebuilt.encode(text) == original.encode(text).ids, text
