"""With the tokenizer that qfs writes, llama.cpp gives the ids of the original."""

import json
import shutil

import pytest
import sentencepiece
from tokenizers import AddedToken, Regex, Tokenizer, models, normalizers, pre_tokenizers, processors
from transformers import AutoTokenizer

from tests.architectures import originals
from tests.architectures.families import test_gemma
from tests.quantize.tokenizer_folders import Written, add_model, copy_published, edit
from tests.support import names
from tests.support.real_model import MODEL
from tests.vocabulary import test_characters, test_shipped, vocabularies
from tests.vocabulary.test_byte_level import GROUPS, NEWER
from tests.vocabulary.vocabularies import BYTE, CONTROL, TEXTS, UNKNOWN, UNUSED, USER_DEFINED

TEXT = " ".join(TEXTS[2:])
# llama.cpp's WordPiece keeps only the first letter of a syllable of Hangul, and all vowel signs.
BERT_TEXT = "".join(c for c in TEXT if not ("\u0900" <= c <= "\u097f" or "\uac00" <= c <= "\ud7af"))
MINILM = "sentence-transformers/all-MiniLM-L6-v2"
T5 = "google-t5/t5-small"


@pytest.fixture
def folder(tmp_path):
    (tmp_path / "original").mkdir()
    return tmp_path / "original"


@pytest.fixture
def small():
    tokenizer = vocabularies.train_byte_level(TEXTS * 2, 600)
    tokenizer.pre_tokenizer = pre_tokenizers.ByteLevel(add_prefix_space=False)
    return tokenizer


def slow_but(cases, quick):
    return [pytest.param(case, marks=[] if case in quick else pytest.mark.slow) for case in cases]


def save(tokenizer, folder, spare=3, **settings):
    tokenizer.save(str(folder / "tokenizer.json"))
    add_model(folder, tokenizer.get_vocab_size() + spare, **settings)


def load(folder):
    tokenizer = Tokenizer.from_file(str(folder / "tokenizer.json"))
    tokenizer.no_padding()
    tokenizer.no_truncation()
    return tokenizer


def split_by(*patterns, behavior="isolated", invert=False):
    steps = [pre_tokenizers.Split(Regex(pattern), behavior, invert) for pattern in patterns]
    return pre_tokenizers.Sequence([*steps, pre_tokenizers.ByteLevel(False, use_regex=False)])


# The class that reads the older files alike, and a text with added tokens.
PUBLISHED = {
    MODEL: (None, f"<|im_start|>user\n{TEXT}<|im_end|>\n"),
    MINILM: ("BertTokenizer", f"{BERT_TEXT} [MASK] a[SEP]b"),
    T5: ("T5Tokenizer", f"{TEXT} <extra_id_0> \ufb01\uff21<extra_id_99>"),
    "openai-community/gpt2": ("GPT2Tokenizer", f"{TEXT}<|endoftext|>"),
    "FacebookAI/roberta-base": ("RobertaTokenizer", f"{TEXT}<mask>"),
    "FacebookAI/xlm-roberta-base": ("XLMRobertaTokenizer", f"{TEXT} <mask>"),
    "sentence-transformers/all-mpnet-base-v2": (None, BERT_TEXT),
}


@pytest.mark.parametrize("model", slow_but(PUBLISHED, quick=[MODEL, MINILM, T5]))
def test_published_tokenizers_from_either_of_their_formats(ggml, folder, model):
    older_class, text = PUBLISHED[model]
    copy_published(model, folder)
    original = load(folder)
    add_model(folder, original.get_vocab_size() + 28)
    expected = original.encode(text, add_special_tokens=model != T5).ids
    assert Written(folder).ids(text) == expected
    if older_class:
        (folder / "tokenizer.json").unlink()
        edit(folder / "tokenizer_config.json", tokenizer_class=older_class)
        assert Written(folder).ids(text) == expected


