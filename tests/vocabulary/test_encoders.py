"""WordPiece, Unigram and the encoders' BPE, from published tokenizers through the converter."""

import functools
import importlib
import json
from pathlib import Path

import pytest
from huggingface_hub import snapshot_download
from sentencepiece import SentencePieceProcessor, sentencepiece_model_pb2
from transformers import AutoTokenizer

from tests.architectures.converter import its_own_gguf
from tests.support import names
from tests.vocabulary.vocabularies import (
    CONTROL,
    NORMAL,
    TEXTS,
    UNUSED,
    USER_DEFINED,
    document,
    load,
    sentencepiece_fields,
    shipped,
    train_sentencepiece,
    write,
)

SAMPLES = [*TEXTS, "\ufb01ve \uff21\u2460 \u00c9T\u00c9 e\u0301\0\u200b\u00ad ## a##b", "x" * 101]
FILES = ["config.json", "tokenizer*", "vocab.*", "merges.txt", "*.model", "special_tokens_map.json"]


@functools.cache
def source_of(model):
    return Path(snapshot_download(model, allow_patterns=FILES))


def convert_vocabulary(model, architecture, target):
    shipped("conversion")
    with its_own_gguf() as gguf:
        model_class = importlib.import_module("conversion").get_model_class(architecture)

        class WithoutWeights(model_class):
            model_arch = model_class.model_arch

            def index_tensors(self, *_, **__):
                return {}

            def get_vocab_base_pre(self, tokenizer):
                """The converter knows few BERTs, though WordPiece has no use for the name."""
                return (
                    "bert-bge"
                    if architecture == "BertModel"
                    else super().get_vocab_base_pre(tokenizer)
                )

        WithoutWeights(source_of(model), gguf.LlamaFileType.MOSTLY_F16, target).write_vocab()


@pytest.mark.parametrize(
    ("model", "architecture"),
    [
        ("sentence-transformers/all-MiniLM-L6-v2", "BertModel"),
        ("google-bert/bert-base-cased", "BertModel"),
        ("google-t5/t5-small", "T5ForConditionalGeneration"),
        pytest.param("FacebookAI/xlm-roberta-base", "XLMRobertaModel", marks=pytest.mark.slow),
        pytest.param("FacebookAI/roberta-base", "RobertaModel", marks=pytest.mark.slow),
        pytest.param("answerdotai/ModernBERT-base", "ModernBertModel", marks=pytest.mark.slow),
    ],
)
def test_a_published_tokenizer_comes_back(store, mount, model, architecture):
    convert_vocabulary(model, architecture, store / "m.gguf")
    original, rebuilt = AutoTokenizer.from_pretrained(source_of(model)), load(mount())
    assert rebuilt.get_vocab() == original.get_vocab()
    roles = ["cls_token", "sep_token", "pad_token", "mask_token"]
    assert [getattr(rebuilt, role) for role in roles] == [getattr(original, role) for role in roles]
    marked = f"a {original.mask_token or '<extra_id_0> b<extra_id_99>'} c{original.pad_token}d"
    for text in [*SAMPLES, marked]:
        assert rebuilt(text) == original(text), text
        assert rebuilt(text, "And another.") == original(text, "And another."), text
        ids = original.encode(text)
        for skip in (False, True):
            options = {"skip_special_tokens": skip, "clean_up_tokenization_spaces": False}
            assert rebuilt.decode(ids, **options) == original.decode(ids, **options), text
    assert rebuilt(SAMPLES, padding=True) == original(SAMPLES, padding=True)

    own = (source_of(model) / "tokenizer.json").read_bytes()
    (store / "tokenizer.json").write_bytes(own)
    assert (mount() / names.folder("m") / "tokenizer.json").read_bytes() == own


WORDS = [
    "[PAD]",
    "[UNK]",
    "[CLS]",
    "[SEP]",
    "[unused0]",
    "\u2581a",
    "\u2581\u00e1",
    "b",
    "",
    "\u2581",
]
WORDPIECE = {"model": "bert", "tokens": WORDS, "token_type": [CONTROL] * 4 + [NORMAL] * 6}
LOWERCASE = "tokenizer.ggml.normalizer.lowercase"


