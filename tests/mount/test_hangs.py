"""A store that hangs stops only its own readers."""

import contextlib
import ctypes
import os
import signal
import subprocess
import sys
import time
import zlib
from pathlib import Path

import pytest

from tests.support import digest_reader, names, synthetic
from tests.support.daemon import PATIENCE, process_figure, wait_until
from tests.support.faults import shared_structure
from tests.support.mount import QFS, qfs, status

READ, OPEN, STAT, LIST, CLOSE = 1, 2, 4, 8, 16
EVERYTHING = READ | OPEN | STAT | LIST | CLOSE
MIB = 1 << 20
WAYS = ("read", "mmap", "pages", "direct")
HUNG, NEIGHBOUR, LOCAL = "far/hang/m", "far/m", "m"


class Hang(ctypes.Structure):
    """As in hanging_store.c."""

    _fields_ = tuple((name, ctypes.c_int) for name in ("calls", "start", "all", "hanging"))


@pytest.fixture(scope="module")
def parts(tmp_path_factory):
    """The store's program, a model, and the bytes of its view."""
    folder = tmp_path_factory.mktemp("hangs")
    flags = subprocess.check_output(["pkg-config", "--cflags", "--libs", "fuse3"], text=True)
    source = Path(__file__).with_name("hanging_store.c")
    subprocess.run(["cc", "-D_GNU_SOURCE", source, "-o", folder / "fs", *flags.split()], check=True)
    model = synthetic.write_model(folder, "m", "Q8_0", {f"w{i}": (256, 2048) for i in range(32)})
    return folder / "fs", model, qfs("export", model, "-o", "-").stdout


class Rig:
    """One model three times: on a disk, on a sub-mount, and in the folder there that may hang."""

    def __init__(self, parts, store, tmp_path, cleanup):
        program, model, self.view = parts
        self.store, self.point, self.cleanup = store, tmp_path / "mnt", cleanup
        self.hang = shared_structure(Hang, tmp_path / "control")
        self.backing = tmp_path / "backing"
        for folder in (self.backing / "hang", store / "far", self.point):
            folder.mkdir(parents=True)
        for folder in (store, self.backing, self.backing / "hang"):
            (folder / model.name).hardlink_to(model)
        settings = {"BACKING": str(self.backing), "CONTROL": str(tmp_path / "control")}
        self.start(program, "-f", "-o", "ro,max_threads=1000", store / "far", env=settings)
        cleanup.callback(subprocess.run, ["fusermount3", "-quz", store / "far"], timeout=PATIENCE)
        wait_until((store / "far").is_mount)

    def start(self, *command, env=None):
        process = subprocess.Popen(list(map(str, command)), stdout=subprocess.PIPE, env=env)
        self.cleanup.callback(process.communicate, timeout=PATIENCE)
        self.cleanup.callback(process.kill)
        return process

    def mount(self, *options, below=".", env=None):
        self.daemon = self.start(
            QFS, "mount", "-f", "--threads=4", *options, self.store / below, self.point, env=env
        )
        self.cleanup.callback(self.daemon.wait, PATIENCE)
        self.cleanup.callback(self.daemon.terminate)
        wait_until(self.is_mounted)
        self.worker = status(self.point)["worker_pid"]

    def is_mounted(self):
        return f" {self.point} " in Path("/proc/self/mounts").read_text()

    def path(self, model):
        return self.point / names.view(model)

    def read(self, model, way="read", start=0, size=64 * MIB):
        script = digest_reader.__file__
        reader = self.start(sys.executable, "-IS", script, way, self.path(model), start, size)
        reader.expected = zlib.crc32(self.view[start : start + size])
        return reader

    def hang_in_weights(self):
        subprocess.run(["stat", self.path(HUNG)], check=True, timeout=PATIENCE)
        self.hang.start, self.hang.calls = 4 * MIB, READ

    def stuck(self):
        return status(self.point)["stuck_requests"]

    def threads(self):
        return process_figure(self.worker, "status", "Threads")


@pytest.fixture
def rig(parts, store, tmp_path):
    with contextlib.ExitStack() as cleanup:
        made = Rig(parts, store, tmp_path, cleanup)
        yield made
        made.hang.calls = 0


def check(*readers):
    for reader in readers:
        assert reader.wait(PATIENCE) == 0
        assert int(reader.stdout.read()) == reader.expected