@pytest.mark.slow
def test_t5_ends_a_text(folder):
    """llama-tokenize cannot show this."""
    copy_published(T5, folder)
    add_model(folder, 32128)
    fields = Written(folder).fields()
    assert (fields["add_bos_token"], fields["add_eos_token"]) == (False, True)
    assert (fields["eos_token_id"], fields["token_type"][2]) == (1, UNKNOWN)


def test_a_cased_bert_says_so(folder):
    """The release of llama.cpp that is installed lowers the case of any BERT."""
    (folder / "vocab.txt").write_bytes(b"\xef\xbb\xbf[UNK]\r\n[CLS]\r\n[SEP]\r\nA\r\n##b\r\n##\r\n")
    edit(folder / "tokenizer_config.json", tokenizer_class="BertTokenizer", do_lower_case=False)
    add_model(folder, 6, type_vocab_size=2)
    fields = Written(folder).fields()
    assert fields["tokens"] == ["[UNK]", "[CLS]", "[SEP]", "\u2581A", "b", "\u2581##"]
    assert (fields["normalizer.lowercase"], fields["normalizer.strip_accents"]) == (False, False)
    assert (fields["bos_token_id"], fields["seperator_token_id"]) == (1, 2)
    assert fields["token_type_count"] == 2


def copy_rebuilt(point, folder, label="m"):
    for name in ("tokenizer.json", "tokenizer_config.json", "generation_config.json"):
        shutil.copyfile(point / names.folder(label) / name, folder / name)
    original = load(folder)
    add_model(folder, original.get_vocab_size())
    return original


SHIPPED = test_shipped.QUICK + test_shipped.LARGER + test_shipped.WITHOUT_SPLIT
SHIPPED += test_shipped.WITHOUT_IDS


@pytest.mark.parametrize("label", slow_but(SHIPPED, quick=["llama-spm", "phi-3"]))
def test_the_vocabularies_that_llama_cpp_ships(ggml, store, mount, folder, label):
    shutil.copyfile(test_shipped.file_of(label), store / "m.gguf")
    original = copy_rebuilt(mount(), folder)
    added = [token.content for token in original.get_added_tokens_decoder().values()]
    text = BERT_TEXT if label == "bert-bge" else " ".join([TEXT, *test_shipped.texts_of("gpt-2")])
    text += "".join(f"{token} a{token}\nb" for token in added[:3] + added[-3:])
    assert Written(folder).ids(text) == original.encode(text).ids


@pytest.mark.slow
def test_falcon_splits_digits_after_bytes(ggml, store, mount, folder):
    shutil.copyfile(test_shipped.file_of("falcon"), store / "m.gguf")
    original = copy_rebuilt(mount(), folder)
    original.pre_tokenizer = pre_tokenizers.Sequence(
        [
            pre_tokenizers.Punctuation("contiguous"),
            pre_tokenizers.ByteLevel(add_prefix_space=False),
            pre_tokenizers.Digits(),
            pre_tokenizers.Split(Regex("[0-9][0-9][0-9]"), "isolated"),
        ]
    )
    save(original, folder)
    text = " ".join([TEXT, *test_shipped.texts_of("falcon")])
    assert Written(folder).ids(text) == original.encode(text).ids


@pytest.mark.slow
def test_gemma_4_has_its_own_kind(ggml, store, mount, folder):
    shutil.copyfile(test_shipped.file_of("gemma-4"), store / "m.gguf")
    point = mount()
    size = copy_rebuilt(point, folder).get_vocab_size()
    model_type, settings = test_gemma.CASES["gemma4-31b"]
    originals.make(model_type, settings | {"vocab_size": size}, folder)
    shutil.copyfile(point / names.folder("m") / "tokenizer.json", folder / "tokenizer.json")
    written = Written(folder)
    text = f"<|turn>model\n<|channel>{TEXT}<channel|><turn|>"
    fields = written.fields()
    assert (fields["model"], fields["token_type"][100]) == ("gemma4", USER_DEFINED)
    assert written.ids(text) == load(folder).encode(text).ids


