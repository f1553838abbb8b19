"""Names may hold any bytes. They work in the mount, and stay text wherever they are shown."""

import json
import os
import unicodedata

import pytest

from tests.support import handmade, names
from tests.support.daemon import foreground
from tests.support.models import exported, tiny, write_files
from tests.support.mount import qfs, status

# Each name, and how a line of text shows it.
NAMES = {
    "spaces": (b" two  words ", " two  words "),
    "newline": (b"a\nqfs: forged", r"a\x0aqfs: forged"),
    "escape": (b"\x1b[2J\x7f", r"\x1b[2J\x7f"),
    "C1 control": ("a\x9b2J".encode(), r"a\xc2\x9b2J"),
    "right-to-left": ("a\u202eb".encode(), r"a\xe2\x80\xaeb"),
    "not UTF-8": (b"caf\xe9\xff", r"caf\xe9\xff"),
    "quotes": (b"a\"b\\c'd,e", "a\"b\\c'd,e"),
    "printf": (b"%s%n", "%s%n"),
    "Unicode": ("模型é😀".encode(), "模型é😀"),
}

pytestmark = pytest.mark.parametrize(("raw", "shown"), NAMES.values(), ids=NAMES)


def text(output):
    """Fails unless `output` is UTF-8 with nothing in it that a terminal would act on."""
    decoded = output.decode()
    assert {c for c in decoded if unicodedata.category(c) in ("Cc", "Cf")} <= {"\n", "\t"}
    return decoded


def in_report(shown):
    """Tables are made from the JSON, which has U+FFFD for bytes that are not UTF-8."""
    return shown.replace(r"\xe9\xff", "\ufffd\ufffd")


def test_file_name(store, tmp_path, raw, shown):
    name = os.fsdecode(raw)
    files = {f"{name}.sft": tiny(), f"{name}2.gguf": b""}
    write_files(store, files)
    point, log = tmp_path / "mnt", tmp_path / "log"
    with foreground(store, point, log):
        assert set(os.listdir(point)) == {*files, *names.added(name), names.error(f"{name}2")}
        assert (point / names.view(name)).read_bytes() == exported(store / f"{name}.sft")
        problem = text((point / names.error(f"{name}2")).read_bytes())
    assert problem.startswith(f"{shown}2.gguf: the file is empty")
    assert f"qfs: {problem}" in text(log.read_bytes())

    _, sound, broken, remark = text(qfs("ls", store).stdout).splitlines()
    assert sound.startswith(f"{in_report(shown)}.sft ")
    assert broken.startswith(f"{in_report(shown)}2.gguf ")
    assert f"{remark}\n" == f"error: {problem}"
    rows = json.loads(text(qfs("ls", "--json", store).stdout))
    assert rows[0]["model"] == raw.decode(errors="replace") + ".sft"


def test_store_name(tmp_path, mount, raw, shown):
    store = tmp_path / os.fsdecode(raw)
    store.mkdir()
    point = mount(source=store)
    assert status(point)["store"] == f"{tmp_path}/{raw.decode(errors='replace')}"
    assert f"{tmp_path}/{in_report(shown)}\n" in text(qfs("status", point).stdout)


def test_tensor_name(store, raw, shown):
    model = store / "m.gguf"
    model.write_bytes(handmade.gguf(handmade.gguf_tensor(raw, kind=99)))
    assert f'tensor "{shown}"' in text(qfs("inspect", model, check=False).stderr)

    name = raw.decode(errors="replace")
    model.write_bytes(handmade.gguf(handmade.gguf_tensor(name.encode())))
    assert text(qfs("inspect", model).stdout).splitlines()[-2].startswith("NAME")
    assert json.loads(text(qfs("inspect", "--json", model).stdout))["tensors"][0]["name"] == name
