"""Byte-level BPE, against published tokenizers and llama.cpp's own."""

import json
import re
import unicodedata

import pytest

from tests.support.mount import ROOT
from tests.support.real_model import MODEL, llama_cpp
from tests.vocabulary.vocabularies import (
    NORMAL,
    TEXTS,
    UNUSED,
    USER_DEFINED,
    byte_level_fields,
    load,
    published,
    train_byte_level,
    write,
)

# Each group splits in its own way.
GROUPS = [
    ["gpt-2", "phi-2", "mpt", "olmo"],
    ["smollm", "starcoder", "refact", "command-r"],
    ["falcon"],
    ["llama-bpe", "llama3", "llama-v3", "falcon3"],
    ["dbrx", "smaug-bpe"],
    ["qwen2", "deepseek-r1-qwen", "stablelm2"],
    ["qwen35"],
    ["tekken", "pixtral"],
    ["gpt-4o", "llama4"],
    ["deepseek-coder"],
    ["deepseek-llm"],
    ["deepseek-v3"],
]
NAMES = [name for group in GROUPS for name in group]

# Older releases of llama.cpp take Pixtral's tokenizer, which is Tekken, for Llama 3's.
ORACLE_NAMES = {"pixtral": "tekken"}

# They also leave combining marks out of the words of these, which the originals do not.
CASED = ["tekken", "pixtral", "gpt-4o", "llama4"]


@pytest.mark.parametrize(("model", "pre"), [("openai-community/gpt2", "gpt-2"), (MODEL, "smollm")])
def test_a_published_tokenizer_comes_back(store, mount, model, pre):
    original = published(model)
    fields = byte_level_fields(original.backend_tokenizer, pre)
    fields["tokens"] += [f"[PAD{len(original) + i}]" for i in range(7)]
    fields["token_type"] += [UNUSED] * 7
    write(store / "m.gguf", fields | {"eos_token_id": original.eos_token_id})

    rebuilt = load(mount())
    assert rebuilt.get_vocab() == original.get_vocab()
    assert rebuilt.eos_token == original.eos_token
    for text in [*TEXTS, f"a{original.eos_token} b\0", (ROOT / "README.md").read_text()]:
        assert rebuilt(text) == original(text)
        ids = original.encode(text)
        assert rebuilt.decode(ids, skip_special_tokens=True) == original.decode(
            ids, skip_special_tokens=True
        )


@pytest.mark.usefixtures("_llama_cpp")
def test_every_pre_tokenizer_splits_as_llama_cpp_does(store, mount, tmp_path):
    text = " ".join(TEXTS) + " unmerged<added>x</s> y"
    fields = byte_level_fields(train_byte_level(TEXTS + re.findall(r"(?s)(?=(..))", text), 900), "")
    fields["tokens"] += ["\u0120unmerged", "<added>"]
    fields["token_type"] += [NORMAL, USER_DEFINED]
    for name in NAMES:
        write(store / f"{name}.gguf", fields | {"pre": name, "bos_token_id": 0, "eos_token_id": 1})
    unmarked = "".join(each for each in text if unicodedata.category(each)[0] != "M")

    point = mount()
    ids = {}
    for name in NAMES:
        tokenizer, tried = load(point, name), unmarked if name in CASED else text
        ids[name] = tokenizer.encode(text)
        (tmp_path / "text").write_bytes(tried.encode())
        file = store / f"{ORACLE_NAMES.get(name, name)}.gguf"
        printed = llama_cpp("tokenize", "-m", file, "-f", tmp_path / "text", "--ids", "--no-escape")
        assert tokenizer.encode(tried) == json.loads(printed.stdout), name
        if name in CASED:
            assert len(tokenizer.backend_tokenizer.pre_tokenizer.pre_tokenize_str("e\u0301e")) == 1
    assert len({tuple(ids[group[0]]) for group in GROUPS}) == len(GROUPS)


def test_qwen_composes_accents_and_llama_does_not(store, mount):
    tokenizer = train_byte_level(TEXTS, 300)
    for name in ("qwen2", "llama-bpe"):
        write(store / f"{name}.gguf", byte_level_fields(tokenizer, name))
    point = mount()
    for name, decoded in (("qwen2", "\u00e9"), ("llama-bpe", "e\u0301")):
        rebuilt = load(point, name)
        assert rebuilt.decode(rebuilt.encode("e\u0301")) == decoded