@pytest.mark.slow
def test_each_split_gets_a_name_that_stands_for_it(store, mount, folder, small):
    splits = [group[0] for group in GROUPS] + NEWER
    for name in splits:
        vocabularies.write(store / f"{name}.gguf", vocabularies.byte_level_fields(small, name))
    point = mount()

    def described(label):
        pipeline = vocabularies.document(point, "tokenizer.json", label)
        return pipeline["pre_tokenizer"], pipeline["model"]["ignore_merges"]

    for name in splits:
        copy_rebuilt(point, folder, name)
        chosen = Written(folder).fields()["pre"]
        assert described(chosen)[0] == described(name)[0], name


LLAMA3 = (
    r"(?i:'s|'t|'re|'ve|'m|'ll|'d)|[^\r\n\p{L}\p{N}]?\p{L}+|\p{N}{1,3}"
    r"| ?[^\s\p{L}\p{N}]+[\r\n]*|\s*[\r\n]+|\s+(?!\S)|\s+"
)
POSSESSIVE_QWEN = (
    r"'(?i:[sdmt]|ll|ve|re)|[^\r\n\p{L}\p{N}]?+\p{L}+|\p{N}"
    r"| ?[^\s\p{L}\p{N}]++[\r\n]*|\s*[\r\n]|\s+(?!\S)|\s+"
)
DEEPSEEK3 = [
    r"\p{N}{1,3}",
    "[\u4e00-\u9fa5\u3040-\u309f\u30a0-\u30ff]+",
    "[!\"#$%&'()*+,\\-./:;<=>?@\\[\\\\\\]^_`{|}~][A-Za-z]+"
    "|[^\r\n\\p{L}\\p{P}\\p{S}]?[\\p{L}\\p{M}]+| ?[\\p{P}\\p{S}]+[\r\n]*"
    "|\\s*[\r\n]+|\\s+(?!\\S)|\\s+",
]
BLOOM = " ?[^(\\s|[.,!?\u2026\u3002\uff0c\u3001\u0964\u06d4\u060c])]+"


@pytest.mark.parametrize(
    ("split", "name"),
    [
        (split_by(LLAMA3, behavior="removed", invert=True), "dbrx"),
        (split_by(POSSESSIVE_QWEN), "stablelm2"),
        (split_by(*DEEPSEEK3), "deepseek-v3"),
        (split_by(BLOOM), "bloom"),
    ],
)
def test_splits_as_their_publishers_spell_them(ggml, folder, small, split, name):
    small.pre_tokenizer = split
    save(small, folder)
    written = Written(folder)
    assert written.fields()["pre"] == name
    assert written.ids(TEXT) == small.encode(TEXT).ids


def test_whole_words_matter_only_if_the_merges_miss_a_token(ggml, folder, small):
    small.model.ignore_merges = True
    save(small, folder)
    assert Written(folder).fields()["pre"] == "gpt-2"

    pipeline = json.loads(small.to_str())
    pipeline["model"]["vocab"]["zebra"] = small.get_vocab_size()
    missing = Tokenizer.from_str(json.dumps(pipeline))
    save(missing, folder)
    assert "joins pieces in a way that llama.cpp does not" in Written(folder).report

    missing.pre_tokenizer = split_by(LLAMA3)
    save(missing, folder)
    assert Written(folder).ids("zebra") == [small.get_vocab_size()]


def test_sentencepiece_from_its_model_its_merges_or_both(ggml, folder):
    model = vocabularies.train_sentencepiece(TEXTS * 2)
    processor = sentencepiece.SentencePieceProcessor(model_proto=model)
    size = processor.vocab_size()
    text = f"{TEXT} \U00010348"
    expected = processor.encode(text, add_bos=True)
    (folder / "tokenizer.model").write_bytes(model)
    edit(folder / "tokenizer_config.json", tokenizer_class="LlamaTokenizer", add_bos_token=True)
    edit(folder / "added_tokens.json", **{"<tool>": size, "<no row>": size + 9})
    add_model(folder, size + 2)
    written = Written(folder)
    alone = written.fields()
    assert written.ids(text) == expected
    assert alone["token_type"][:4] == [UNKNOWN, CONTROL, CONTROL, BYTE]
    assert alone["token_type"][size:] == [USER_DEFINED, UNUSED]

    AutoTokenizer.from_pretrained(folder).backend_tokenizer.save(str(folder / "tokenizer.json"))
    assert Written(folder).fields()["scores"][:size] == alone["scores"][:size]
    (folder / "tokenizer.model").unlink()
    assert Written(folder).ids(text) == expected


