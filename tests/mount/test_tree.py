"""What a mount lists: the store as it is, and entries beside each model."""

import json
import os

import pytest
import torch
from safetensors.torch import load

from tests.support import handmade, names
from tests.support.models import exported, tiny, write_files
from tests.support.mount import mounted, qfs

SAFETENSORS, BF16 = tiny(), tiny(dtype=torch.bfloat16)
GGUF = handmade.gguf(handmade.gguf_tensor())
NO_TENSORS = handmade.safetensors({})

# The files of a store, and the X of each model in it.
STORES = {
    "empty": ({}, []),
    "extensions": ({"a.safetensors": SAFETENSORS, "b.sft": SAFETENSORS, "c.gguf": GGUF}, "abc"),
    "any case": ({"A.SafeTensors": SAFETENSORS, "a.SFT": SAFETENSORS, "c.GGUF": GGUF}, "Aac"),
    "dots": ({"v1.5.Q4_K_M.gguf": GGUF, ".hidden.gguf": GGUF}, ["v1.5.Q4_K_M", ".hidden"]),
    "plain bf16": ({"a.safetensors": BF16, "b.safetensors": NO_TENSORS}, []),
    "not models": ({"a.bin": GGUF, "a.gguf.part": b"", "._a.gguf": b"x", ".gguf": GGUF}, []),
    "shards": ({"a-00001-of-00002.sft": SAFETENSORS, "a-00002-of-00002.sft": NO_TENSORS}, "a"),
    "one shard": ({"a-00001-of-00001.sft": SAFETENSORS}, "a"),
    "no such shard": ({"a-00003-of-00002.gguf": GGUF}, ["a-00003-of-00002"]),
    "shared stem": ({"a.gguf": GGUF, "a.safetensors": SAFETENSORS}, ["a.gguf", "a.safetensors"]),
    "stem shared but for case": ({"a.gguf": GGUF, "a.GGUF": GGUF}, ["a.gguf", "a.GGUF"]),
    "stem shared with plain bf16": ({"a.gguf": GGUF, "a.safetensors": BF16}, "a"),
    "stem shared with shards": (
        {"a.gguf": GGUF, "a-00001-of-00001.gguf": GGUF},
        ["a.gguf", "a-00001-of-00001.gguf"],
    ),
    "longer name shared too": (
        {"a.gguf": GGUF, "a.sft": SAFETENSORS, "a.gguf.sft": SAFETENSORS},
        ["a.gguf", "a.sft", "a.gguf.sft"],
    ),
    "longest name": ({"n" * 250 + ".gguf": GGUF}, ["n" * 250]),
}


@pytest.mark.parametrize("case", STORES)
def test_listing(store, mount, case):
    files, labels = STORES[case]
    write_files(store, files)
    point = mount()
    # Loaders open a name without ever listing its folder.
    assert all(load((point / names.view(label)).read_bytes()) for label in labels)
    assert sorted(os.listdir(point)) == sorted(files.keys() | names.added(*labels))
    assert {name: (point / name).read_bytes() for name in files} == files


def test_nested_folders(store, mount):
    write_files(store, {"a/m.sft": tiny(1), "a/b.gguf/c/m.sft": tiny(2), "a/notes.txt": b"notes"})
    (store / "empty").mkdir()
    point = mount()
    assert set(os.listdir(point)) == {"a", "empty"}
    assert set(os.listdir(point / "a")) == {"m.sft", "b.gguf", "notes.txt"} | names.added("m")
    assert os.listdir(point / "empty") == []
    for folder in ("a", "a/b.gguf/c"):
        assert (point / folder / names.view("m")).read_bytes() == exported(store / folder / "m.sft")


def test_large_folder(store, mount):
    labels = [f"model-{number}" for number in range(700)]
    files = {f"{label}.gguf": GGUF for label in labels}
    write_files(store, files)
    entries = list(os.scandir(mount()))
    assert sorted(entry.name for entry in entries) == sorted(files.keys() | names.added(*labels))
    assert len({entry.inode() for entry in entries if entry.is_file()}) == 2 * len(labels)


def test_attributes_follow_the_source(model, mount):
    model.chmod(0o750)
    os.utime(model, ns=(0, 1_234_567_890_123_456_789))
    point = mount()
    source, view = (point / model.name).stat(), (point / names.view("m")).stat()
    assert (source.st_mode & 0o777, view.st_mode & 0o777) == (0o550, 0o440)
    assert source.st_mtime_ns == view.st_mtime_ns == model.stat().st_mtime_ns
    assert source.st_size == model.stat().st_size


@pytest.mark.parametrize(
    "name", [names.view("M"), names.view("other"), names.view(""), names.error("m"), "M.gguf"]
)
def test_names_that_do_not_exist(model, mount, name):
    with pytest.raises(FileNotFoundError):
        (mount() / name).stat()


def test_real_file_keeps_its_name(store, mount):
    write_files(store, {"m.gguf": GGUF, names.view("m"): BF16})
    point = mount()
    assert os.listdir(point).count(names.view("m")) == 1
    assert (point / names.view("m")).read_bytes() == BF16
    [row] = json.loads(qfs("ls", "--json", store).stdout)
    assert row["view"] is None
    assert "hidden by a real file" in row["note"]
    assert row["note"] in qfs("ls", store).stdout.decode()


def test_links_show_as_what_they_lead_to(store, mount, tmp_path):
    """The Hugging Face cache is made of such links."""
    write_files(tmp_path, {"blobs/5e3a": GGUF, "elsewhere/n.gguf": GGUF})
    (store / "m.gguf").symlink_to("../blobs/5e3a")
    (store / "folder").symlink_to(tmp_path / "elsewhere")
    point = mount()
    assert not (point / "m.gguf").is_symlink()
    assert (point / "m.gguf").read_bytes() == GGUF
    for view in (point / names.view("m"), point / "folder" / names.view("n")):
        assert view.read_bytes() == exported(store / "m.gguf")


def test_fifos_loops_and_dangling_links_do_not_show(store, mount):
    write_files(store, {"m.sft": SAFETENSORS})
    for name in ("pipe.gguf", "config.json"):
        os.mkfifo(store / name)
    links = {"dangling.gguf": "gone", "loop.gguf": "loop.gguf", "piped.sft": "pipe.gguf", "up": "."}
    for name, target in links.items():
        (store / name).symlink_to(target)
    assert set(os.listdir(mount())) == {"m.sft"} | names.added("m")
    assert [row["model"] for row in json.loads(qfs("ls", "--json", store).stdout)] == ["m.sft"]


@pytest.mark.parametrize("place", [".", "mnt"], ids=["over the store", "inside the store"])
def test_mount_point_in_the_store(model, store, place):
    expected = exported(model)
    with mounted(store, store / place, ["--threads", 1]) as point:
        assert set(os.listdir(point)) == {model.name} | names.added("m")
        assert (point / names.view("m")).read_bytes() == expected


def test_links_into_the_mount_itself_are_harmless(store, mount):
    point = mount("--threads", "1")
    write_files(store, {"real": b""})
    (store / "back").symlink_to(point)
    (store / "m.gguf").symlink_to(point / "real")
    assert os.listdir(point) == ["real"]
