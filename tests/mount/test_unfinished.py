"""A download that has its full size and not yet its bytes is no model."""

import os

import pytest
import torch
from safetensors.torch import save

from tests.support import names, synthetic
from tests.support.crashes import can_resend, kill_worker
from tests.support.daemon import wait_until
from tests.support.models import exported, tiny, write_files
from tests.support.mount import qfs
from tests.support.reading import reader

PIECE = 256 << 10


@pytest.mark.parametrize("shared", [[], ["--allow-other"]], ids=["private", "shared"])
@pytest.mark.parametrize(
    ("top", "marker"),
    [
        (".", "repo.aria2"),
        (".", "repo/unet.aria2"),
        ("repo", "repo.aria2"),
        (".", "repo/unet/m.sft.st"),
        (".", "repo/unet/m.sft.lftp-pget-status"),
    ],
)
def test_a_downloaders_marker_holds_a_model_back(store, mount, shared, top, marker):
    if shared and os.geteuid() != 0:
        pytest.skip("a shared mount needs root")
    write_files(store, {"repo/unet/m.sft": tiny(), "other/m.sft": tiny(), marker: b""})
    point = mount(*shared, source=store / top)
    folder = point / (store / "repo/unet").relative_to(store / top)
    assert os.path.basename(marker) in (folder / names.error("m")).read_text()
    assert not (folder / names.view("m")).exists()
    assert qfs("export", store / "repo/unet/m.sft", "-o", "-", check=False).returncode == 1
    assert exported(store / "other/m.sft")
    (store / marker).unlink()
    wait_until((folder / names.view("m")).exists)


@pytest.mark.parametrize("making", ["sparse", "fallocate", "zeros"])
def test_a_file_with_holes_is_no_model_while_it_is_written(store, mount, making):
    whole = save({"w": (torch.rand(1024, 1024) + 1).half()})
    point = mount()
    with (store / "m.safetensors").open("wb", buffering=0) as file:
        if making == "fallocate":
            os.posix_fallocate(file.fileno(), 0, len(whole))
        file.write(bytes(len(whole) if making == "zeros" else 0))
        file.truncate(len(whole))
        for first in (0, PIECE):
            for at in range(first, len(whole), 2 * PIECE):
                os.pwrite(file.fileno(), whole[at : at + PIECE], at)
            if first == 0:
                assert "still being written" in (point / names.error("m")).read_text()
                assert not (point / names.view("m")).exists()
        wait_until((point / names.view("m")).exists)
    assert (point / names.view("m")).read_bytes() == exported(store / "m.safetensors")


def test_a_finished_sparse_file_is_a_model(store, mount):
    source = store / "m.safetensors"
    synthetic.write_safetensors(source, "int4", {"w": (2048, 2048)}, hollow=True)
    point, expected = mount(), exported(source)
    with reader(point / names.view("m"), "direct") as read, source.open("r+b"):
        if can_resend():
            kill_worker(point)
        assert read(0, len(expected)) == expected
