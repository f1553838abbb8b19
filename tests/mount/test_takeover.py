"""A new qfs takes a live mount over, or else the old one carries on."""

import contextlib
import mmap
import os
import signal
import socket
import struct
import subprocess
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from tests.mount.test_crashes import start_loads
from tests.support import names, synthetic
from tests.support.crashes import can_resend, descriptors, kill_worker
from tests.support.daemon import PATIENCE, has_ended, wait_until
from tests.support.loader import mapped
from tests.support.models import exported, tiny, write_files
from tests.support.mount import QFS, qfs, status
from tests.support.reading import read_direct

TERMS, END, REHEARSE, YIELD = range(4)
RECORD = struct.Struct("5Q")  # table, number, item, erase, request


def take_over(store, point, *options):
    """Returns once the old processes have ended."""
    old = status(point)
    processes = [os.pidfd_open(old[key]) for key in ("worker_pid", "supervisor_pid")]
    qfs("mount", "--take-over", *options, store, point)
    assert [has_ended(process) for process in processes] == [True, True]


def assert_refused(store, point, cause, *options):
    before = status(point)
    result = qfs("mount", "--take-over", *options, store, point, check=False)
    assert result.returncode == 1
    assert cause in result.stderr.decode()
    assert status(point)["worker_pid"] == before["worker_pid"]


def mounts_on(point):
    return Path("/proc/mounts").read_text().count(f" {point} ")


@contextlib.contextmanager
def under_load(store, point, tmp_path, first_way="mmap"):
    loads = start_loads(store, point, tmp_path, (first_way, "mmap", "read", "direct"))
    try:
        yield
    finally:
        results = [load.communicate(b"\n", PATIENCE) for load in loads]
    assert [errors for _, errors in results] == [b""] * 4
    assert all(int(rounds) > 0 for rounds, _ in results)


def test_no_request_is_lost_on_a_kernel_that_cannot_repeat_it(store, mount, tmp_path, faults):
    env = faults(OLD_KERNEL=1)
    point = mount(env=env)
    with under_load(store, point, tmp_path):
        for _ in range(20):
            qfs("mount", "--take-over", store, point, env=env)


@pytest.mark.parametrize("first_way", ["mmap", "loader"])
def test_readers_outlive_twenty_takeovers(first_way, store, mount, tmp_path):
    point = mount()
    idle = descriptors(status(point)["supervisor_pid"])
    with under_load(store, point, tmp_path, first_way):
        for _ in range(20):
            take_over(store, point)
    assert mounts_on(point) == 1
    now = status(point)
    assert (now["restarts"], now["read_errors"]) == (0, 0)
    # An idle pin keeps its one file.
    wait_until(lambda: descriptors(now["supervisor_pid"]) == idle + (now["pinned_bytes"] > 0))


def test_inodes_open_folders_and_deleted_sources_carry_over(store, mount):
    write_files(store, {"a/m.safetensors": tiny(), "a/config.json": b"{}", "n.sft": tiny(2)})
    expected = exported(store / "n.sft")
    point = mount("--cache-size", "1M")
    inodes = {path: path.stat().st_ino for path in (point / "a").rglob("*")}
    folder = os.open(point / "a" / names.folder("m"), os.O_RDONLY)
    with (point / names.view("n")).open("rb", 0) as view:
        (store / "n.sft").unlink()
        take_over(store, point, "--cache-size", "2M")
        if can_resend():
            kill_worker(point)
        assert view.read() == expected
    assert sorted(os.listdir(folder)) == ["config.json", "model.safetensors"]
    os.close(folder)
    assert {path: path.stat().st_ino for path in (point / "a").rglob("*")} == inodes
    assert status(point)["cache_capacity_bytes"] == 2 << 20


def test_a_pin_carries_over_and_is_not_made_again(store, mount, can_pin):
    source = synthetic.write_model(store, "m", "Q8_0", {"w": (2048, 2048)})
    point = mount()
    view = point / names.view("m")
    with mapped(view), mapped(view):
        assert_refused(store, point, "it has pinned views", "--no-pin")
        take_over(store, point)
        assert view.read_bytes() == exported(source)
    now = status(point)
    assert (now["pinned_bytes"], now["decoded_bytes"]) == (view.stat().st_size, 0)


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        (["--dtype", "f16"], "it differs in --dtype"),
        (["--replace"], "it differs in"),
        (["--raw-names"], "it differs in"),
        (["--allow-other"], "it differs in"),
        (["-o", "nonsense"], "not valid"),
        (["--device", "cuda:99"], "cannot use a GPU"),
        (["--socket", "/nowhere"], "has another --socket"),
    ],
)
def test_an_heir_that_cannot_serve_does_not_even_pause_the_mount(options, cause, store, mount):
    assert_refused(store, mount(), cause, *options)


def test_another_store_or_mount_is_refused(store, mount, tmp_path):
    (tmp_path / "other").mkdir()
    first, second = mount(), mount("--socket", tmp_path / "socket")
    assert_refused(tmp_path / "other", first, f"its store is {store}")
    assert_refused(store, first, "serves another mount", "--socket", tmp_path / "socket")
    assert_refused(second, second, "hides its own store")


