"""Tokenizers that are unknown, damaged or hostile. None of them costs a model its view."""

import itertools
import json
import os
import time

import pytest

from tests.support import names
from tests.support.daemon import foreground
from tests.support.mount import qfs
from tests.vocabulary.vocabularies import CONTROL, NORMAL, document, load, write

BYTE_LEVEL = {"model": "gpt2", "pre": "gpt-2", "tokens": ["a", "b", "ab"], "merges": ["a b"]}
PIECES = {"model": "llama", "tokens": ["a", "b", "ab"], "add_space_prefix": False}
UNIGRAM = PIECES | {"model": "t5", "token_type": [2, 1, 1], "scores": [0.0, -1.0, -2.0]}
SCHEME = "tokenizer.ggml.metaspace.prepend_scheme"

UNKNOWN = {
    'pre-tokenizer "new" is unknown': BYTE_LEVEL | {"pre": "new"},
    'no string "tokenizer.ggml.pre"': BYTE_LEVEL | {"pre": None},
    "no merges": BYTE_LEVEL | {"merges": None},
    "no tokens": PIECES | {"tokens": None},
    '"rwkv", is unknown': PIECES | {"model": "rwkv"},
    'no string "tokenizer.ggml.model"': PIECES | {"model": 1},
}
DAMAGED = {
    "vocabulary is empty": PIECES | {"tokens": []},
    "should hold strings": PIECES | {"tokens": [1]},
    "3 tokens and 1 types": PIECES | {"token_type": [1]},
    "3 tokens and 4 scores": PIECES | {"scores": [0.0] * 4},
    "should hold numbers": PIECES | {"scores": ["x"] * 3},
    'no array "tokenizer.ggml.merges"': BYTE_LEVEL | {"merges": "a b"},
    '"tokenizer.ggml.eos_token_ids" should hold': PIECES | {"eos_token_ids": ["a"]},
    '"never again", is unknown': PIECES | {SCHEME: "never again"},
    "no place in a byte-level": BYTE_LEVEL | {SCHEME: "first"},
    'normalizer.nfkc" is a step': PIECES | {"tokenizer.ggml.normalizer.nfkc": True},
    'precompiled_charsmap" is a step': PIECES | {"precompiled_charsmap": [1, 2]},
    "no token for what is unknown": PIECES | {"model": "bert"},
    'no array "tokenizer.ggml.scores"': UNIGRAM | {"scores": None},
    "3 tokens and 2 scores": UNIGRAM | {"scores": [0.0] * 2},
    "token 1 is not finite": UNIGRAM | {"scores": [0.0, float("nan"), 0.0]},
    "should hold bytes": UNIGRAM | {"precompiled_charsmap": [256]},
    'charsmap" is damaged': UNIGRAM | {"precompiled_charsmap": [8, 0, 0, 0, 1, 2, 3, 4, 0]},
    "is damaged": UNIGRAM | {"precompiled_charsmap": [4, 0, 0, 0, 1, 2, 3, 4, 255, 0]},
    "more ways than the limit": PIECES | {"tokens": ["a" * size for size in range(1, 2000)]},
    "longer in all than the limit": PIECES | {"tokens": ["a" * (33 << 20)]},
}


def note(store):
    [row] = json.loads(qfs("ls", "--json", store).stdout)
    return row["note"] or ""


@pytest.mark.parametrize("cause", UNKNOWN)
def test_an_unknown_tokenizer_is_left_out_and_ls_says_so(store, mount, cause):
    write(store / "m.gguf", UNKNOWN[cause], rows=3)
    assert "its tokenizer cannot be rebuilt" in note(store)
    assert cause in note(store)
    assert os.listdir(mount() / names.folder("m")) == [names.UNLOADABLE]


@pytest.mark.parametrize("fields", [PIECES, {"general.architecture": "flux"}])
def test_no_note_on_a_known_tokenizer_or_on_other_kinds_of_model(store, fields):
    write(store / "m.gguf", fields, rows=3)
    assert "tokenizer" not in note(store)


@pytest.mark.parametrize("cause", DAMAGED)
def test_a_damaged_vocabulary_is_left_out_and_logged(store, tmp_path, cause):
    write(store / "m.gguf", DAMAGED[cause], rows=3)
    with foreground(store, tmp_path / "mnt", tmp_path / "log"):
        assert os.listdir(tmp_path / "mnt" / names.folder("m")) == [names.UNLOADABLE]
    assert cause in (tmp_path / "log").read_text()


@pytest.mark.parametrize("fields", [BYTE_LEVEL, PIECES], ids=["byte-level", "sentencepiece"])
def test_tokens_may_hold_any_bytes(store, mount, fields):
    lost = [b"", b"a", b"\xff", b"\xc0\x80", b"\xed\xa0\x80", b"a\0\xe2\x96"]
    kept = ["[PAD3]", "\0", "a\0", '"\\\n\x7f', "\U0010ffff", "<\0end>"]
    tokens = [*fields["tokens"], *lost, *kept]
    odd = {
        "tokens": tokens,
        "token_type": [NORMAL, -1, 99] + [CONTROL] * len(lost) + [NORMAL] * 5 + [CONTROL],
        "scores": [float("nan"), float("inf")] + [0.0] * (len(tokens) - 2),
        "merges": ["", " ", "ab", "a ", "b a", "x y", "a \0", b"\xff a", "a b", "a b c"],
        "bos_token_id": 4,
        "eos_token_id": len(tokens) - 1,
        "add_bos_token": True,
        "add_eos_token": True,
    }
    write(store / "m.gguf", fields | odd)
    point = mount()
    tokenizer = load(point)
    assert sorted(tokenizer.get_vocab().values()) == list(range(len(tokens)))
    assert tokenizer.convert_tokens_to_ids(kept) == [tokens.index(token) for token in kept]
    assert tokenizer.encode("aba<\0end>") == [2, 0, len(tokens) - 1, len(tokens) - 1]
    assert document(point, "tokenizer.json")["model"]["merges"].count(["a", "\0"]) == 1


def test_a_large_vocabulary_is_quick_and_the_same_each_time(store, mount):
    words = ("".join(word) for n in range(1, 7) for word in itertools.product("abcdefgh", repeat=n))
    tokens = list(itertools.islice(words, 1 << 18))
    scores = [-float(id_ // 100) for id_ in range(len(tokens))]
    write(store / "m.gguf", PIECES | {"tokens": tokens, "scores": scores})
    paths = [mount() / names.folder("m") / "tokenizer.json" for _ in range(2)]
    start = time.monotonic()
    first, second = (path.read_bytes() for path in paths)
    assert time.monotonic() - start < 30  # far beyond linear time, even under a sanitizer
    assert first == second
    assert first.count(b"\n[") == sum(len(token) - 1 for token in tokens)
