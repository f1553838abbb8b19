"""Byte-level BPE, against published tokenizers and llama.cpp's own."""

import json
import re
import unicodedata

import pytest
from tokenizers import Regex, pre_tokenizers

from tests.support.mount import ROOT
from tests.support.real_model import MODEL, llama_cpp
from tests.vocabulary.vocabularies import (
    NORMAL,
    TEXTS,
    UNUSED,
    USER_DEFINED,
    byte_level_fields,
    document,
    load,
    published,
    shipped,
    train_byte_level,
    write,
)

# Each group splits in its own way.
GROUPS = [
    line.split()
    for line in [
        "gpt-2 phi-2 mpt olmo a.x-4.0 exaone4 gigachat granite-docling jais jina-de jina-es mellum "
        "trillion modern-bert jina-v2-de jina-v2-es roberta-bpe jina-v1-en jina-v2-code",
        "smollm starcoder refact command-r codeshell exaone mellum2 minerva-7b",
        "llama-bpe llama3 llama-v3 falcon3 falcon-h1 jina-v5-nano lfm2 midm-2.0",
        "dbrx smaug-bpe chatglm-bpe",
        "qwen2 deepseek-r1-qwen stablelm2 f2llmv2 bailingmoe bailingmoe2 grok-2 hunyuan kormo "
        "llada-moe megrez solar-open",
        "tekken pixtral",
        "gpt-4o llama4 kanana2 minimax-m2 talkie",
        "tiny_aya cohere2moe",
        "bloom gpt3-finnish poro-chat",
        "deepseek-v3 hunyuan-dense hy_v4 joyai-llm",
    ]
] + [
    [name]
    for name in (
        "falcon",
        "qwen35",
        "deepseek-coder",
        "deepseek-llm",
        "chameleon",
        "viking",
        "superbpe",
        "jais-2",
        "seed-coder",
        "exaone-moe",
        "kimi-k2",
        "youtu",
        "afmoe",
    )
]
NAMES = [name for group in GROUPS for name in group]

# The release of llama.cpp that is installed is older than its source here. It lacks these names, or
# takes Pixtral's tokenizer, which is Tekken, for Llama 3's; so it runs as another of their group.
ORACLE_NAMES = {
    "pixtral": "tekken",
    "talkie": "gpt-4o",
    "cohere2moe": "tiny_aya",
    "hy_v4": "deepseek-v3",
    "mellum2": "smollm",
}

# It has nothing like these, or for GLM does not yet take whole words.
NEWER = ["glm4", "glm5", "minicpm5", "spark2_5", "granite-embed-multi-97m", "ufakzeka", "laguna"]

# It leaves combining marks out of the words of these, which the originals do not.
CASED = ["tekken", "gpt-4o", "tiny_aya", "kimi-k2", "youtu"]

# And in these it does not see where a capital begins a word.
CASE_BLIND = ["tiny_aya", "kimi-k2", "youtu"]

NOT_BYTE_LEVEL = ["gemma4", "granite-embed-multi-311m", "sarvam-moe", "whitespace"]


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


TEXT = " ".join(TEXTS) + " x    y\t\t\t\tz 12345 unmerged<added>x</s> y"


def write_splits(store, splits):
    pairs = re.findall(r"(?s)(?=(..))", TEXT)
    fields = byte_level_fields(train_byte_level(TEXTS + pairs + ["   "] * 9, 900), "")
    fields["tokens"] += ["\u0120unmerged", "<added>"]
    fields["token_type"] += [NORMAL, USER_DEFINED]
    for name in splits:
        write(store / f"{name}.gguf", fields | {"pre": name, "bos_token_id": 0, "eos_token_id": 1})


