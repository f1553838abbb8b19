"""What a cluster asks of `qfs status`: waiting, whose daemon it is, and metrics over HTTP."""

import contextlib
import os
import signal
import socket
import subprocess

import pytest

from tests.support import names
from tests.support.daemon import PATIENCE, wait_until
from tests.support.metrics import free_port, is_listening, request, scrape
from tests.support.mount import QFS, mounted, qfs, status


@contextlib.contextmanager
def running(*arguments):
    command = [QFS, "status", *map(str, arguments)]
    with subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE) as process:
        try:
            yield process
        finally:
            process.kill()


@contextlib.contextmanager
def listening(point, *options):
    port = free_port()
    with running("--prometheus", f"--listen=127.0.0.1:{port}", *options, point):
        wait_until(lambda: is_listening(port))
        yield port


def test_waiting_outlasts_a_missing_and_an_empty_folder(store, tmp_path):
    point = tmp_path / "mnt"
    with running("--wait", point) as waiter:
        assert b"No such file" in waiter.stderr.readline()
        point.mkdir()
        assert b"not a qfs mount point" in waiter.stderr.readline()
        assert waiter.poll() is None
        with mounted(store, point):
            assert waiter.wait(PATIENCE) == 0


@pytest.mark.skipif(os.geteuid() != 0, reason="another host name needs root")
def test_a_daemon_under_another_host_name_is_not_ones_own(mount):
    point = mount()
    assert qfs("status", "--own", point).returncode == 0
    elsewhere = ["unshare", "--uts", "sh", "-c", 'hostname other && exec "$@"', "sh"]
    assert qfs("status", point, launcher=elsewhere).returncode == 0
    result = qfs("status", "--own", "--prometheus", point, launcher=elsewhere, check=False)
    assert result.returncode == 1
    assert f"runs on {socket.gethostname()}, and this is other".encode() in result.stderr
    assert b"decoded_bytes" not in result.stdout


def test_scrapes_follow_the_mount(model, store, tmp_path):
    point = tmp_path / "mnt"
    with listening(point) as port:
        assert scrape(port) == {"qfs_up": 0}
        with mounted(store, point):
            (point / names.view("m")).read_bytes()
            metrics = scrape(port)
            assert metrics["qfs_up"] == 1
            assert 0 < metrics["qfs_decoded_bytes_total"] <= status(point)["decoded_bytes"]
            assert request(port, "/")[0] == 404
        assert scrape(port) == {"qfs_up": 0}


def test_silent_and_broken_clients_hold_up_nobody(mount):
    with listening(mount()) as port, contextlib.ExitStack() as stack:
        clients = []
        for beginning in [b"", b"GET /met"] * 20 + [b"\0\xff\n\n", b"x" * 20000]:
            clients.append(stack.enter_context(socket.create_connection(("127.0.0.1", port))))
            clients[-1].sendall(beginning)
        assert scrape(port)["qfs_up"] == 1
        clients[0].settimeout(PATIENCE / 2)
        assert clients[0].recv(1) == b"", "the oldest made room"
        clients[39].sendall(b"rics HTTP/1.1\r\n\r\n")
        assert clients[39].makefile("rb").readline() == b"HTTP/1.0 200 OK\r\n"


def test_a_hung_mount_is_scraped_as_down(mount):
    point = mount()
    worker = status(point)["worker_pid"]
    with listening(point, "--timeout=1") as port:
        os.kill(worker, signal.SIGSTOP)
        try:
            assert scrape(port) == {"qfs_up": 0}
        finally:
            os.kill(worker, signal.SIGCONT)
        wait_until(lambda: scrape(port)["qfs_up"])


@pytest.mark.parametrize(
    "options",
    [
        "--listen=127.0.0.1:9469",
        "--prometheus --wait --listen=127.0.0.1:9469",
        "--prometheus --listen=127.0.0.1",
        "--prometheus --listen=127.0.0.1:70000",
    ],
)
def test_wrong_ways_to_listen(tmp_path, options):
    result = qfs("status", *options.split(), tmp_path, check=False)
    assert result.returncode == 2
    assert b"--listen" in result.stderr


def test_a_port_that_is_taken(tmp_path):
    with listening(tmp_path) as port:
        result = qfs("status", "--prometheus", f"--listen=127.0.0.1:{port}", tmp_path, check=False)
    assert result.returncode == 1
    assert f"{port}: cannot listen there: Address already in use".encode() in result.stderr
