"""Hundreds of shards cost one parse and one set of descriptors, and a look-up one name."""

import json
import os

import pytest
import torch
from safetensors.torch import load, save, save_file

from tests.support import names, synthetic
from tests.support.crashes import can_resend, descriptors, kill_worker
from tests.support.daemon import cpu_seconds, machine_bytes, process_figure, wait_until
from tests.support.models import tiny, write_files
from tests.support.mount import mounted, qfs, status

SOURCES, VIEW_SHARDS = 163, 267
SHARD_SHAPE = (65536, 32768)


def name_of(number, count):
    return f"model-{number + 1:05}-of-{count:05}.safetensors"


def write_shards(store, count, write):
    for number in range(count):
        write(store / name_of(number, count), number)
    write_files(store, {"config.json": b"{}"})


@pytest.fixture
def huge(store):
    """DeepSeek's numbers of files, with holes for weights."""
    if machine_bytes("MemTotal") < 10**10:
        pytest.skip("this machine would cut the view into more shards")

    def write(path, number):
        shapes = {f"t{i}": SHARD_SHAPE for i in range(number, VIEW_SHARDS, SOURCES)}
        synthetic.write_safetensors(path, "int4", shapes, hollow=True)

    write_shards(store, SOURCES, write)


@pytest.mark.skipif(os.geteuid() != 0, reason="only root may look into the worker")
@pytest.mark.skipif(not can_resend(), reason="a restart needs Linux 6.9")
@pytest.mark.parametrize("options", [[], ["--allow-other"]], ids=["private", "shared"])
def test_every_shard_can_be_open_through_a_restart(huge, store, tmp_path, options):
    point = tmp_path / "mnt"
    point.mkdir()
    qfs("mount", *options, store, point, launcher=["prlimit", "--nofile=1024"])
    files = []
    try:
        paths = sorted((point / names.folder("model")).glob("*.safetensors"))
        assert len(paths) == VIEW_SHARDS
        started = cpu_seconds(status(point)["worker_pid"])
        files += [os.open(path, os.O_RDONLY | os.O_DIRECT) for path in paths]
        assert cpu_seconds(status(point)["worker_pid"]) - started < 0.1 * VIEW_SHARDS
        before = [(os.fstat(fd)[:7], os.pread(fd, 4096, 1 << 30)) for fd in files]
        kill_worker(point)
        assert [(os.fstat(fd)[:7], os.pread(fd, 4096, 1 << 30)) for fd in files] == before
        assert [path.stat().st_ino for path in paths] == [facts[1] for facts, _ in before]
        files.append(os.open(point / names.view("model"), os.O_RDONLY))
        for role in ("worker_pid", "supervisor_pid"):
            assert SOURCES < descriptors(status(point)[role]) < SOURCES + 20
    finally:
        for fd in files:
            os.close(fd)
        qfs("unmount", "--lazy", point)


@pytest.mark.skipif(os.geteuid() != 0, reason="only root may look into the worker")
def test_a_model_is_parsed_once_for_its_view_and_its_folder(store, mount):
    shapes = {f"t{i}": (2, 64) for i in range(3000)}
    source = synthetic.write_model(store, "m", "int4", shapes)
    header = int.from_bytes(source.read_bytes()[:8], "little")
    point = mount()
    worker = status(point)["worker_pid"]
    before = process_figure(worker, "io", "rchar")
    os.listdir(point / names.folder("m"))
    (point / names.view("m")).open("rb").close()
    assert header <= process_figure(worker, "io", "rchar") - before < 1.5 * header


def test_a_slow_store_is_asked_little_and_in_parallel(store, remote, control, mount):
    count, delay = 100, 0.02
    write_shards(store, count, lambda path, n: save_file({f"t{n}": torch.ones(2).half()}, path))
    folder = mount(source=remote("ro,attr_timeout=0.5")) / names.folder("model")
    control.delay_us = int(delay * 1e6)
    assert json.loads((folder / "config.json").read_text())
    assert control.most_in_flight >= 4

    def asks_again():
        control.calls = 0
        (folder / "config.json").read_text()
        return control.calls

    assert wait_until(asks_again) <= 12
    control.delay_us = 0
    assert len(load((folder / "model.safetensors").read_bytes())) == count


def test_a_change_to_any_of_many_shards_shows(store, mount):
    write_shards(store, 30, lambda path, n: save_file({f"t{n}": torch.ones(2).half()}, path))
    point = mount()
    view = point / names.folder("model") / "model.safetensors"
    assert load(view.read_bytes())["t17"][0] == 1
    (store / name_of(17, 30)).write_bytes(save({"t17": torch.zeros(2).half()}))
    assert load(view.read_bytes())["t17"][0] == 0
    (store / name_of(21, 30)).unlink()
    wait_until(lambda: not (view.parent / "config.json").exists(), 1.5)


@pytest.mark.skipif(os.geteuid() != 0, reason="only root may look into the worker")
def test_an_idle_mount_does_next_to_nothing(store, tmp_path):
    write_files(store, {"m.sft": tiny()})
    with mounted(store, tmp_path / "mnt") as point:
        os.listdir(point)
        worker = status(point)["worker_pid"]
        before = cpu_seconds(worker)
        wakes = process_figure(worker, "status", "voluntary_ctxt_switches")
        wait_until(lambda: process_figure(worker, "status", "voluntary_ctxt_switches") > wakes + 2)
        assert cpu_seconds(worker) - before < 0.02
