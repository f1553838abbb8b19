"""How mounts start and end."""

import errno
import os
import signal
import socket
import subprocess
from pathlib import Path

import pytest

from tests.support import names
from tests.support.daemon import PATIENCE, foreground, has_ended, wait_until
from tests.support.models import exported
from tests.support.mount import QFS, TIMEOUT, mounted, qfs, status


def is_listed(point):
    """Unlike Path.is_mount(), this is true of a dead mount."""
    return f" {point} " in Path("/proc/self/mounts").read_text()


def is_dead(point):
    try:
        os.statvfs(point)
    except OSError as error:
        return error.errno == errno.ENOTCONN
    return False


def test_daemon_lets_go_of_its_surroundings(model, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with mounted(Path("store"), Path("mnt")) as point:
        # Only root may look into the worker.
        pid = status(point)["worker_pid" if os.geteuid() == 0 else "supervisor_pid"]
        assert [os.readlink(f"/proc/{pid}/fd/{fd}") for fd in range(3)] == ["/dev/null"] * 3
        assert os.readlink(f"/proc/{pid}/cwd") == "/"
        assert os.getsid(pid) != os.getsid(0)
        assert (point / names.view("m")).read_bytes() == exported(model)


def test_second_mount_on_one_point(store, mount):
    result = qfs("mount", store, mount(), check=False)
    assert result.returncode == 1
    assert b"already mounted" in result.stderr


@pytest.mark.parametrize("name", ["SIGTERM", "SIGINT", "SIGHUP"])
def test_signal_ends_a_foreground_mount(model, store, tmp_path, name):
    point = tmp_path / "mnt"
    with foreground(store, point, tmp_path / "log") as process:
        assert (point / names.view("m")).read_bytes() == exported(model)
        process.send_signal(signal.Signals[name])
        assert process.wait(PATIENCE) == 0
        assert not is_listed(point)


@pytest.mark.parametrize(
    "command", [[QFS, "unmount"], ["fusermount3", "-u"]], ids=["qfs", "fusermount3"]
)
def test_unmounting_ends_the_daemon(store, tmp_path, command):
    point = tmp_path / "mnt"
    with foreground(store, point, tmp_path / "log") as process:
        subprocess.run([*command, point], timeout=TIMEOUT, check=True)
        assert process.wait(PATIENCE) == 0
        assert not is_listed(point)


def test_busy_mount(model, mount):
    point = mount()
    with (point / names.view("m")).open("rb") as file:
        result = qfs("unmount", point, check=False)
        assert (result.returncode, is_listed(point)) == (1, True)
        assert b"it is busy" in result.stderr
        qfs("unmount", "--lazy", point)
        assert not is_listed(point)
        assert file.read() == exported(model)


@pytest.mark.parametrize("ending", ["", "/"], ids=["bare", "final slash"])
@pytest.mark.parametrize("remount", [False, True], ids=["unmount", "mount over it"])
def test_dead_mount(model, store, tmp_path, ending, remount):
    point = tmp_path / "mnt"
    with foreground(store, point, tmp_path / "log") as process:
        held = os.open(point / names.view("m"), os.O_PATH)
        worker = status(point)["worker_pid"]
        process.kill()
        process.wait()
        os.kill(worker, signal.SIGKILL)
        wait_until(lambda: is_dead(point))
        result = qfs("status", f"{point}{ending}", check=False)
        assert result.returncode == 1
        assert b"`qfs unmount`" in result.stderr
        if remount:
            qfs("mount", store, f"{point}{ending}")
            assert (point / names.view("m")).read_bytes() == exported(model)
        qfs("unmount", f"{point}{ending}")
        assert not is_listed(point)
        os.close(held)


def test_a_service_manager_is_told_when_it_is_ready(model, store, tmp_path, monkeypatch):
    with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as manager:
        manager.bind(f"\0qfs-test-{os.getpid()}")
        manager.settimeout(10)
        monkeypatch.setenv("NOTIFY_SOCKET", f"@qfs-test-{os.getpid()}")
        with foreground(store, tmp_path / "mnt", tmp_path / "log"):
            assert manager.recv(99) == b"READY=1"


@pytest.mark.parametrize("ending", ["signal", "unmount", "kill"])
def test_auto_unmount_ends_with_the_mount(store, mount, ending):
    helper = subprocess.check_output(["fusermount3", "-V"], text=True).split()[-1]
    if ending == "kill" and f"libfuse {helper}" not in qfs("--version").stdout.decode():
        pytest.skip("after a kill it is fusermount3 that unmounts, and this is another libfuse's")
    point = mount("-o", "auto_unmount")
    counters = status(point)
    supervisor = os.pidfd_open(counters["supervisor_pid"])
    if ending == "unmount":
        qfs("unmount", point)
    elif ending == "signal":
        os.kill(counters["supervisor_pid"], signal.SIGTERM)
    else:
        for role in ("supervisor", "worker"):
            os.kill(counters[f"{role}_pid"], signal.SIGKILL)
    assert has_ended(supervisor)
    wait_until(lambda: not is_listed(point))


@pytest.mark.parametrize("orphaned", [False, True], ids=["supervisor", "worker alone"])
def test_an_old_daemon_leaves_a_newer_mount_alone(store, mount, orphaned):
    (store / "file").write_text("text")
    point = mount()
    old = status(point)
    with (point / "file").open():
        qfs("unmount", "--lazy", point)
        qfs("mount", store, point)
        if orphaned:
            supervisor = os.pidfd_open(old["supervisor_pid"])
            os.kill(old["supervisor_pid"], signal.SIGKILL)
            assert has_ended(supervisor)
        pid = old["worker_pid" if orphaned else "supervisor_pid"]
        process = os.pidfd_open(pid)
        os.kill(pid, signal.SIGTERM)
        assert has_ended(process)
        assert (point / "file").read_text() == "text"