@pytest.mark.usefixtures("_llama_cpp")
@pytest.mark.parametrize(
    "depth", [1, pytest.param(None, marks=pytest.mark.slow)], ids=["one of a group", "all"]
)
def test_every_pre_tokenizer_splits_as_llama_cpp_does(store, mount, tmp_path, depth):
    write_splits(store, NAMES)
    unmarked = "".join(each for each in TEXT if unicodedata.category(each)[0] != "M")
    point = mount()
    alike, wrong = {}, []
    for group in GROUPS:
        tried = unmarked if group[0] in CASED else TEXT
        tried = tried.lower() if group[0] in CASE_BLIND else tried
        (tmp_path / "text").write_bytes(tried.encode())
        alike.setdefault(tuple(load(point, group[0]).encode(TEXT)), []).append(group[0])
        for name in group[:depth]:
            tokenizer, file = load(point, name), store / f"{ORACLE_NAMES.get(name, name)}.gguf"
            printed = llama_cpp(
                "tokenize", "-m", file, "-f", tmp_path / "text", "--ids", "--no-escape"
            )
            if tokenizer.encode(tried) != json.loads(printed.stdout):
                wrong.append(name)
            if group[0] in CASED:
                splitter = tokenizer.backend_tokenizer.pre_tokenizer
                assert len(splitter.pre_tokenize_str("e\u0301eBc")) == 2, name
    assert not wrong
    assert [firsts for firsts in alike.values() if len(firsts) > 1] == []


@pytest.fixture(scope="module")
def source():
    """llama.cpp's tokenizers, without the comments."""
    return re.sub(r"(?m)^ *//.*", "", shipped("src/llama-vocab.cpp").read_text(encoding="utf-8"))


def test_no_name_that_llama_cpp_knows_is_left_out(source):
    known = set(re.findall(r'tokenizer_pre == "([^"]+)"', source))
    assert known == {*NAMES, *NEWER, *NOT_BYTE_LEVEL, "default"}


def test_newer_pre_tokenizers_split_by_the_patterns_in_llama_cpp(store, mount, source):
    write_splits(store, NEWER)
    point = mount()
    for name in NEWER:
        kind, rest = re.search(rf'(?s)pre == "{name}".*?pre_type = (\w+);(.*?)}}', source).groups()
        listed = re.search(rf"(?s)case {kind}:.*?regex_exprs = {{(.*?)}};", source)[1]
        steps = [
            pre_tokenizers.Split(Regex(json.loads(pattern)), "isolated")
            for pattern in re.findall(r'(?m)^ *(".*"),$', listed)
        ]
        steps.append(pre_tokenizers.ByteLevel(add_prefix_space=False, use_regex=False))
        expected = pre_tokenizers.Sequence(steps).pre_tokenize_str(TEXT)
        rebuilt = load(point, name).backend_tokenizer
        assert rebuilt.pre_tokenizer.pre_tokenize_str(TEXT) == expected, name
        assert rebuilt.model.ignore_merges == ("ignore_merges = true" in rest), name


@pytest.mark.parametrize(
    ("architecture", "pre"), [("phi2", "phi-2"), ("falcon", "falcon"), ("qwen2", "qwen2")]
)
def test_an_old_file_splits_as_its_architecture_does(store, mount, architecture, pre):
    fields = byte_level_fields(train_byte_level(TEXTS, 300), pre)
    old = {"pre": None, "general.architecture": architecture, f"{architecture}.block_count": 1}
    write(store / "m.gguf", fields)
    write(store / "old.gguf", fields | old)
    point = mount()
    assert document(point, "tokenizer.json", "old") == document(point, "tokenizer.json")


def test_qwen_composes_accents_and_llama_does_not(store, mount):
    tokenizer = train_byte_level(TEXTS, 300)
    for name in ("qwen2", "llama-bpe"):
        write(store / f"{name}.gguf", byte_level_fields(tokenizer, name))
    point = mount()
    for name, decoded in (("qwen2", "\u00e9"), ("llama-bpe", "e\u0301")):
        rebuilt = load(point, name)
        assert rebuilt.decode(rebuilt.encode("e\u0301")) == decoded
