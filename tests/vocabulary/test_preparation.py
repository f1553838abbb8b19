"""What is done to a text before it is split, against the libraries that the originals run on."""

import pytest
from sentencepiece import SentencePieceProcessor
from tokenizers import Tokenizer, normalizers, pre_tokenizers

from tests.vocabulary.vocabularies import (
    TEXTS,
    byte_level_fields,
    load,
    sentencepiece_fields,
    train_byte_level,
    train_sentencepiece,
    write,
)

SCHEME = "tokenizer.ggml.metaspace.prepend_scheme"
SAMPLES = [*TEXTS, "a<s>b</s> c", "<s> a", "</s>a", "E\u0301 \u00c9"]


@pytest.mark.parametrize("scheme", ["first", "always", "never"])
def test_metaspace(store, mount, scheme):
    write(store / "m.gguf", sentencepiece_fields(train_sentencepiece(TEXTS)) | {SCHEME: scheme})
    rebuilt = load(mount())
    original = Tokenizer.from_str(rebuilt.backend_tokenizer.to_str())
    original.normalizer = None
    original.pre_tokenizer = pre_tokenizers.Metaspace(prepend_scheme=scheme, split=False)
    for text in SAMPLES:
        assert rebuilt.encode(text) == original.encode(text).ids, text
    assert rebuilt.decode(rebuilt.encode("a b"), skip_special_tokens=True) == "a b"


@pytest.mark.parametrize(
    ("options", "fields", "text"),
    [
        ({}, {}, "_a</s>__a"),
        ({}, {SCHEME: "first", "add_space_prefix": False}, "a</s>_a"),
        ({}, {SCHEME: "first", "add_space_prefix": True}, "_a</s>_a"),
        ({}, {"general.architecture": "gemma3"}, "a</s>_a"),
        ({"control_symbols": ["[INST]", "[/INST]"]}, {}, "_a</s>_a"),
        ({}, {"tokenizer.chat_template": "mistral-v1"}, "_a</s>_a"),
    ],
    ids=["llama", "turned off", "turned on", "ollama's gemma", "mistral", "first mistral"],
)
def test_where_a_space_is_added(store, mount, options, fields, text):
    write(store / "m.gguf", sentencepiece_fields(train_sentencepiece(TEXTS, **options)) | fields)
    assert "".join(load(mount()).tokenize("a</s> a")).replace("\u2581", "_") == text


def test_extra_spaces_are_removed_as_by_sentencepiece(store, mount):
    model = train_sentencepiece(TEXTS, remove_extra_whitespaces=True)
    write(store / "m.gguf", sentencepiece_fields(model) | {"remove_extra_whitespaces": True})
    original, rebuilt = SentencePieceProcessor(model_proto=model), load(mount())
    for text in TEXTS:
        assert rebuilt.encode(text) == original.encode(text, add_bos=True), text


@pytest.mark.parametrize(
    ("pre", "keys", "normalizer"),
    [
        ("gpt-2", {"nfc": True}, normalizers.NFC()),
        ("qwen2", {"nfc": False, "nfkc": False}, normalizers.Sequence([])),
        ("gpt-2", {"lowercase": True}, normalizers.Lowercase()),
        (
            "gpt-2",
            {"lowercase": True, "strip_accents": True},
            normalizers.BertNormalizer(False, False, strip_accents=True, lowercase=True),
        ),
    ],
)
def test_normalizers(store, mount, pre, keys, normalizer):
    fields = {f"tokenizer.ggml.normalizer.{key}": value for key, value in keys.items()}
    write(store / "m.gguf", byte_level_fields(train_byte_level(TEXTS, 300), pre) | fields)
    point = mount()
    rebuilt, text = load(point), "Cafe\u0301 \u00c9T\u00c9"
    assert rebuilt.decode(rebuilt.encode(text)) == normalizer.normalize_str(text)
