"""The store changes under a live mount."""

import errno
import os
import shutil
import signal
import subprocess
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.support import names, synthetic
from tests.support.crashes import descriptors, holds, is_stopped
from tests.support.daemon import wait_until
from tests.support.faults import ENTRY, FOREVER
from tests.support.models import exported, tiny, write_files
from tests.support.mount import status
from tests.support.reading import WAYS, read_direct, reader
from tests.support.tensors import LARGE

# Changes show within a second. The rest is for a busy machine.
SHOWS_WITHIN = 3
CHUNK = 1 << 16


@pytest.fixture
def versions(store, tmp_path):
    """The store's m.gguf, and another file of the same size and layout to take its place."""
    shapes = {"a.weight": LARGE, "b.weight": LARGE}
    return [
        synthetic.write_model(folder, "m", "Q8_0", shapes, seed)
        for seed, folder in enumerate((store, tmp_path))
    ]


def overwrite(path, other):
    with path.open("r+b") as file:
        file.write(other.read_bytes())


HARMLESS = {
    "replace": lambda path, other: other.replace(path),
    "rename": lambda path, other: path.rename(path.with_name("renamed.gguf")),
    "delete": lambda path, other: path.unlink(),
    "chmod": lambda path, other: path.chmod(0),
    "hard link": lambda path, other: path.with_name("link").hardlink_to(path),
}
IN_PLACE = {
    "overwrite": overwrite,
    "truncate": lambda path, other: os.truncate(path, 1000),
    "copy over": lambda path, other: shutil.copy2(other, path),
}


def outcomes(read, content):
    """Reads to the end, giving "old", "wrong" or an errno's name for each read."""
    at = 0
    while at < len(content):
        try:
            # The kernel returns the pages that it has, and reports the error with the next read.
            piece = read(at, CHUNK)
            yield "old" if piece and content.startswith(piece, at) else "wrong"
        except OSError as error:
            piece = b""
            yield errno.errorcode[error.errno]
        at += len(piece) or CHUNK


@pytest.mark.parametrize("way", WAYS)
@pytest.mark.parametrize("change", HARMLESS)
def test_open_files_are_undisturbed(versions, mount, change, way):
    point = mount("--cache-size", 0)
    view, source = exported(versions[0]), versions[0].read_bytes()
    with reader(point / names.view("m"), way) as a, reader(point / "m.gguf", way) as b:
        HARMLESS[change](*versions)
        # Listing makes the daemon and the kernel notice the change.
        os.listdir(point)
        assert {*outcomes(a, view), *outcomes(b, source)} == {"old"}


def test_open_view_outlives_its_folder(store, mount):
    write_files(store, {"folder/m.sft": tiny()})
    point, expected = mount(), exported(store / "folder/m.sft")
    with (point / "folder" / names.view("m")).open("rb") as file:
        shutil.rmtree(store / "folder")
        wait_until(lambda: not (point / "folder").exists(), SHOWS_WITHIN)
        assert os.fstat(file.fileno()).st_size == len(expected)
        assert file.read() == expected


@pytest.mark.parametrize("change", [HARMLESS["replace"], overwrite], ids=["replace", "overwrite"])
def test_changed_source_becomes_a_new_inode(versions, mount, change):
    view, new = mount() / names.view("m"), exported(versions[1])
    inode = view.stat().st_ino
    assert view.read_bytes() != new
    change(*versions)
    wait_until(lambda: view.read_bytes() == new, SHOWS_WITHIN)
    assert view.stat().st_ino != inode


def test_old_and_new_readers_side_by_side(versions, mount):
    view = mount() / names.view("m")
    old, new = map(exported, versions)
    with reader(view, "mmap") as read:
        HARMLESS["replace"](*versions)
        wait_until(lambda: view.read_bytes() == new, SHOWS_WITHIN)
        assert read(0, len(old)) == old


@pytest.mark.parametrize("cache", ["0", "256M"])
@pytest.mark.parametrize("way", ["read", "direct"])
@pytest.mark.parametrize("change", IN_PLACE)
def test_write_into_the_source_gives_old_bytes_or_eio(versions, mount, change, way, cache):
    point, old = mount("--cache-size", cache), exported(versions[0])
    with reader(point / names.view("m"), way) as read:
        assert read(0, CHUNK) == old[:CHUNK]
        IN_PLACE[change](*versions)
        assert set(outcomes(read, old)) - {"old"} == {"EIO"}
    assert status(point)["read_errors"] > 0


def test_readers_never_see_a_mix_while_the_source_is_swapped(versions, mount):
    view, contents = mount("--cache-size", "1M") / names.view("m"), set(map(exported, versions))
    sources = [path.read_bytes() for path in versions]
    done = threading.Event()

    def keep_reading():
        seen = set()
        while not done.is_set():
            seen.add(read_direct(view))
        return seen

    with ThreadPoolExecutor(3) as pool:
        readers = [pool.submit(keep_reading) for _ in range(3)]
        try:
            for turn in range(1, 40):
                versions[1].write_bytes(sources[turn % 2])
                HARMLESS["replace"](*versions)
                time.sleep(0.02)
        finally:
            done.set()
    assert set().union(*(future.result() for future in readers)) <= contents


