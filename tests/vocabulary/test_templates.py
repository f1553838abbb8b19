"""Templates that a file only names, against those that are built into llama.cpp."""

import json
import sys
from pathlib import Path

import pytest

from tests.support.daemon import foreground
from tests.support.real_model import LLAMA_CPP, run
from tests.vocabulary.vocabularies import CONTROL, NORMAL, load, write

KEY = "tokenizer.chat_template"
FIELDS = {
    "model": "llama",
    "tokens": ["a", "<s>", "</s>"],
    "token_type": [NORMAL, CONTROL, CONTROL],
}
NAMES = ["chatml", "llama3", "phi3", "phi4"]
NAMES += [f"mistral-{version}" for version in ("v1", "v3", "v3-tekken", "v7", "v7-tekken")]
TURNS = ["system", "user", "assistant", "user", "user", "assistant", "user"]
CHAT = [{"role": role, "content": f" '{i}' {{{{ é\n"} for i, role in enumerate(TURNS)]


@pytest.mark.usefixtures("_llama_cpp")
def test_a_named_template_gives_the_text_that_llama_cpp_does(store, mount):
    for name in NAMES:
        write(store / f"{name}.gguf", FIELDS | {KEY: name})
    requests = [(name, chat) for name in NAMES for chat in (CHAT, CHAT[1:2], CHAT[1:3])]
    program = Path(__file__).with_name("built_in_templates.py")
    printed = run(sys.executable, program, LLAMA_CPP / "../lib/libllama.so", json.dumps(requests))
    point = mount()
    for (name, chat), expected in zip(requests, json.loads(printed.stdout), strict=True):
        text = load(point, name).apply_chat_template(
            chat, tokenize=False, add_generation_prompt=True
        )
        assert text == "<s>" + expected, name


def test_it_starts_with_no_token_where_the_tokenizer_adds_none(store, mount):
    write(store / "m.gguf", FIELDS | {KEY: "chatml", "add_bos_token": False})
    assert load(mount()).apply_chat_template(CHAT, tokenize=False).startswith("<|im_start|>")


@pytest.mark.parametrize("text", ["mistral-v99", "", "USER: {prompt}"])
def test_other_text_that_is_not_jinja_is_left_out(store, tmp_path, text):
    write(store / "m.gguf", FIELDS | {KEY: text})
    with foreground(store, tmp_path / "mnt", tmp_path / "log"):
        assert load(tmp_path / "mnt").chat_template is None
    assert "is neither Jinja nor a name" in (tmp_path / "log").read_text()
