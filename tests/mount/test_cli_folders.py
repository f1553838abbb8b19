"""Every command takes a folder that holds one model."""

import json

import pytest

from tests.support import handmade, names
from tests.support.models import exported, write_files
from tests.support.mount import qfs, status

PROJECTOR = handmade.gguf(handmade.gguf_tensor())


@pytest.fixture(autouse=True)
def projectors(store):
    write_files(store, {"mmproj-model-f16.gguf": PROJECTOR, "m.MMPROJ-Q8_0.gguf": PROJECTOR})


def report(*arguments, **settings):
    return json.loads(qfs(*arguments, "--json", **settings).stdout)


def test_inspect_and_export(model, store):
    assert report("inspect", store)["tensors"] == report("inspect", model)["tensors"]
    assert exported(store) == exported(model)


def test_quantize(model, store, tmp_path):
    for name, source in (("a.gguf", store), ("b.gguf", model)):
        qfs("quantize", source, "--type", "q8_0", "-o", tmp_path / name)
    assert (tmp_path / "a.gguf").read_bytes() == (tmp_path / "b.gguf").read_bytes()


def test_bench(model, tmp_path):
    loads = report("bench", model.parent, env={"TMPDIR": str(tmp_path)})["loads"]
    assert [row["view_bytes_per_second"] > 0 for row in loads] == [True] * 3


def test_ls_and_warm(model, store, mount):
    assert model.name in [row["model"] for row in report("ls", "--check", store)]
    point = mount()
    qfs("warm", point)
    assert status(point)["served_bytes"] >= (point / names.view("m")).stat().st_size


def test_a_projector_counts_when_there_is_no_other_model(store):
    assert b"several models" in qfs("inspect", store, check=False).stderr
    (store / "m.MMPROJ-Q8_0.gguf").unlink()
    assert exported(store) == exported(store / "mmproj-model-f16.gguf")


def test_two_models_beside_a_projector_are_refused(model, store):
    (store / "n.gguf").hardlink_to(model)
    assert b"several models" in qfs("inspect", store, check=False).stderr
