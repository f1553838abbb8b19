"""Tokens that are known by their text: those that end generation, and those that stay whole."""

import json
import re

import pytest

from tests.support.real_model import llama_cpp
from tests.vocabulary.vocabularies import (
    CONTROL,
    NORMAL,
    TEXTS,
    USER_DEFINED,
    document,
    load,
    sentencepiece_fields,
    train_sentencepiece,
    write,
)

BASE = sentencepiece_fields(train_sentencepiece(TEXTS))

# What llama.cpp needs of a model before it lists a vocabulary's end tokens.
SIZES = {"llama.block_count": 1, "llama.context_length": 8, "llama.embedding_length": 8}
SIZES |= {"llama.attention.head_count": 1, "llama.attention.layer_norm_rms_epsilon": 1e-5}

MARKERS = {
    "llama 3": ["<|end_of_text|>", "<|eot_id|>", "<|eom_id|>"],
    "qwen": ["<|endoftext|>", "<|im_end|>", "<|fim_prefix|>", "<|fim_pad|>", "<|file_sep|>"],
    "granite": ["<fim_suffix>", "<fim_middle>", "<fim_pad>", "<reponame>"],
    "phi": ["<|end|>"],
    "gpt-oss": ["<|return|>", "<|call|>", "<|end|>", "<|start|>", "<|channel|>", "<|message|>"],
    "solar open": ["<|flush|>", "<|calls|>", "<|end|>"],
    "gemma": ["<eos>", "<end_of_turn>"],
    "gemma 4": ["<turn|>", "<|tool_response>"],
    "kimi": ["[EOS]", "[EOT]", "[PAD]"],
    "others": ["<EOT>", "_<EOT>", "<end_of_utterance>", "<\uff5cend\u2581of\u2581sentence\uff5c>"],
}


def with_tokens(tokens, kind):
    return BASE | {
        "tokens": BASE["tokens"] + tokens,
        "token_type": BASE["token_type"] + [kind] * len(tokens),
        "scores": BASE["scores"] + [-1000.0] * len(tokens),
    }


def ends(point):
    ids = document(point, "generation_config.json")["eos_token_id"]
    return ids if isinstance(ids, list) else [ids]


def tokenize(path, text, *options):
    return llama_cpp("tokenize", "-m", path, "-p", text, "--ids", "--no-escape", *options)


@pytest.mark.usefixtures("_llama_cpp")
@pytest.mark.parametrize("family", MARKERS)
def test_ordinary_pieces_become_markers_as_in_llama_cpp(store, mount, family):
    fields = with_tokens([*MARKERS[family], "<other>"], NORMAL)
    write(store / "m.gguf", fields | SIZES | {"eos_token_id": 1})
    text = "a".join(MARKERS[family]) + "<other>"
    printed = tokenize(store / "m.gguf", text)
    point = mount()
    assert load(point).encode(text) == json.loads(printed.stdout)
    listed = re.findall(r"EOG token\s*= (\d+)", printed.stderr)
    assert sorted(ends(point)) == sorted(map(int, listed))


def test_the_end_of_a_message_ends_no_turn_even_if_a_key_names_it(store, mount):
    first = len(BASE["tokens"])
    fields = with_tokens(["<|end|>", "<|return|>", "<|call|>"], CONTROL)
    write(store / "m.gguf", fields | {"eot_token_id": first})
    assert ends(mount()) == [2, first + 1, first + 2]


def test_gemmas_turns_start_with_one_token(store, mount):
    write(store / "m.gguf", with_tokens(["<start_of_turn>"], NORMAL))
    assert load(mount()).tokenize("<start_of_turn>") == ["<start_of_turn>"]


@pytest.mark.parametrize(
    ("kind", "is_end"), [(CONTROL, True), (USER_DEFINED, False), (NORMAL, False)]
)
def test_a_tag_of_html_ends_nothing(store, mount, kind, is_end):
    fields = {"model": "llama", "tokens": ["a", "<stop>", "</s>"], "eos_token_id": 1}
    write(store / "m.gguf", fields | {"token_type": [NORMAL, CONTROL, kind]})
    assert ends(mount()) == ([1, 2] if is_end else [1])


@pytest.mark.usefixtures("_llama_cpp")
@pytest.mark.parametrize("name", ["Phi-3-mini as Llama", "Other"])
def test_phi3_is_known_by_its_name_too(store, mount, name):
    fields = with_tokens(["<|user|>", "<|endoftext|>"], CONTROL) | {"general.name": name}
    write(store / "m.gguf", fields)
    text = "<|user|>\n a</s>  b<|endoftext|> c<s> d"
    assert load(mount()).encode(text) == json.loads(tokenize(store / "m.gguf", text).stdout)
