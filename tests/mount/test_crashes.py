"""Open files, mappings and reads in flight carry on through the death of a worker."""

import contextlib
import errno
import json
import mmap
import os
import random
import signal
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from tests.support import names, synthetic
from tests.support.crashes import can_resend, descriptors, is_stopped, kill_worker
from tests.support.daemon import PATIENCE, has_ended, wait_until
from tests.support.models import exported, tiny, write_files
from tests.support.mount import qfs, status
from tests.support.reading import read_direct, reader

needs_resend = pytest.mark.skipif(not can_resend(), reason="a restart needs Linux 6.9")

LOAD = """
import mmap, os, select, sys
view, way, expected = sys.argv[1], sys.argv[2], open(sys.argv[3], "rb").read()
rounds = 0
print(flush=True)
while not select.select([sys.stdin], [], [], 0)[0]:
    if way == "loader":
        with open(view, "rb") as file, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_COPY):
            fd = os.open(view, os.O_RDONLY)
    else:
        fd = os.open(view, os.O_RDONLY | (os.O_DIRECT if way == "direct" else 0))
    os.posix_fadvise(fd, 0, 0, os.POSIX_FADV_DONTNEED)
    if way in ("mmap", "loader"):
        with mmap.mmap(fd, 0, access=mmap.ACCESS_COPY) as mapped:
            assert mapped[:] == expected
    else:
        assert b"".join(iter(lambda: os.read(fd, 8 << 20), b"")) == expected
    os.close(fd)
    assert os.path.basename(view) in os.listdir(os.path.dirname(view))
    rounds += 1
print(rounds)
"""


def start_loads(store, point, tmp_path, ways=("mmap", "mmap", "read", "direct")):
    source = synthetic.write_model(store, "m", "Q4_K", {f"{i}": (512, 2048) for i in range(12)})
    qfs("export", source, "-o", tmp_path / "expected")
    loads = [
        subprocess.Popen(
            [sys.executable, "-c", LOAD, point / names.view("m"), way, tmp_path / "expected"],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
        )
        for way in ways
    ]
    for load in loads:
        load.stdout.readline()
    return loads


@pytest.mark.parametrize("first_way", ["mmap", "loader"])
@needs_resend
def test_a_hundred_kills_under_load(store, mount, tmp_path, first_way):
    point = mount()
    supervisor = status(point)["supervisor_pid"]
    idle = descriptors(supervisor)
    loads = start_loads(store, point, tmp_path, (first_way, "mmap", "read", "direct"))
    moments = random.Random(5)
    try:
        for _ in range(100):
            time.sleep(moments.uniform(0, 0.05))
            kill_worker(point)
    finally:
        results = [load.communicate(b"\n", PATIENCE) for load in loads]
    assert [
        (load.returncode, errors) for load, (_, errors) in zip(loads, results, strict=True)
    ] == [(0, b"")] * 4
    assert all(int(rounds) > 0 for rounds, _ in results)
    assert status(point)["restarts"] == 100
    # An idle pin keeps its one file.
    wait_until(lambda: descriptors(supervisor) == idle + (status(point)["pinned_bytes"] > 0))


@pytest.mark.parametrize(
    "victims", [["worker_pid", "supervisor_pid"], ["supervisor_pid", "worker_pid"]]
)
@pytest.mark.parametrize("attempt", range(3))
def test_nothing_hangs_when_all_are_killed(store, mount, tmp_path, victims, attempt):
    point = mount()
    loads = start_loads(store, point, tmp_path)
    time.sleep(0.02 * attempt)
    counters = status(point)
    processes = [os.pidfd_open(counters[victim]) for victim in victims]
    # Stopped, the supervisor cannot fork a worker that this test knows nothing of.
    os.kill(counters["supervisor_pid"], signal.SIGSTOP)
    for process in processes:
        signal.pidfd_send_signal(process, signal.SIGKILL)
    assert all(has_ended(process) for process in processes)
    for load in loads:
        assert load.wait(PATIENCE) != 0
        assert b"AssertionError" not in load.communicate()[1]
    assert qfs("status", point, check=False).returncode == 1

    qfs("mount", store, point)
    assert (point / names.view("m")).read_bytes() == (tmp_path / "expected").read_bytes()


