"""The real vocabularies that llama.cpp ships, with the ids that it expects of them."""

import copy
import json
import shutil

import pytest
from tokenizers import pre_tokenizers
from transformers import AutoTokenizer

from tests.support import names
from tests.support.real_model import llama_cpp
from tests.vocabulary.vocabularies import TEXTS, load, shipped

QUICK = ["bert-bge", "deepseek-coder", "gpt-2", "llama-spm", "phi-3"]
LARGER = [
    "command-r",
    "deepseek-llm",
    "falcon",
    "gemma-4",
    "llama-bpe",
    "mpt",
    "qwen2",
    "qwen35",
    "refact",
    "starcoder",
]

# These come without ids. The first two do not name their split either, and llama.cpp guesses one.
WITHOUT_SPLIT = ["aquila", "gpt-neox"]
WITHOUT_IDS = ["baichuan", "nomic-bert-moe"]

# transformers picks a tokenizer's class by the model's type, and some build their own steps.
MODEL_TYPES = {
    "bert-bge": ["bert", "nomic_bert", "distilbert"],
    "gemma-4": ["gemma4", "gemma4_text"],
    "llama-bpe": ["deepseek_v3", "glm4_moe", "lfm2", "mistral3", "minimax_m2"],
    "llama-spm": ["gemma3n", "granite", "llama", "phi3", "t5", "umt5", "xlm-roberta"],
    "qwen2": ["qwen2", "qwen2_vl", "qwen3_next", "qwen3_vl"],
    "qwen35": ["qwen3_5", "qwen3_5_text", "qwen3_5_moe", "qwen3_5_moe_text"],
    "starcoder": ["gpt_neox", "granitemoehybrid", "idefics3", "smolvlm", "starcoder2"],
}


def file_of(label, suffix=""):
    return shipped("models") / f"ggml-vocab-{label}.gguf{suffix}"


def texts_of(label):
    separator = "\n__ggml_vocab_test__\n"
    return file_of(label, ".inp").read_bytes().decode().removesuffix(separator).split(separator)


def check_ids(tokenizer, label):
    """Qwen3.5's ids are of texts as they stand, where its own tokenizer composes accents first."""
    if label == "qwen35":
        assert tokenizer.encode("e\u0301") == tokenizer.encode("\u00e9")
        tokenizer = copy.deepcopy(tokenizer)
        tokenizer.backend_tokenizer.normalizer = None
    lines = file_of(label, ".out").read_text().splitlines()
    for text, line in zip(texts_of(label), lines, strict=True):
        ids = list(map(int, line.split()))
        assert tokenizer.encode(text, add_special_tokens=False) == ids, text


@pytest.fixture
def mounted(store, mount, label):
    shutil.copyfile(file_of(label), store / "m.gguf")
    return mount()


def test_none_is_left_out():
    listed = QUICK + LARGER + WITHOUT_SPLIT + WITHOUT_IDS
    assert set(shipped("models").glob("*.gguf")) == set(map(file_of, listed))


@pytest.mark.parametrize(
    "label", QUICK + [pytest.param(label, marks=pytest.mark.slow) for label in LARGER]
)
def test_the_expected_ids(mounted, label):
    check_ids(load(mounted), label)


@pytest.mark.slow
@pytest.mark.parametrize("label", MODEL_TYPES)
def test_the_type_of_the_model_changes_nothing(mounted, label, tmp_path):
    plain = load(mounted)
    text = " ".join([*TEXTS, *map(str, plain.added_tokens_decoder.values())])
    for name in ("tokenizer.json", "tokenizer_config.json"):
        shutil.copyfile(mounted / names.folder("m") / name, tmp_path / name)
    for model_type in MODEL_TYPES[label]:
        (tmp_path / "config.json").write_text(json.dumps({"model_type": model_type}))
        tokenizer = AutoTokenizer.from_pretrained(tmp_path)
        check_ids(tokenizer, label)
        assert len(tokenizer) == len(plain), model_type
        assert tokenizer(text, "b") == plain(text, "b"), model_type


@pytest.mark.slow
@pytest.mark.usefixtures("_llama_cpp")
@pytest.mark.parametrize("label", WITHOUT_IDS)
def test_the_ids_of_llama_cpp(mounted, label, tmp_path):
    text = " ".join(TEXTS[2:] + texts_of("gpt-2"))
    (tmp_path / "text").write_bytes(text.encode())
    printed = llama_cpp(
        "tokenize", "-m", file_of(label), "-f", tmp_path / "text", "--ids", "--no-escape"
    )
    assert load(mounted).encode(text) == json.loads(printed.stdout)


@pytest.mark.slow
@pytest.mark.parametrize("label", WITHOUT_SPLIT)
def test_a_split_that_is_not_named_is_the_one_that_the_merges_were_learnt_in(mounted, label):
    """No token crosses one of its borders, and some cross those of llama.cpp's guess."""
    tokenizer = load(mounted).backend_tokenizer
    ids = set(range(tokenizer.get_vocab_size())) - set(tokenizer.get_added_tokens_decoder())
    texts = [
        text for text in tokenizer.decode_batch([[id_] for id_ in ids]) if "\ufffd" not in text
    ]
    split = tokenizer.pre_tokenizer.pre_tokenize_str
    assert [text for text in texts if len(split(text)) > 1] == []
    assert {" (", "2018"} <= set(texts)
    assert split(" ".join(TEXTS)) == pre_tokenizers.ByteLevel(False).pre_tokenize_str(
        " ".join(TEXTS)
    )


@pytest.mark.slow
@pytest.mark.parametrize("label", ["gpt-neox"])
def test_neox_gives_the_ids_of_mpt_which_has_its_tokenizer(mounted):
    check_ids(load(mounted), "mpt")


@pytest.mark.slow
@pytest.mark.parametrize("label", ["gemma-4"])
def test_gemma_4_keeps_its_markers_whole_and_decodes(mounted):
    tokenizer = load(mounted)
    text = '<|turn>model\n<|channel>a<channel|> <|"|>\U00010348  b<turn|>'
    ids = tokenizer.encode(text)
    assert ids[:2] == [2, 105]
    assert {100, 101, 52, 106} < set(ids)
    assert tokenizer.decode(ids[1:]) == text
    assert tokenizer.decode(ids, skip_special_tokens=True) == text[7:-7]
