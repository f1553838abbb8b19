"""SentencePiece vocabularies, against the library that trained them."""

import pytest
from sentencepiece import SentencePieceProcessor

from tests.support.mount import ROOT
from tests.vocabulary.vocabularies import (
    CONTROL,
    TEXTS,
    load,
    sentencepiece_fields,
    train_sentencepiece,
    write,
)

PROSE = (ROOT / "README.md").read_text().splitlines()
GEMMA = {
    "add_dummy_prefix": False,
    "user_defined_symbols": ["<table>", "\n", "\n\n", *("\u2581" * run for run in range(2, 6))],
    "pad_id": 0,
    "eos_id": 1,
    "bos_id": 2,
    "unk_id": 3,
}
GEMMA_FIELDS = {"add_space_prefix": False, "eos_token_id": 1, "bos_token_id": 2}


@pytest.mark.parametrize(
    ("options", "fields"),
    [({}, {}), ({}, {"scores": None}), (GEMMA, GEMMA_FIELDS | {"unknown_token_id": 3})],
    ids=["llama", "no scores", "gemma"],
)
def test_a_trained_model_comes_back(store, mount, options, fields):
    model = train_sentencepiece(PROSE, **options)
    write(store / "m.gguf", sentencepiece_fields(model) | fields)
    original, rebuilt = SentencePieceProcessor(model_proto=model), load(mount())
    assert rebuilt.get_vocab() == {original.id_to_piece(i): i for i in range(len(original))}
    assert (rebuilt.eos_token_id, rebuilt.unk_token_id) == (original.eos_id(), original.unk_id())
    for text in [*TEXTS, *PROSE, "a<table>" + " " * 13 + "the\n\n\nend"]:
        ids = rebuilt.encode(text)
        assert ids == original.encode(text, add_bos=True), text
        assert rebuilt.decode(ids, skip_special_tokens=True) == text


@pytest.mark.parametrize(
    ("scores", "pieces"),
    [([-2.0, -1.0], ["a", "bc"]), ([-1.0, -2.0], ["ab", "c"]), ([-1000.0] * 2, ["ab", "c"])],
)
def test_scores_rank_the_merges_and_ids_do_if_all_are_equal(store, mount, scores, pieces):
    fields = {"model": "llama", "tokens": ["ab", "bc", *"abc"], "add_space_prefix": False}
    write(store / "m.gguf", fields | {"scores": scores + [-1000.0] * 3})
    assert load(mount()).tokenize("abc") == pieces


@pytest.mark.parametrize("architecture", ["phi3", "llama"])
def test_only_the_markers_of_phi3_swallow_white_space(store, mount, architecture):
    fields = sentencepiece_fields(train_sentencepiece(PROSE))
    fields["tokens"].append("<|user|>")
    fields["token_type"].append(CONTROL)
    fields["scores"].append(0.0)
    write(store / "m.gguf", fields | {"general.architecture": architecture})
    rebuilt = load(mount())
    swallows = rebuilt.encode("<|user|>\nthe") == rebuilt.encode("<|user|>the")
    assert swallows == (architecture == "phi3")