def test_a_worker_carries_on_without_its_supervisor(model, mount):
    point = mount()
    counters = status(point)
    os.kill(counters["supervisor_pid"], signal.SIGKILL)
    assert (point / names.view("m")).read_bytes() == exported(model)
    os.kill(counters["worker_pid"], signal.SIGTERM)
    wait_until(lambda: f" {point} " not in Path("/proc/mounts").read_text())


@needs_resend
def test_what_is_open_outlives_both_its_source_and_the_worker(store, mount):
    files = {"m.sft": tiny(3), "config.json": b'{"a": 1}', "bad.gguf": b"", "notes": b"text"}
    write_files(store / "deep", files)
    point = mount()
    shown = [names.view("m"), names.folder("m") + "/config.json", names.error("bad"), "notes"]
    expected = [read_direct(point / "deep" / name) for name in shown]
    opened = [os.open(point / "deep" / name, os.O_RDONLY | os.O_DIRECT) for name in shown]
    write_files(store, {"new": tiny(4)})
    (store / "new").rename(store / "deep" / "m.sft")
    for name in list(files)[1:]:
        (store / "deep" / name).unlink()
    for _ in range(2):
        kill_worker(point)
        assert [os.pread(fd, 9999, 0) for fd in opened] == expected
    replaced = exported(store / "deep" / "m.sft")
    wait_until(lambda: (point / "deep" / names.view("m")).read_bytes() == replaced, 1)
    for fd in opened:
        os.close(fd)


@needs_resend
def test_inodes_and_open_folders_stay_valid(store, mount):
    write_files(store / "a" / "b", {"m.sft": tiny(), "vocab.txt": b"v"})
    point = mount()
    folder = point / "a" / "b" / names.folder("m")
    inodes = {path: path.stat().st_ino for path in point.rglob("*")}
    held = os.open(folder, os.O_RDONLY)
    unopened = os.open(folder / "vocab.txt", os.O_PATH)
    kill_worker(point)
    assert sorted(os.listdir(held)) == ["model.safetensors", "vocab.txt"]
    assert Path(f"/proc/self/fd/{unopened}").read_bytes() == b"v"
    assert {path: path.stat().st_ino for path in point.rglob("*")} == inodes
    os.close(held)
    os.close(unopened)


@needs_resend
def test_a_source_rewritten_meanwhile_gives_an_error(store, mount):
    write_files(store, {"m.sft": tiny(1)})
    point = mount()
    with reader(point / names.view("m"), "direct") as read:
        time.sleep(0.02)
        write_files(store, {"m.sft": tiny(2)})
        kill_worker(point)
        with pytest.raises(OSError, match="Input/output"):
            read(0, 9999)


@needs_resend
def test_a_pinned_view_stays_pinned(model, pinning):
    point = pinning()
    with (
        (point / names.view("m")).open("rb") as file,
        mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_COPY) as mapped,
    ):
        kill_worker(point)
        assert (point / names.view("m")).read_bytes() == mapped[:] == exported(model)
        assert status(point)["decoded_bytes"] == 0
    wait_until(lambda: status(point)["pinned_bytes"] == 0)


@pytest.mark.parametrize("number", [signal.SIGABRT, signal.SIGKILL], ids=["abort", "out of memory"])
@pytest.mark.parametrize("offset", [0, 100_000], ids=["header", "weights"])
@needs_resend
def test_a_deadly_model_is_set_aside_and_no_other(store, mount, tmp_path, faults, number, offset):
    deadly = synthetic.write_model(store, "deadly", "Q4_K", {"w": (512, 2048)}, seed=1)
    point = mount(env=faults(DEADLY="deadly.gguf", SIGNAL=int(number), FROM=offset))
    (store / "other").mkdir()
    loads = start_loads(store / "other", point / "other", tmp_path)
    with pytest.raises(OSError) as failure:  # noqa: PT011
        read_direct(point / names.view("deadly"))
    assert failure.value.errno == (errno.EIO if offset else errno.ENOENT)
    assert "deadly.gguf: it was set aside" in (point / names.error("deadly")).read_text()
    assert [load.communicate(b"\n", PATIENCE)[1] for load in loads] == [b""] * 4
    assert [load.returncode for load in loads] == [0] * 4
    write_files(store, {"new": b""})
    (store / "new").rename(deadly)
    wait_until(lambda: "set aside" not in (point / names.error("deadly")).read_text())