def test_many_stuck_readers_stop_no_other_and_then_get_their_bytes(rig):
    rig.mount()
    rig.hang_in_weights()
    readers = [rig.read(HUNG, way, (12 + 4 * i) * MIB, MIB) for i, way in enumerate(WAYS)]
    readers += [rig.read(HUNG, "direct", 12 * MIB, 20 * MIB) for _ in range(10)]
    wait_until(lambda: rig.stuck() >= 200)
    check(*[rig.read(NEIGHBOUR, way, 4 * i * MIB, MIB) for i, way in enumerate(WAYS)])
    check(rig.read(LOCAL))
    assert rig.threads() < 50
    for reader in readers:
        assert reader.poll() is None
        reader.send_signal(signal.SIGUSR1)
    time.sleep(0.5)
    rig.hang.calls = 0
    check(*readers, rig.read(HUNG))
    wait_until(lambda: rig.stuck() == 0)
    assert status(rig.point)["read_errors"] == status(rig.point)["restarts"] == 0


def test_stuck_readers_can_be_killed(rig):
    rig.mount()
    rig.hang_in_weights()
    readers = [rig.read(HUNG, way, (12 + 4 * i) * MIB, 2 * MIB) for i, way in enumerate(WAYS)]
    wait_until(lambda: rig.stuck() >= len(WAYS))
    for reader in readers:
        reader.terminate()
    assert [reader.wait(PATIENCE) for reader in readers] == [-signal.SIGTERM] * len(WAYS)
    rig.hang.calls = 0
    check(rig.read(HUNG))
    wait_until(lambda: status(rig.point)["views"] == [])
    assert status(rig.point)["read_errors"] == status(rig.point)["restarts"] == 0


def test_files_stay_open_under_the_read_of_a_killed_reader(rig):
    rig.mount()
    rig.hang_in_weights()
    reader = rig.read(HUNG, "direct", 12 * MIB, 2 * MIB)
    wait_until(lambda: rig.stuck() == 2)
    reader.kill()
    reader.wait(PATIENCE)
    check(rig.read(LOCAL, size=MIB))
    assert names.view(HUNG) in [row["view"] for row in status(rig.point)["views"]]
    rig.hang.calls = 0
    wait_until(lambda: status(rig.point)["views"] == [])
    assert status(rig.point)["read_errors"] == 0


@pytest.mark.parametrize(
    ("calls", "is_whole"),
    [
        pytest.param(READ, False, id="parse", marks=pytest.mark.slow),
        pytest.param(OPEN, False, id="open", marks=pytest.mark.slow),
        pytest.param(STAT, False, id="stat", marks=pytest.mark.slow),
        pytest.param(LIST, False, id="list", marks=pytest.mark.slow),
        pytest.param(EVERYTHING, True, id="sub-mount"),
    ],
)
def test_a_hang_in_any_call_stops_only_its_own_readers(rig, calls, is_whole):
    rig.mount()
    rig.hang.all, rig.hang.calls = is_whole, calls
    first = rig.read(HUNG, size=MIB)
    wait_until(rig.stuck)
    readers = [rig.read(HUNG, size=MIB) for _ in range(2)]
    listers = [rig.start("ls", "-l", rig.point / "far/hang") for _ in range(6)]
    check(rig.read(LOCAL if is_whole else NEIGHBOUR))
    first.kill()
    assert first.wait(PATIENCE) == -signal.SIGKILL
    rig.hang.calls = 0
    check(*readers)
    for lister in listers:
        assert names.view("m").encode() in lister.communicate(timeout=PATIENCE)[0]


def test_a_hang_in_close_stops_no_other(rig):
    """The supervisor closes sources too, and must go on taking records: one for each new name."""
    for number in range(2000):
        (rig.store / f"{number}.txt").touch()
    rig.mount()
    with rig.path(HUNG).open("rb"):
        rig.hang.calls = CLOSE
    wait_until(lambda: rig.hang.hanging == 2)
    assert b"1999.txt" in rig.start("ls", rig.point).communicate(timeout=PATIENCE)[0]
    check(rig.read(NEIGHBOUR))


@pytest.mark.slow
def test_more_hung_names_than_there_can_be_threads(rig, is_sanitized):
    rig.mount()
    rig.hang.calls = STAT
    paths = [rig.point / f"far/hang/{i}" for i in range(600)]
    askers = [rig.start("test", "!", "-e", path) for path in paths]
    wait_until(lambda: rig.stuck() >= len(paths), 6 * PATIENCE)
    assert rig.threads() < 550
    assert is_sanitized or process_figure(rig.worker, "status", "RssAnon") < 100 << 10
    rig.hang.calls = 0
    assert {asker.wait(PATIENCE) for asker in askers} == {0}
    wait_until(lambda: rig.stuck() == 0 and rig.threads() < 20)


