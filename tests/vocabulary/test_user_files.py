"""A tokenizer beside a GGUF file wins if it fits that model."""

import codecs
import json
import os

import pytest

from tests.support import names
from tests.support.daemon import foreground, wait_until
from tests.support.models import write_files
from tests.vocabulary.vocabularies import (
    TEXTS,
    UNUSED,
    byte_level_fields,
    load,
    sentencepiece_fields,
    train_byte_level,
    train_sentencepiece,
    write,
)

REBUILT = {"tokenizer.json", "tokenizer_config.json", "generation_config.json"}
OWN = train_byte_level(TEXTS, 400)
OWN.add_tokens(["nul\0 token", "\\u0000"])
OTHER = train_byte_level([text.upper() for text in TEXTS], 402)
TEMPLATE = "{{ messages }}"
FIELDS = byte_level_fields(OWN, "gpt-2") | {"eos_token_id": 1, "tokenizer.chat_template": TEMPLATE}
CHAT = [{"role": "user", "content": ""}]


def files_of(tokenizer):
    settings = {"tokenizer_class": "PreTrainedTokenizerFast", "eos_token": "<s>"}
    model = json.loads(tokenizer.to_str())["model"]
    return {
        "tokenizer.json": tokenizer.to_str(pretty=True).encode(),
        "tokenizer_config.json": json.dumps(settings, indent=1).encode(),
        "vocab.json": json.dumps(model["vocab"]).encode(),
        "merges.txt": "".join(f"{left} {right}\n" for left, right in model["merges"]).encode(),
        "special_tokens_map.json": b'{"pad_token": "</s>"}',
        "chat_template.jinja": b"user's\nown",
        "generation_config.json": b'{"max_time": Infinity}',
    }


def shown(point, label="m"):
    folder = point / names.folder(label)
    weights = ("model.safetensors", names.UNLOADABLE)
    return {path.name: path.read_bytes() for path in folder.iterdir() if path.name not in weights}


def passed_through(point, files, label="m"):
    return {name for name, content in shown(point, label).items() if files.get(name) == content}


def test_it_wins_only_for_the_model_that_it_fits(store, mount):
    files = files_of(OWN)
    write_files(store, files | {"README.md": b""})
    padded = {"tokens": [*FIELDS["tokens"], "[PAD]"], "token_type": [*FIELDS["token_type"], UNUSED]}
    write(store / "m.gguf", FIELDS | padded)
    write(store / "other.gguf", byte_level_fields(OTHER, "gpt-2"))
    point = mount()
    assert shown(point) == files
    assert load(point).encode(TEXTS[3]) == OWN.encode(TEXTS[3]).ids
    assert shown(point, "other").keys() == REBUILT
    assert load(point, "other").get_vocab() == OTHER.get_vocab()


def test_a_byte_order_mark_and_crlf_do_not_matter(store, mount):
    files = {name: text.replace(b"\n", b"\r\n") for name, text in files_of(OWN).items()}
    write_files(store, {name: codecs.BOM_UTF8 + text for name, text in files.items()})
    write(store / "m.gguf", FIELDS)
    point = mount()
    assert shown(point) == files
    assert load(point).apply_chat_template(CHAT, tokenize=False) == "user's\nown"


def test_it_stands_in_for_an_unknown_one_and_gets_what_it_lacks(store, mount):
    write_files(store, {"tokenizer.json": OWN.to_str().encode()})
    write(store / "m.gguf", FIELDS | {"pre": "new"})
    tokenizer = load(mount())
    assert tokenizer.encode(TEXTS[3]) == OWN.encode(TEXTS[3]).ids
    assert (tokenizer.eos_token, tokenizer.chat_template) == ("</s>", TEMPLATE)


@pytest.mark.parametrize(("rows", "fits"), [(401, False), (402, True), (448, True), (999, False)])
def test_without_tokens_the_embedding_decides(store, mount, rows, fits):
    files = files_of(OWN)
    write_files(store, files)
    write(store / "m.gguf", {"model": "none"}, rows)
    assert OWN.get_vocab_size() == 402
    assert shown(mount()) == (files if fits else {})


