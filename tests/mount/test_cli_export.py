"""qfs export streams, and replaces its output only with a whole view."""

import contextlib
import os
import pty
import signal
import subprocess

import pytest

from tests.support import handmade, names
from tests.support.daemon import process_figure, wait_until
from tests.support.models import exported, tiny, write_files
from tests.support.mount import QFS, TIMEOUT, qfs

EARLIER = {"out": b"an earlier export"}


@pytest.fixture
def folder(tmp_path):
    """Holds EARLIER."""
    write_files(tmp_path / "exports", EARLIER)
    return tmp_path / "exports"


@pytest.fixture
def huge(store):
    """A sparse model that takes seconds to export."""
    size = 4 << 30
    header = handmade.safetensors({"w": handmade.entry(shape=[size // 2], span=[0, size])})
    path = store / "huge.safetensors"
    path.write_bytes(header)
    os.truncate(path, len(header) + size)
    return path


def contents(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir()}


def export(model, output, *, launcher=(), **streams):
    command = [*launcher, QFS, "export", model, "-o", output]
    streams = {"stderr": subprocess.PIPE, **streams}
    return subprocess.run(command, timeout=TIMEOUT, check=False, **streams)


@contextlib.contextmanager
def exporting(model, output):
    """Gives the process once it is well under way."""
    # A shell starts background jobs with SIGINT ignored.
    command = ["env", "--default-signal", QFS, "export", model, "-o", output]
    with subprocess.Popen(command, stderr=subprocess.PIPE) as process:
        try:
            wait_until(lambda: process_figure(process.pid, "io", "wchar") > 1 << 20)
            yield process
        finally:
            process.kill()


@pytest.mark.parametrize("threads", [1, 7])
def test_file_and_standard_output_equal_the_view(model, mount, folder, threads):
    view = (mount() / names.view("m")).read_bytes()
    (folder / "out").chmod(0o600)
    for name in ("out", "new"):
        result = qfs("export", "--threads", threads, model, "-o", folder / name)
        assert result.stdout + result.stderr == b""
    assert contents(folder) == {"out": view, "new": view}
    assert (folder / "out").stat().st_mode & 0o777 == 0o600
    assert qfs("export", "--threads", threads, model, "-o", "-").stdout == view


def test_link_is_followed_and_never_replaced(model, folder, tmp_path):
    for target, code in (("out", 0), ("gone", 1)):
        link = tmp_path / f"to-{target}"
        link.symlink_to(f"exports/{target}")
        assert export(model, link).returncode == code
        assert link.is_symlink()
    assert contents(folder) == {"out": exported(model)}


@pytest.mark.parametrize("name", ["SIGINT", "SIGTERM", "SIGKILL"])
def test_interrupted(huge, folder, name):
    with exporting(huge, folder / "out") as process:
        assert process_figure(process.pid, "status", "VmHWM") < 64 << 10, "it does not stream"
        process.send_signal(signal.Signals[name])
        assert process.wait(TIMEOUT) == -signal.Signals[name]
    assert contents(folder) == EARLIER


def test_source_written_to_meanwhile(huge, folder):
    with exporting(huge, folder / "out") as process:
        os.truncate(huge, huge.stat().st_size + 1)
        assert process.wait(TIMEOUT) == 1
        assert b"written to while in use" in process.stderr.read()
    assert contents(folder) == EARLIER


def test_size_limit(model, folder):
    result = export(model, folder / "out", launcher=["prlimit", "--fsize=100000"])
    assert (result.returncode, contents(folder)) == (1, EARLIER)
    assert b"File too large" in result.stderr


def test_full_disk(model, folder):
    command = ["mount", "-t", "tmpfs", "-o", "size=256k", "tmpfs", folder]
    if subprocess.run(command, capture_output=True, timeout=TIMEOUT, check=False).returncode:
        pytest.skip("mounting a small tmpfs needs root")
    try:
        write_files(folder, EARLIER)
        result = export(model, folder / "out")
        assert (result.returncode, contents(folder)) == (1, EARLIER)
        assert b"No space left" in result.stderr
    finally:
        subprocess.run(["umount", folder], timeout=TIMEOUT, check=True)


@pytest.mark.parametrize(
    "output",
    [
        "m-00001-of-00002.sft",
        "m-00002-of-00002.sft",
        "../store/./m-00001-of-00002.sft",
        "here/m-00001-of-00002.sft",
        "symbolic",
        "hard",
        "config.json",
        "-",
        "/proc/self/fd/1",
    ],
)
def test_never_over_its_source(store, output):
    first = store / "m-00001-of-00002.sft"
    files = {first.name: tiny(), "m-00002-of-00002.sft": handmade.safetensors({})}
    files["config.json"] = b"{}"
    write_files(store, files)
    (store / "here").symlink_to(".")
    (store / "symbolic").symlink_to(first)
    (store / "hard").hardlink_to(first)
    with first.open("ab") as appending:
        result = export(first, output, cwd=store, stdout=appending)
    assert result.returncode == 1
    assert b"the model's own source" in result.stderr
    assert {name: (store / name).read_bytes() for name in files} == files


def on_terminal(model, output, stream):
    """The result of an export with one stream on a terminal, and what the terminal received."""
    screen, terminal = pty.openpty()
    with open(screen, "rb", buffering=0) as shown:
        result = export(model, output, **{stream: terminal})
        os.close(terminal)
        received = b""
        with contextlib.suppress(OSError):
            while chunk := shown.read(4096):
                received += chunk
    return result, received


def test_progress_bar_on_a_terminal(model, folder):
    result, received = on_terminal(model, folder / "out", "stderr")
    assert (result.returncode, contents(folder)) == (0, {"out": exported(model)})
    assert b"#] 100%" in received
    assert received.endswith(b"\n")


def test_no_weights_on_a_terminal(store):
    write_files(store, {"m.sft": tiny()})
    result, received = on_terminal(store / "m.sft", "-", "stdout")
    assert (result.returncode, received) == (1, b"")
    assert b"it is a terminal" in result.stderr