def test_an_old_kernel_ends_the_mount_in_place_of_hanging(store, mount, tmp_path, faults):
    point = mount(env=faults(OLD_KERNEL=1))
    loads = start_loads(store, point, tmp_path)
    counters = status(point)
    supervisor = os.pidfd_open(counters["supervisor_pid"])
    os.kill(counters["worker_pid"], signal.SIGKILL)
    assert has_ended(supervisor)
    for load in loads:
        assert load.wait(PATIENCE) != 0
        load.communicate()
    assert not point.is_mount()


def test_a_write_under_way_leaves_no_old_bytes_in_the_new_view(store, mount, tmp_path):
    """The write is held up after it has set the file's time: its buffer is on a stopped mount."""
    if subprocess.check_output(["stat", "-fc", "%T", store]).strip() not in (b"ext2/ext3", b"xfs"):
        pytest.skip("only ext4 and XFS tell of a write that is under way")
    (tmp_path / "new").mkdir()
    source, new = (
        synthetic.write_model(folder, "m", "Q8_0", {"w": (256, 256)}, seed)
        for seed, folder in enumerate((store, tmp_path / "new"))
    )
    point, slow = mount(), mount(source=new.parent)
    view, worker = point / names.view("m"), status(slow)["worker_pid"]
    before = source.stat().st_mtime_ns
    with (
        (slow / new.name).open("rb") as file,
        mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as buffer,
        source.open("r+b", buffering=0) as target,
        ThreadPoolExecutor(1) as pool,
    ):
        os.kill(worker, signal.SIGSTOP)
        try:
            wait_until(lambda: is_stopped(worker))
            pool.submit(target.write, buffer)
            wait_until(lambda: source.stat().st_mtime_ns != before)
            with contextlib.suppress(FileNotFoundError):
                view.read_bytes()
        finally:
            os.kill(worker, signal.SIGCONT)
    expected = exported(new)
    wait_until(lambda: view.exists() and view.read_bytes() == expected)


def test_deleted_names_are_forgotten_though_the_kernel_remembers_them(store, mount):
    (store / "kept").mkdir()
    point = mount()
    kept = os.open(point / "kept", os.O_RDONLY)
    handles = []
    for number in range(300):
        (store / f"{number}").touch()
        handles.append(os.open(point / f"{number}", os.O_PATH))
    shown = os.open(point / "0", os.O_RDONLY)
    for number in range(300):
        (store / f"{number}").unlink()
    for number in range(900):
        (store / f"later {number}").touch()
        (point / f"later {number}").stat()

    def is_known(fd):
        try:
            return bool(os.fstat(fd))
        except OSError as error:
            if error.errno != errno.ESTALE:
                raise
            return False

    wait_until(lambda: not any(map(is_known, handles[1:])))
    if can_resend():
        kill_worker(point)
    assert (os.listdir(kept), os.read(shown, 1)) == ([], b"")
    for fd in (kept, shown, *handles):
        os.close(fd)


def test_links_that_lead_nowhere_are_absent(store, mount):
    write_files(store, {"m.gguf.aria2": b""})
    for name, target in {"m.gguf": "gone", "loop": "loop", "below": "m.gguf.aria2/x"}.items():
        (store / name).symlink_to(target)
    point = mount()
    assert os.listdir(point) == ["m.gguf.aria2"]
    for name in ("m.gguf", "loop", "below"):
        with pytest.raises(FileNotFoundError):
            (point / name).stat()


def test_a_worker_never_waits_to_dump_core(store):
    """Linux gives root the /proc files of a process that may not dump, whatever its group."""
    launcher = ["setpriv", "--regid=1", "--clear-groups"] if os.geteuid() == 0 else []
    qfs("mount", store, store, launcher=launcher)
    try:
        counters = json.loads(qfs("status", "--json", store, launcher=launcher).stdout)
        groups = [
            os.stat(f"/proc/{counters[f'{role}_pid']}/fd").st_gid
            for role in ("supervisor", "worker")
        ]
        assert groups[0] != groups[1] == 0
    finally:
        qfs("unmount", "--lazy", store, launcher=launcher)