@pytest.mark.parametrize("options", [[], ["--allow-other"]], ids=["private", "shared"])
@pytest.mark.parametrize(
    "name", ["m.sft", names.view("m"), names.folder("m") + "/model.safetensors"]
)
def test_an_open_outruns_a_replacement_after_every_look_up(
    store, mount, plan, planned, name, options
):
    if options and os.geteuid() != 0:
        pytest.skip("a shared mount needs root")
    contents = []

    def replace():
        write_files(store, {"new.sft": tiny(len(contents) + 1)})
        new = store / "new.sft"
        contents.append(new.read_bytes() if name == "m.sft" else exported(new))
        new.replace(store / "m.sft")

    replace()
    point = mount(*options, env=planned)
    counters = status(point)
    worker, idle = counters["worker_pid"], descriptors(counters["supervisor_pid"])
    plan.arm(ENTRY, 0, 0, FOREVER)
    with subprocess.Popen(["cat", point / name], stdout=subprocess.PIPE) as opener:
        try:
            while opener.poll() is None:
                if is_stopped(worker):
                    replace()
                    os.kill(worker, signal.SIGCONT)
        finally:
            plan.disarm()
            os.kill(worker, signal.SIGCONT)
        assert opener.stdout.read() in contents[1:-1]
    assert (point / name).read_bytes() == contents[-1]
    wait_until(lambda: descriptors(counters["supervisor_pid"]) == idle)


def test_entries_follow_a_download(store, mount):
    point = mount()

    def shows(*expected):
        wait_until(lambda: set(os.listdir(point)) == set(expected), SHOWS_WITHIN)

    assert not (point / names.view("m")).exists()
    (store / "m.sft").write_bytes(tiny()[:-1])
    shows("m.sft", names.error("m"))
    (store / "m.sft").write_bytes(tiny())
    shows("m.sft", *names.added("m"))
    (store / "config.json").write_text('{"quantization_config": {"quant_method": "new"}}')
    shows("m.sft", "config.json", names.error("m"))
    (store / "config.json").unlink()
    (store / "m.sft").rename(store / "n.sft")
    shows("n.sft", *names.added("n"))
    wait_until(lambda: not (point / names.view("m")).exists(), SHOWS_WITHIN)


@pytest.mark.skipif(os.geteuid() != 0, reason="only root may look into the worker")
def test_closed_views_hold_no_descriptors(model, mount):
    """A held descriptor would keep a deleted model's disk space."""
    point = mount()
    worker = status(point)["worker_pid"]
    with (point / names.view("m")).open("rb"):
        assert holds(worker, model)
    wait_until(lambda: not holds(worker, model))


def test_a_store_that_caches_attributes_gives_old_bytes_or_eio(store, remote, mount):
    source = synthetic.write_model(store, "m", "Q8_0", {"w": (4096, 2048)}, seed=0)
    old = exported(source)
    point = mount(source=remote("ro,attr_timeout=60,entry_timeout=60"))
    with reader(point / names.view("m"), "direct") as read:
        assert read(0, 8192) == old[:8192]
        with source.open("r+b") as file:
            file.seek(1 << 20)
            file.write(bytes(source.stat().st_size - (1 << 20)))
        with pytest.raises(OSError, match="Input/output"):
            read(len(old) - 4096, 4096)
    new = exported(source)
    wait_until(lambda: (point / names.view("m")).read_bytes() == new)


def test_an_open_sees_a_write_that_cached_attributes_hide(versions, remote, mount):
    point = mount(source=remote("ro,attr_timeout=60,entry_timeout=60"))
    assert (point / names.view("m")).read_bytes() == exported(versions[0])
    wait_until(lambda: not status(point)["views"])
    overwrite(*versions)
    assert (point / names.view("m")).read_bytes() == exported(versions[1])


def test_a_download_becomes_a_view_when_it_is_complete(store, mount):
    content, point = tiny(), mount()
    write_files(store, {"m.sft": content[:-1]})
    wait_until((point / names.error("m")).exists, 1)
    write_files(store, {"m.sft.aria2": b"", "m.sft": content[:-16] + bytes(16)})
    wait_until(lambda: "still being downloaded" in (point / names.error("m")).read_text(), 1)
    assert not (point / names.view("m")).exists()
    write_files(store, {"m.sft": content})
    (store / "m.sft.aria2").unlink()
    wait_until((point / names.view("m")).exists, 1)
    assert (point / names.view("m")).read_bytes() == exported(store / "m.sft")