@pytest.mark.parametrize(
    ("fields", "tokens"),
    [
        ({}, "a ##b a"),
        ({"tokens": [*WORDS[:-1], "\u2581A"]}, "A ##b \u00e1"),
        ({LOWERCASE: False}, "[UNK] \u00e1"),
        ({LOWERCASE: True, "tokenizer.ggml.normalizer.strip_accents": False}, "a ##b \u00e1"),
        ({"bos_token_id": 0, "eos_token_id": 2, "add_bos_token": False}, "a ##b a"),
        ({"token_type": None}, "a ##b a"),
    ],
    ids=["uncased", "cased", "recorded case", "accents", "ids of a config", "no types"],
)
def test_what_a_wordpiece_file_leaves_unsaid(store, mount, fields, tokens):
    write(store / "m.gguf", WORDPIECE | fields)
    tokenizer = load(mount())
    assert (
        tokenizer.tokenize("Ab \u00e1", add_special_tokens=True) == f"[CLS] {tokens} [SEP]".split()
    )
    assert tokenizer.convert_ids_to_tokens([4, 8]) == ["[unused0]", "##"]


def test_a_model_with_one_token_type_is_given_none(store, mount):
    write(store / "m.gguf", WORDPIECE | {"token_type_count": 1})
    assert load(mount())("a", "a") == {"input_ids": [2, 5, 3, 5, 3], "attention_mask": [1] * 5}


def test_a_word_that_was_added_is_found_in_any_case(store, mount):
    added = {
        "tokens": [*WORDS, "\u2581covid"],
        "token_type": [*WORDPIECE["token_type"], USER_DEFINED],
    }
    write(store / "m.gguf", WORDPIECE | added)
    assert load(mount()).tokenize("COVID a") == ["covid", "a"]


def unigram_fields(model):
    rules = sentencepiece_model_pb2.ModelProto.FromString(model).normalizer_spec
    return sentencepiece_fields(model) | {
        "general.architecture": "t5",
        "model": "t5",
        "add_space_prefix": rules.add_dummy_prefix,
        "remove_extra_whitespaces": rules.remove_extra_whitespaces,
        "precompiled_charsmap": list(rules.precompiled_charsmap),
    }


@pytest.mark.parametrize(
    "options",
    [
        {"remove_extra_whitespaces": True},
        {"byte_fallback": False},
        {
            "normalization_rule_name": "nmt_nfkc",
            "add_dummy_prefix": False,
            "remove_extra_whitespaces": True,
        },
        {"normalization_rule_name": "nmt_nfkc_cf", "remove_extra_whitespaces": True},
    ],
    ids=["umt5", "unknowns", "no prefix", "folded"],
)
def test_unigram_agrees_with_sentencepiece(store, mount, options):
    model = train_sentencepiece(TEXTS[:-2] * 3, model_type="unigram", **options)
    write(store / "m.gguf", unigram_fields(model))
    original, rebuilt = SentencePieceProcessor(model_proto=model), load(mount())
    for text in TEXTS:
        assert rebuilt.encode(text) == original.encode(text, add_eos=True), text


def test_t5_has_the_start_of_its_decoder_and_takes_a_tokenizer_without_sentinels(store, mount):
    fields = unigram_fields(train_sentencepiece(TEXTS, model_type="unigram"))
    write(store / "m.gguf", fields | {"t5.decoder_start_token_id": 1})
    point = mount()
    assert document(point, "generation_config.json")["decoder_start_token_id"] == 1
    own = json.dumps(document(point, "tokenizer.json"))

    fields["tokens"] += [f"[PAD{i}]" for i in range(128)]
    fields["token_type"] += [UNUSED] * 128
    fields["scores"] += [-10000.0] * 128
    write(store / "m.gguf", fields)
    (store / "tokenizer.json").write_text(own)
    assert (mount() / names.folder("m") / "tokenizer.json").read_text() == own
