"""Files that are not what their names say, or not all there."""

import json

import pytest
from safetensors.torch import load, save

from tests.support import oracle_gguf
from tests.support import oracle_personaplex as personaplex
from tests.support.handmade import gguf, gguf_field, gguf_tensor
from tests.support.models import tiny, write_files
from tests.support.mount import qfs

LFS = b"version https://git-lfs.github.com/spec/v1\noid sha256:" + b"0" * 64 + b"\nsize 123456\n"

IMPOSTORS = {
    "empty": (b"", "the file is empty"),
    "LFS pointer": (LFS, "Git LFS pointer"),
    "LFS pointer from Windows": (b"\xef\xbb\xbf" + LFS.replace(b"\n", b"\r\n"), "Git LFS pointer"),
    "HTML": (b"<!DOCTYPE html>\n<html><body>Sign in</body></html>", "HTML page"),
    "HTML after blank lines": (b"\n\n  <html lang=en>", "HTML page"),
    "XML": (b'<?xml version="1.0"?><Error>AccessDenied</Error>', "XML page"),
    "pickle": (b"PK\x03\x04" + bytes(100), "zip archive"),
    "preallocated": (bytes(4096), "starts with zeros"),
    "text": (b"Entry not found", "the file is not"),
}

FIRST, SECOND = "bad-00001-of-00002.gguf", "bad-00002-of-00002.gguf"
SPLIT = [gguf_field(b"split.count", 2), gguf_field(b"split.tensors.count", 2)]
PART = gguf(gguf_tensor(), fields=SPLIT)

# The files, the cause, and the file to blame.
SETS = {
    "first part missing": ({SECOND: PART}, "part 1 of 2 is missing", FIRST),
    "last part missing": ({FIRST: PART}, "part 2 of 2 is missing", SECOND),
    "last part a pointer": ({FIRST: PART, SECOND: LFS}, "Git LFS pointer", SECOND),
    "tensor in two parts": ({FIRST: PART, SECOND: PART}, "duplicate", SECOND),
    "too few tensors": ({FIRST: PART, SECOND: gguf()}, "hold 1 tensors and should hold 2", FIRST),
    "renamed part": ({"bad.gguf": PART}, "one of 2 split parts", None),
    "too many parts": ({"bad-00001-of-04097.gguf": PART}, "more parts than the limit", None),
    "GGUF as safetensors": ({"bad.safetensors": gguf()}, "rename it to end in .gguf", None),
    "safetensors as GGUF": ({"bad.gguf": tiny()}, "not GGUF", None),
}


@pytest.mark.parametrize("extension", ["safetensors", "gguf"])
@pytest.mark.parametrize("case", IMPOSTORS)
def test_impostor(refused, case, extension):
    content, cause = IMPOSTORS[case]
    refused({f"bad.{extension}": content}, cause)


@pytest.mark.parametrize("case", SETS)
def test_set_of_files(refused, case):
    refused(*SETS[case])


def whole_safetensors(folder):
    return save(personaplex.int4("w", (4, 64))[0])


def whole_gguf(folder):
    """Its tensor needs no padding, so that every byte matters."""
    oracle_gguf.write(folder / "whole.gguf", {"w": oracle_gguf.random_blocks("Q4_K", (2, 256))})
    return (folder / "whole.gguf").read_bytes()


@pytest.mark.parametrize(("extension", "make"), [("sft", whole_safetensors), ("gguf", whole_gguf)])
def test_truncated_anywhere(store, tmp_path, refused, extension, make):
    whole = make(tmp_path)
    refused({f"bad.{extension}": whole[:-1]}, f"truncated: it has {len(whole) - 1} bytes")

    sizes = {*range(1, 200), *range(1, len(whole), 9973), *range(len(whole) - 400, len(whole))}
    cuts = {f"{size}.{extension}": whole[:size] for size in sizes if size > 0}
    write_files(tmp_path / "cuts", cuts)
    rows = json.loads(qfs("ls", "--json", tmp_path / "cuts").stdout)
    assert {row["model"] for row in rows if "is truncated" in row["error"]} == cuts.keys()


@pytest.mark.parametrize("extension", ["sft", "gguf"])
def test_any_damaged_byte_gives_a_view_or_a_reason(store, mount, extension):
    whole = whole_safetensors(store)
    if extension == "gguf":
        tensors = gguf_tensor(b"a"), gguf_tensor(b"b", (32, 2), kind=8, offset=32)
        whole = gguf(*tensors, fields=SPLIT[1:], data_size=128)
    write_files(
        store,
        {
            f"{at}-{flip}.{extension}": whole[:at] + bytes([byte ^ flip]) + whole[at + 1 :]
            for at, byte in enumerate(whole)
            for flip in (0x01, 0x80)
        },
    )
    point = mount()
    rows = json.loads(qfs("ls", "--json", store).stdout)
    assert len(rows) == 2 * len(whole)
    assert {row["error"] is None for row in rows} == {True, False}
    for row in rows:
        if row["error"]:
            assert row["error"].startswith(row["model"] + ": ")
        else:
            content = (point / row["view"]).read_bytes()
            assert len(content) == row["view_bytes"]
            assert len(load(content)) == row["tensors"]
