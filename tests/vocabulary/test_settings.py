"""Special tokens, chat templates and generation_config.json."""

import pytest
from transformers import GenerationConfig

from tests.support import names
from tests.vocabulary.vocabularies import CONTROL, NORMAL, document, load, write

TOKENS = ["a", "b", "<s>", "</s>", "<pad>", "<sep>", "<tool>"]
FIELDS = {
    "model": "gpt2",
    "pre": "gpt-2",
    "tokens": TOKENS,
    "token_type": [NORMAL] * 2 + [CONTROL] * 5,
    "merges": [],
    "bos_token_id": 2,
    "eos_token_id": 3,
    "padding_token_id": 4,
}
CHAT = [{"role": "user", "content": "ab"}]


@pytest.mark.parametrize(
    ("fields", "single", "pair"),
    [
        ({}, [0], [0, 1]),
        ({"pre": "llama-bpe"}, [2, 0], [2, 0, 2, 1]),
        ({"pre": "llama-bpe", "add_bos_token": False}, [0], [0, 1]),
        ({"add_bos_token": True, "add_eos_token": True}, [2, 0, 3], [2, 0, 3, 2, 1, 3]),
        ({"add_bos_token": True, "bos_token_id": 99}, [0], [0, 1]),
        ({"seperator_token_id": 5, "add_sep_token": False}, [0], [0, 1]),
        (
            {"seperator_token_id": 5, "add_sep_token": True}
            | {"add_bos_token": True, "add_eos_token": True},
            [2, 0, 3],
            [2, 0, 3, 5, 1, 3],
        ),
    ],
)
def test_tokens_around_a_text(store, mount, fields, single, pair):
    write(store / "m.gguf", FIELDS | fields)
    tokenizer = load(mount())
    assert tokenizer("a") == {"input_ids": single, "attention_mask": [1] * len(single)}
    assert tokenizer.encode("a", "b") == pair


def test_special_tokens_and_length(store, mount):
    extra = {"seperator_token_id": 5, "mask_token_id": 6, "llama.context_length": 77}
    write(store / "m.gguf", FIELDS | extra)
    tokenizer = load(mount())
    roles = ["bos_token", "eos_token", "pad_token", "sep_token", "mask_token"]
    assert tokenizer.special_tokens_map == dict(zip(roles, TOKENS[2:], strict=True))
    assert tokenizer.model_max_length == 77
    assert tokenizer.chat_template is None


@pytest.mark.parametrize("named", [False, True])
def test_chat_templates(store, mount, named):
    templates = {
        "tokenizer.chat_template": '{{ bos_token }}"\u00e9\n{{ messages[0].content }}',
        "tokenizer.chat_template.tool_use": "<tool>{{ messages[0].role }}" if named else None,
        "tokenizer.chat_template.broken": b"\xff",
    }
    write(store / "m.gguf", FIELDS | templates)
    tokenizer = load(mount())
    assert tokenizer.apply_chat_template(CHAT, tokenize=False) == '<s>"\u00e9\nab'
    assert isinstance(tokenizer.chat_template, dict) == named
    if named:
        assert tokenizer.apply_chat_template(CHAT, tools=[], tokenize=False) == "<tool>user"


@pytest.mark.parametrize(
    ("fields", "ends"),
    [
        ({}, 3),
        ({"eot_token_id": 3, "eom_token_id": 6}, [3, 6]),
        ({"eos_token_ids": [6, 3, 99, -1, 5, 6]}, [3, 6, 5]),
    ],
)
def test_what_ends_generation(store, mount, fields, ends):
    write(store / "m.gguf", FIELDS | fields)
    expected = {"bos_token_id": 2, "eos_token_id": ends, "pad_token_id": 4}
    assert document(mount(), "generation_config.json") == expected


def test_sampling(store, mount):
    settings = {"temp": 0.6, "top_k": 20, "top_p": 0.95, "min_p": float("nan")}
    write(store / "m.gguf", FIELDS | {f"general.sampling.{k}": v for k, v in settings.items()})
    config = GenerationConfig.from_pretrained(mount() / names.folder("m"))
    config.validate(strict=True)
    assert (config.temperature, config.top_k, config.top_p, config.min_p) == (0.6, 20, 0.95, None)
    assert config.do_sample


@pytest.mark.parametrize(
    ("settings", "expected"),
    [
        ({"penalty_repeat": 1.1}, {"repetition_penalty": 1.1}),
        ({"penalty_repeat": 1.1, "penalty_last_n": 0}, {}),
        ({"penalty_repeat": 1.1, "temp": 0.0, "top_k": 5}, {"repetition_penalty": 1.1}),
        ({"top_k": 0}, {"top_k": 0, "do_sample": True}),
        ({"mirostat": 2, "xtc_probability": 0.5, "sequence": "top_k"}, {}),
    ],
)
def test_other_sampling_keys(store, mount, settings, expected):
    write(store / "m.gguf", FIELDS | {f"general.sampling.{k}": v for k, v in settings.items()})
    point = mount()
    GenerationConfig.from_pretrained(point / names.folder("m")).validate(strict=True)
    shown = document(point, "generation_config.json")
    assert {key: value for key, value in shown.items() if "token" not in key} == expected


def test_suppressed_tokens(store, mount):
    write(store / "m.gguf", FIELDS | {"suppress_tokens": [6, 0, 99]})
    assert GenerationConfig.from_pretrained(mount() / names.folder("m")).suppress_tokens == [6, 0]