@pytest.mark.parametrize(("start", "name"), [("<bos>", "gemma4"), ("", "sarvam-moe")])
def test_merges_that_no_scores_can_stand_for_are_stored(ggml, folder, start, name):
    original = Tokenizer(models.BPE(unk_token="<unk>", byte_fallback=True))
    original.normalizer = normalizers.Replace(" ", "\u2581")
    original.pre_tokenizer = pre_tokenizers.Split("\n", "contiguous")
    test_characters.train(original, ["<unk>", "<bos>", *test_characters.BYTES])
    original.pre_tokenizer = pre_tokenizers.Split(" ", "merged_with_previous")
    original.post_processor = processors.TemplateProcessing(
        f"{start} $A".split(), special_tokens=[("<bos>", 1)]
    )
    save(original, folder)
    written = Written(folder)
    assert written.fields()["pre"] == name
    assert written.ids(TEXT) == original.encode(TEXT).ids

    original.pre_tokenizer = pre_tokenizers.Metaspace(split=False)
    save(original, folder)
    assert "joins pieces in a way that llama.cpp does not" in Written(folder).report


def test_words_without_their_spaces_come_back(folder, store, mount):
    """The release of llama.cpp that is installed lacks this kind, so qfs reads the fields."""
    original = Tokenizer(models.BPE(unk_token="<unk>"))
    original.normalizer = normalizers.Lowercase()
    original.pre_tokenizer = pre_tokenizers.Whitespace()
    test_characters.train(original, ["<unk>"])
    save(original, folder)
    fields = Written(folder).fields()
    vocabularies.write(store / "m.gguf", {f"tokenizer.ggml.{key}": fields[key] for key in fields})
    assert vocabularies.load(mount()).encode(TEXT) == original.encode(TEXT).ids


def test_special_tokens_and_every_end(ggml, folder, small):
    first = small.get_vocab_size()
    small.add_special_tokens(["<|im_end|>", "<stop>", "<halt>", "<quit>", "<fill>"])
    small.add_tokens([AddedToken("<think>"), AddedToken("<|marker|>")])
    small.post_processor = processors.TemplateProcessing(
        single="<s> $A </s>", special_tokens=[("<s>", 0), ("</s>", 1)]
    )
    save(small, folder, eos_token_id=[first, 10**6])
    edit(folder / "tokenizer_config.json", eos_token="<|im_end|>", add_bos_token=False)
    edit(folder / "special_tokens_map.json", pad_token={"content": "<fill>"})
    ends = [first, first + 1, first + 2, first + 3]
    edit(folder / "generation_config.json", eos_token_id=ends, suppress_tokens=[7, 7, -1])
    written = Written(folder)
    fields = written.fields()
    text = "a<think> b<|marker|><stop>"
    assert written.ids(text) == small.encode(text).ids
    assert [fields[f"{role}_token_id"] for role in ("bos", "eos", "eot", "eom", "padding")] == [
        *(0, 1),
        *(first + 1, first + 2, first + 4),
    ]
    assert (fields["eos_token_ids"], fields["suppress_tokens"]) == ([1, *ends], [7])
    assert fields["token_type"][first + 4 :] == [CONTROL, USER_DEFINED, CONTROL, *[UNUSED] * 3]
    assert fields["tokens"][-1] == f"[PAD{first + 9}]"