@pytest.mark.parametrize("options", [pytest.param([], marks=pytest.mark.slow), ["--allow-other"]])
def test_status_and_unmount_answer_when_the_whole_store_hangs(rig, options):
    if options and os.geteuid() != 0:
        pytest.skip("--allow-other may need root")
    rig.mount(*options, below="far")
    rig.hang.all, rig.hang.calls = True, EVERYTHING
    reader = rig.read("m")
    wait_until(lambda: rig.hang.hanging)
    time.sleep(0.6)
    asked = qfs("status", "--json", rig.point, check=False)
    assert b"stuck_requests" in asked.stdout, asked.stderr
    reader.kill()
    reader.wait(PATIENCE)
    assert rig.start(QFS, "unmount", rig.point).wait(PATIENCE) == 0
    assert not rig.is_mounted()


@pytest.mark.slow
@pytest.mark.parametrize("calls", [READ, EVERYTHING])
@pytest.mark.parametrize("is_to_worker", [False, True])
def test_sigterm_ends_a_stuck_mount(rig, calls, is_to_worker):
    rig.mount()
    rig.hang_in_weights()
    rig.hang.calls = calls
    readers = [rig.read(HUNG, way) for way in ("read", "direct")]
    wait_until(rig.stuck)
    os.kill(rig.worker if is_to_worker else rig.daemon.pid, signal.SIGTERM)
    assert rig.daemon.wait(PATIENCE) == 0
    assert not rig.is_mounted()
    for reader in readers:
        reader.wait(PATIENCE)


@pytest.mark.slow
def test_a_stuck_pin_stops_no_other(rig, can_pin):
    del can_pin  # Named so that it skips.
    rig.mount("--pin=*")
    rig.hang_in_weights()
    killed, patient = rig.read(HUNG), rig.read(HUNG)
    wait_until(lambda: rig.hang.hanging)
    check(rig.read(NEIGHBOUR))
    assert status(rig.point)["pinned_bytes"] == len(rig.view)
    killed.kill()
    killed.wait(PATIENCE)
    rig.hang.calls = 0
    check(patient)


@pytest.mark.slow
def test_others_are_still_run_ahead_of(rig):
    def announce_load(file):
        os.posix_fadvise(file.fileno(), 0, 0, os.POSIX_FADV_RANDOM)
        for tensor in range(3, 12):
            os.pread(file.fileno(), 2, len(rig.view) % MIB + tensor * MIB)

    rig.mount("--threads=1")
    rig.hang.start, rig.hang.calls = 8 * MIB, READ
    with rig.path(HUNG).open("rb") as hung, rig.path(LOCAL).open("rb") as local:
        announce_load(hung)
        wait_until(rig.stuck)
        time.sleep(2.5)
        before = status(rig.point)
        assert before["threads_ahead"] == 1
        announce_load(local)
        wanted = before["served_bytes"] + len(rig.view) * 0.9
        wait_until(lambda: status(rig.point)["served_bytes"] > wanted)
        rig.hang.calls = 0
        assert hung.read() == rig.view


@pytest.mark.slow
def test_a_stuck_sweep_does_not_keep_qfs_from_ending(rig):
    """So many new names have the worker check them all against the store."""
    for number in range(300):
        (rig.backing / f"hang/{number}").touch()
    rig.mount()
    subprocess.run(["ls", rig.point / "far/hang"], check=True, timeout=PATIENCE)
    rig.hang.calls = STAT
    wait_until(lambda: rig.hang.hanging)
    check(rig.read(NEIGHBOUR))
    rig.daemon.terminate()
    assert rig.daemon.wait(PATIENCE) == 0


@pytest.mark.parametrize("kernel", [pytest.param("new", marks=pytest.mark.slow), "old"])
def test_a_stuck_mount_can_be_taken_over(rig, faults, kernel):
    env = os.environ | faults(OLD_KERNEL=1) if kernel == "old" else None
    rig.mount(env=env)
    rig.hang_in_weights()
    readers = [rig.read(HUNG, way) for way in ("mmap", "direct")]
    for _ in range(2):
        wait_until(lambda: rig.stuck() > 20)
        old = rig.worker
        rig.mount("--take-over", env=env)
        wait_until(lambda old=old: status(rig.point)["worker_pid"] != old, 3 * PATIENCE)
        rig.worker = status(rig.point)["worker_pid"]
    check(rig.read(NEIGHBOUR))
    rig.hang.calls = 0
    check(*readers)
    wait_until(lambda: status(rig.point)["views"] == [])