def test_a_sentencepiece_model(store, mount):
    model = train_sentencepiece(TEXTS, user_defined_symbols=["\u2581\u2581"])
    files = {"tokenizer.model": model, "tokenizer_config.json": b"{}"}
    stores = {
        "whole": files,
        "bare": {"tokenizer.model": model},
        "cut": files | {"tokenizer.model": model[:-9]},
        "other": files | {"tokenizer.model": train_sentencepiece(TEXTS[3:6])},
    }
    for name, content in stores.items():
        write_files(store / name, content)
        write(store / name / "m.gguf", sentencepiece_fields(model))
    point = mount()
    assert shown(point / "whole").keys() == {*files, "generation_config.json"}
    assert passed_through(point / "whole", files) == files.keys()
    assert shown(point / "bare").keys() == {"tokenizer.model", *REBUILT}
    for name in ("cut", "other"):
        assert shown(point / name).keys() == REBUILT
        assert not passed_through(point / name, stores[name])


@pytest.mark.parametrize(
    ("name", "content", "wins"),
    [
        ("tokenizer_config.json", b'{"eos_token": {"content": "</s>"}}', True),
        ("tokenizer_config.json", b'{"eos_token": "<|im_end|>"}', False),
        ("generation_config.json", b'{"eos_token_id": [7, 1]}', True),
        ("generation_config.json", b'{"eos_token_id": 7}', False),
        ("chat_template.jinja", b"whose?", False),
    ],
)
def test_settings_by_themselves_must_have_the_end_token(store, mount, name, content, wins):
    write_files(store, {name: content})
    write(store / "m.gguf", FIELDS)
    point = mount()
    assert shown(point).keys() == REBUILT
    assert passed_through(point, {name: content}) == ({name} if wins else set())


def changed(old, new):
    return OWN.to_str().replace(old, new).encode()


BAD_FILES = {
    "its token 1 is not the model's": changed("</s>", "<|end|>"),
    "more tokens than the model's 402": changed('"id":401', '"id":402'),
    "one of its tokens is malformed": changed('"id":401', '"id":-1'),
    "no list of added tokens": changed("added_tokens", "added"),
    "malformed or incomplete": OWN.to_str().encode()[:-9],
    "not UTF-8": OWN.to_str().encode("utf-16"),
    "it has no vocabulary": b"{}",
}


@pytest.mark.parametrize("cause", BAD_FILES)
def test_a_bad_one_is_logged_and_not_used(store, tmp_path, cause):
    files = files_of(OWN) | {"tokenizer.json": BAD_FILES[cause]}
    write_files(store, files)
    write(store / "m.gguf", FIELDS)
    with foreground(store, tmp_path / "mnt", tmp_path / "log"):
        assert shown(tmp_path / "mnt").keys() == REBUILT
        assert not passed_through(tmp_path / "mnt", files)
    log = (tmp_path / "log").read_text()
    assert "the tokenizer.json beside it is not used" in log
    assert cause in log


def test_a_bad_companion_is_replaced_by_itself(store, mount):
    bad = {"tokenizer_config.json": b"{", "vocab.json": b'{"x": 5}', "merges.txt": b"\xff"}
    files = files_of(OWN) | bad
    write_files(store, files)
    write(store / "m.gguf", FIELDS)
    point = mount()
    assert passed_through(point, files) == files.keys() - bad.keys()
    assert load(point).eos_token == "</s>"


def test_the_folder_follows_the_files(store, mount):
    write(store / "m.gguf", FIELDS)
    point = mount()
    folder, view = point / names.folder("m"), (point / names.view("m")).stat()
    rebuilt = shown(point)
    write_files(store, files_of(OWN))
    wait_until(lambda: (folder / "tokenizer.json").read_bytes() == files_of(OWN)["tokenizer.json"])
    wait_until(lambda: "merges.txt" in os.listdir(folder))
    write_files(store, {"tokenizer.json": OTHER.to_str().encode()})
    wait_until(lambda: "merges.txt" not in os.listdir(folder))
    wait_until(lambda: shown(point) == rebuilt)
    assert (point / names.view("m")).stat().st_ino == view.st_ino
