"""qfs ls, inspect and status."""

import json
import os
import subprocess
from pathlib import Path

import pytest
import torch
from safetensors.torch import save_file

from tests.support import handmade, names
from tests.support import oracle_personaplex as personaplex
from tests.support.models import exported, tiny, write_files
from tests.support.mount import QFS, TIMEOUT, qfs, status
from tests.support.reading import read_direct


def lines(*arguments):
    return [line.split() for line in qfs(*arguments).stdout.decode().splitlines()]


def test_ls(model, store):
    write_files(store, {"deep/bad.sft": b"", "plain.sft": tiny(dtype=torch.bfloat16)})
    sound, broken = json.loads(qfs("ls", "--json", store).stdout)
    assert sound == {
        "model": "m.gguf",
        "view": names.view("m"),
        "format": "Q4_K",
        "tensors": 4,
        "stored_bytes": model.stat().st_size,
        "view_bytes": len(exported(model)),
        "error": None,
        "folder": names.folder("m"),
        "note": "m.gguf: it keeps GGUF's tensor names and has no config, since its architecture "
        '"synthetic" is unknown',
    }
    assert (broken["model"], broken["view"]) == ("deep/bad.sft", None)
    assert [line[:2] for line in lines("ls", store)] == [
        ["MODEL", "FORMAT"],
        ["m.gguf", "Q4_K"],
        ["deep/bad.sft", "error"],
        ["note:", "m.gguf:"],
        ["error:", "deep/bad.sft:"],
    ]


@pytest.mark.parametrize("options", [[], ["--json"]], ids=["table", "json"])
def test_ls_check_fails_and_names_each_broken_model(model, store, options):
    assert qfs("ls", "--check", *options, store).stderr == b""
    write_files(store, {"deep/bad.sft": b"", "cut\x1b.gguf": model.read_bytes()[:-999]})
    result = qfs("ls", "--check", *options, store, check=False)
    assert (result.returncode, result.stdout) == (1, qfs("ls", *options, store).stdout)
    assert result.stderr == b"qfs: 2 of 3 models are broken: cut\\x1b.gguf, deep/bad.sft\n"


def test_ls_of_an_empty_store(store):
    assert qfs("ls", store).stdout.startswith(b"no models")
    assert json.loads(qfs("ls", "--json", store).stdout) == []


def test_inspect_describes_the_view(store):
    stored, _ = personaplex.int4("w", (3, 100))
    source = store / "m.safetensors"
    save_file(stored | {"bias": torch.ones(3), "norm": torch.ones(5).half()}, source)
    content = exported(source)
    header, _ = handmade.split_safetensors(content)

    report = json.loads(qfs("inspect", "--json", source).stdout)
    assert (report["format"], report["view_bytes"]) == ("int4", len(content))
    assert [(row["name"], row["format"], row["stored_bytes"]) for row in report["tensors"]] == [
        ("bias", "F32", 12),
        ("norm", "F16", 10),
        ("w", "int4", sum(tensor.nbytes for tensor in stored.values())),
    ]
    for row in report["tensors"]:
        entry = header[row["name"]]
        start, end = entry["data_offsets"]
        assert (row["dtype"], row["shape"]) == (entry["dtype"], entry["shape"])
        assert row["view_bytes"] == end - start
    assert lines("inspect", source)[-1][:4] == ["w", "int4", "BF16", "[3,100]"]


@pytest.mark.parametrize("command", [["inspect"], ["export", "-o", "-"]], ids=lambda c: c[0])
def test_broken_model_fails_with_the_reason(store, command):
    write_files(store, {"bad.gguf": b""})
    result = qfs(*command, store / "bad.gguf", check=False)
    assert (result.returncode, result.stdout) == (1, b"")
    assert result.stderr.startswith(f"qfs: {store}/bad.gguf: the file is empty".encode())


def test_report_that_cannot_be_written_fails(model, store):
    with open("/dev/full", "wb") as full:
        result = subprocess.run(
            [QFS, "ls", store], stdout=full, stderr=subprocess.PIPE, timeout=TIMEOUT, check=False
        )
    assert result.returncode == 1
    assert b"cannot write to standard output" in result.stderr


def test_status(model, store, mount):
    point = mount("--device", "cpu")
    size = len(read_direct(point / names.view("m")))
    counters = status(point)
    assert (counters["store"], counters["device"]) == (str(store), "cpu")
    assert Path(os.readlink(f"/proc/{counters['supervisor_pid']}/exe")) == QFS
    assert (counters["served_bytes"], counters["cache_capacity_bytes"]) == (size, 256 << 20)
    assert ["cache", "misses", str(counters["cache_misses"])] in lines("status", f"{point}/")