def test_chat_templates_from_each_place(folder, small):
    def templates():
        return {key: text for key, text in Written(folder).fields().items() if "chat" in key}

    save(small, folder)
    edit(folder / "chat_template.json", chat_template="{{ processor }}")
    assert templates() == {"chat_template": "{{ processor }}"}
    listed = [{"name": name, "template": f"{{{{ {name} }}}}"} for name in ("rag", "default")]
    edit(folder / "tokenizer_config.json", chat_template=listed)
    assert templates() == {
        "chat_template": "{{ default }}",
        "chat_template.rag": "{{ rag }}",
        "chat_templates": ["rag"],
    }
    (folder / "chat_template.jinja").write_bytes(b"\xef\xbb\xbf{{ own }}\r\n")
    (folder / "additional_chat_templates").mkdir()
    (folder / "additional_chat_templates" / "tool-use.jinja").write_text("{{ tools }}")
    assert templates() == {
        "chat_template": "{{ own }}\n",
        "chat_template.tool_use": "{{ tools }}",
        "chat_templates": ["tool_use"],
    }


def test_files_as_people_save_them(folder, small):
    save(small, folder)
    expected = Written(folder).fields()
    pipeline = json.loads(small.to_str())
    pipeline["model"]["merges"] = [" ".join(pair) for pair in pipeline["model"]["merges"]]
    text = json.dumps(pipeline, indent=1, sort_keys=True).replace("\n", "\r\n")
    (folder / "tokenizer.json").write_bytes(text.encode("utf-8-sig"))
    assert Written(folder).fields() == expected


def test_a_token_with_a_nul_becomes_padding(ggml, folder, small):
    """llama.cpp would cut it short, and abort at finding "a" twice."""
    small.add_tokens(["a\0"])
    save(small, folder, spare=0)
    assert Written(folder).ids(TEXT) == small.encode(TEXT).ids


def step(component):
    return json.loads(component.__getstate__())


TWO_FIRST = processors.TemplateProcessing("<s> <s> $A", special_tokens=[("<s>", 0)])
REFUSALS = [
    ({"pre_tokenizer": step(split_by(LLAMA3.replace("1,3", "1,2")))}, "has no name for"),
    ({"pre_tokenizer": step(pre_tokenizers.ByteLevel(True))}, 'a step "ByteLevel"'),
    ({"normalizer": step(normalizers.NFKC())}, 'a step "NFKC"'),
    ({"normalizer": step(normalizers.Lowercase())}, "prepares text in a way"),
    ({"post_processor": step(TWO_FIRST)}, "tokens around a text that llama.cpp cannot add"),
    ({"model": {"type": "WordLevel"}}, "a kind that llama.cpp does not have"),
    ({"model": {"type": "BPE", "vocab": {"a": 2**40}}}, "more tokens than the"),
    ({"model": {"type": "BPE", "vocab": {"a": 0, "b": 0}}}, '"b" has no id of its own'),
    ({"model": {"type": "BPE", "vocab": {"a" * 70000: 0}}}, "longer than the limit"),
    ({"model": {"type": "BPE", "vocab": {"a": 0}, "merges": [[1]]}}, "is not two tokens"),
    ({"model": {"type": "Unigram", "vocab": [["a", 1e300]]}}, "tokens is malformed"),
    ({"added_tokens": [{"content": "a", "id": -1}]}, "added tokens is malformed"),
]


@pytest.mark.parametrize(("changes", "reason"), REFUSALS)
def test_what_llama_cpp_would_get_wrong_is_reported(folder, small, changes, reason):
    save(small, folder)
    edit(folder / "tokenizer.json", **changes)
    assert reason in Written(folder).report


@pytest.mark.parametrize(
    ("name", "content", "reason"),
    [
        ("tokenizer.json", b'{"model": ', "in its tokenizer.json, the JSON is malformed"),
        ("tokenizer.model", b"\x0a\xff\xff\xff\x7f", "not a whole SentencePiece model"),
        ("tokenizer.model", b"", "not a whole SentencePiece model"),
        ("vocab.json", b"{}", "does not know how its vocab.json is used"),
    ],
)
def test_a_damaged_file_is_reported(folder, name, content, reason):
    add_model(folder, 8)
    (folder / name).write_bytes(content)
    assert reason in Written(folder).report