def test_an_heir_that_would_give_another_view_is_refused(store, mount):
    """A write whose time is set back stands for a qfs that maps the file otherwise."""
    source = synthetic.write_model(store, "m", "Q8_0", {"before": (32, 32)})
    point, then, expected = mount(), source.stat(), exported(source)
    with (point / names.view("m")).open("rb") as view:
        with source.open("r+b") as file, mmap.mmap(file.fileno(), 0) as content:
            content[:] = content[:].replace(b"before", b"behind")
        os.utime(source, ns=(then.st_atime_ns, then.st_mtime_ns))
        assert_refused(store, point, "this qfs would not give the same view")
        assert view.read() == expected
    wait_until(lambda: not status(point)["views"])
    take_over(store, point)


def test_a_view_that_is_lost_already_does_not_stand_in_the_way(store, mount):
    source = synthetic.write_model(store, "m", "Q8_0", {"w": (32, 32)})
    point = mount()
    with (point / names.view("m")).open("rb"):
        os.truncate(source, 10)
        take_over(store, point)


def ask(heir, word):
    """Returns the number of descriptors that come with the end of the answer."""
    heir.send(RECORD.pack(0, word, 0, 0, 0))
    while True:
        message, fds, _, _ = socket.recv_fds(heir, 1 << 20, 1)
        for fd in fds:
            os.close(fd)
        if RECORD.unpack_from(message)[:2] == (0, END):
            return len(fds)


def connect(address):
    heir = socket.socket(socket.AF_UNIX, socket.SOCK_SEQPACKET)
    heir.settimeout(PATIENCE)
    heir.connect(str(address))
    return heir


@pytest.mark.parametrize("fate", ["dies", pytest.param("hangs", marks=pytest.mark.slow)])
def test_the_old_one_carries_on_if_its_heir_fails_half_way(fate, store, mount, tmp_path):
    point = mount("--socket", tmp_path / "socket")
    supervisor = status(point)["supervisor_pid"]
    with under_load(store, point, tmp_path):
        for _ in range(5 if fate == "dies" else 1):
            with connect(tmp_path / "socket") as heir:
                assert (ask(heir, REHEARSE), ask(heir, YIELD)) == (0, 1)
                if fate == "hangs":
                    heir.settimeout(3 * PATIENCE)
                    assert heir.recv(1) == b""
        assert (status(point)["supervisor_pid"], status(point)["restarts"]) == (supervisor, 0)
        with connect(tmp_path / "socket"):
            take_over(store, point, "--socket", tmp_path / "socket")


def test_a_qfs_with_another_ledger_is_refused(store, mount, tmp_path):
    point = mount()
    with socket.socket(socket.AF_UNIX, socket.SOCK_SEQPACKET) as old, ThreadPoolExecutor() as pool:
        old.settimeout(PATIENCE)
        old.bind(str(tmp_path / "socket"))
        old.listen()
        options = ("--socket", tmp_path / "socket")
        refused = pool.submit(assert_refused, store, point, "in different ways", *options)
        with old.accept()[0] as heir:
            heir.send(RECORD.pack(0, TERMS, 0, 0, 0) + b"\xff" * 4096)
            heir.send(RECORD.pack(0, END, 0, 0, 0))
            refused.result()


@pytest.mark.skipif(os.geteuid() != 0, reason="only root can be another user")
def test_another_user_is_told_nothing(mount):
    device = mount().stat().st_dev
    os.seteuid(12345)
    try:
        heir = connect(f"\0qfs/{os.major(device)}:{os.minor(device)}")
    finally:
        os.seteuid(0)
    with heir, contextlib.suppress(ConnectionError):
        heir.send(RECORD.pack(0, REHEARSE, 0, 0, 0))
        assert heir.recv(1) == b""


def test_a_service_manager_learns_of_the_heir_which_unmounts_in_the_end(model, store, tmp_path):
    point = tmp_path / "mnt"
    point.mkdir()
    with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as manager:
        manager.settimeout(PATIENCE)
        manager.bind(str(tmp_path / "notify"))
        command = [QFS, "mount", "-f", "--take-over", "--linger", store, point]
        old = subprocess.Popen(command, env=os.environ | {"NOTIFY_SOCKET": manager.getsockname()})
        try:
            assert manager.recv(99) == b"READY=1"
            qfs("mount", "--take-over", store, point)
            heir = status(point)["supervisor_pid"]
            assert manager.recv(99) == b"MAINPID=%d" % heir
            time.sleep(0.2)
            assert old.poll() is None
            old.terminate()
            assert old.wait(PATIENCE) == 0
            assert read_direct(point / names.view("m")) == exported(store / "m.gguf")
            os.kill(heir, signal.SIGTERM)
            wait_until(lambda: mounts_on(point) == 0)
        finally:
            old.kill()
            qfs("unmount", "--lazy", point, check=False)


@pytest.mark.parametrize("options", [[], ["--take-over"]], ids=str)
def test_simultaneous_mounts_do_not_stack(options, store, tmp_path):
    point = tmp_path / "mnt"
    point.mkdir()
    for _ in range(5):
        command = [QFS, "mount", *options, store, point]
        racers = [subprocess.Popen(command, stderr=subprocess.DEVNULL) for _ in range(4)]
        try:
            winners = [racer.wait(PATIENCE) for racer in racers].count(0)
            assert winners >= 1 if options else winners == 1
            assert mounts_on(point) == 1
            assert status(point)["store"] == str(store)
        finally:
            for _ in range(mounts_on(point)):
                qfs("unmount", "--lazy", point)
