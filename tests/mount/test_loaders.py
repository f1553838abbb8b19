"""With no options, a loader gets huge pages where that is safe, and other readers cost nothing."""

import contextlib
import copy
import os
import signal
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor

import pytest
import transformers
from safetensors import safe_open
from safetensors.torch import load, load_file

from tests.support import loader, names, synthetic
from tests.support.crashes import kill_worker
from tests.support.daemon import PATIENCE, wait_until
from tests.support.loader import loaded, mapped
from tests.support.models import exported
from tests.support.mount import QFS, qfs, status
from tests.support.tensors import assert_same

pytestmark = pytest.mark.usefixtures("can_pin")

MIB = 1 << 20
LITTLE = 3 * MIB


def write(store, name="m", mebibytes=32, seed=0):
    shapes = {f"layer.{i}.weight": (1024, 4096 + 256 * seed) for i in range(mebibytes // 8)}
    return synthetic.write_model(store, name, "Q4_K", shapes)


@pytest.fixture
def source(store):
    return write(store)


def routes(point):
    return {row["view"]: (row["served_from"], row["why"]) for row in status(point)["views"]}


def pinned(point):
    return {name for name, (memory, _) in routes(point).items() if memory == "huge pages"}


@contextlib.contextmanager
def loading(view, source, launcher=()):
    """Another process, which prints whether the bytes are right."""
    expected = source.parent.parent / f"{source.stem}.expected"
    if not expected.exists():
        qfs("export", source, "-o", expected)
    command = [*launcher, sys.executable, loader.__file__, view, expected]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as process:
        try:
            yield process
        finally:
            process.kill()


def is_right(process):
    return process.stdout.readline() == b"True\n"


@pytest.fixture
def gate(tmp_path):
    """While this file exists, a mount with the environment `gated` cannot read slow.gguf's tail."""
    path = tmp_path / "gate"
    path.touch()
    yield path
    path.unlink(missing_ok=True)


@pytest.fixture
def gated(faults, gate):
    return faults(DEADLY="slow.gguf", FROM=4 * MIB, GATE=gate)


def await_fill(point, name):
    wait_until(lambda: routes(point).get(names.view(name), "  ")[1] == "it is still being pinned")
    wait_until(lambda: status(point)["decoded_bytes"] > 2 * MIB)


@pytest.mark.parametrize("name", [names.view("m"), names.folder("m") + "/model.safetensors"])
def test_safetensors_gets_huge_pages(store, mount, name):
    source = synthetic.write_model(store, "m", "nf4", {"a.weight": (4096, 4096)})
    point = mount()
    inode = (point / name).stat().st_ino
    assert_same(load_file(point / name), load(exported(source)))
    assert list(routes(point).values()) == [("huge pages", "a loader opened it")]
    assert status(point)["served_bytes"] < LITTLE
    assert (point / name).stat().st_ino == inode
    assert b"huge pages" in qfs("status", point).stdout


def test_transformers_gets_huge_pages(store, mount):
    config = transformers.LlamaConfig(
        vocab_size=4096, hidden_size=256, intermediate_size=512, num_hidden_layers=2
    )
    original = transformers.LlamaForCausalLM(config).bfloat16()
    copy.deepcopy(original).float().save_pretrained(store)
    point = mount()
    model = transformers.AutoModelForCausalLM.from_pretrained(point / names.folder("model"))
    assert_same(model.state_dict(), original.state_dict())
    assert pinned(point) == {names.view("model")}


def test_the_pread_back_end_gets_the_same_tensors(source, mount):
    assert_same(load_file(mount() / names.view("m"), backend="pread"), load(exported(source)))


def test_other_readers_decode_next_to_nothing(source, mount):
    point = mount()
    view = point / names.view("m")
    os.listdir(point)
    with view.open("rb") as once, view.open("rb") as twice:
        assert once.read(8) == twice.read(8)
        assert routes(point) == {view.name: ("page cache", "no loader has opened it")}
    for _ in range(20):
        with mapped(view) as memory:
            assert memory[8:9] == b"{"
    with safe_open(view, "numpy") as file:
        assert len(file.keys()) == 4
    assert not pinned(point)
    assert status(point)["decoded_bytes"] < LITTLE


def test_no_pin(source, mount):
    point = mount("--no-pin")
    with loaded(point / names.view("m")) as memory:
        assert memory[:] == exported(source)
        assert routes(point) == {names.view("m"): ("page cache", "the mount has --no-pin")}
    assert qfs("mount", "--no-pin", "--pin", "*", point, point, check=False).returncode == 2


def test_a_view_in_the_page_cache_is_not_decoded_again(source, mount):
    point = mount("--cache-size", "0")
    view = point / names.view("m")
    qfs("warm", view)
    with loaded(view):
        assert routes(point) == {view.name: ("page cache", "most of it was there already")}
    with view.open("rb") as file:
        os.posix_fadvise(file.fileno(), 0, 0, os.POSIX_FADV_DONTNEED)
    with loaded(view) as memory:
        assert pinned(point) == {view.name}
        assert memory[:] == exported(source)


def test_an_idle_pin_outlasts_a_pause_and_a_worker(source, mount):
    point = mount()
    view = point / names.view("m")
    with loaded(view):
        pass
    time.sleep(2.5)  # Longer than --pin keeps one.
    kill_worker(point)
    with loaded(view) as memory:
        assert memory[:] == view.read_bytes() == exported(source)
    assert status(point)["decoded_bytes"] == status(point)["served_bytes"] == 0


def test_eight_loaders_share_one_decode(store, mount):
    source = write(store, mebibytes=128)
    point = mount("--cache-size", "0")
    view = point / names.view("m")
    with contextlib.ExitStack() as stack:
        loaders = [stack.enter_context(loading(view, source)) for _ in range(8)]
        assert all(map(is_right, loaders))
    assert status(point)["decoded_bytes"] < view.stat().st_size + LITTLE


def test_a_reader_that_came_first_carries_on(source, mount):
    view, expected = mount() / names.view("m"), exported(source)
    with view.open("rb") as earlier, loaded(view) as memory:
        assert pinned(view.parent) == {view.name}
        assert memory[:] == earlier.read() == expected
        with open(f"/proc/self/fd/{earlier.fileno()}", "rb") as again:
            assert again.read() == expected


def test_a_view_that_is_bind_mounted_alone(source, mount, tmp_path):
    point = mount()
    alone = tmp_path / "alone.safetensors"
    alone.touch()
    script = f'mount --bind "{point / names.view("m")}" "{alone}" && exec "$@"'
    with loading(alone, source, ["unshare", "--mount", "sh", "-c", script, "sh"]) as process:
        assert is_right(process)
        wait_until(lambda: not pinned(point))


def test_qfs_in_a_container_that_cannot_see_its_readers(source, store, tmp_path):
    point = tmp_path / "mnt"
    point.mkdir()
    command = ["unshare", "--pid", "--fork", QFS, "mount", "-f", store, point]
    with subprocess.Popen(command):
        try:
            wait_until(point.is_mount)
            view = point / names.view("m")
            for _ in range(20):
                with view.open("rb") as file:
                    file.read(8)
            assert not pinned(point)
            with loaded(view) as memory:
                assert pinned(point) == {view.name}
                assert memory[:] == exported(source)
        finally:
            qfs("unmount", "--lazy", point, check=False)


def test_pins_take_a_third_of_the_memory_and_idle_ones_make_way(store, mount, limited):
    sources = {name: write(store, name, 64) for name in "abc"}
    a, b, c = map(names.view, "abc")
    with limited(512 * MIB):
        point = mount()
    with loaded(point / a), loaded(point / b), loaded(point / c) as memory:
        assert pinned(point) == {a, b}
        assert "a third of the available memory" in routes(point)[c][1]
        assert memory[:MIB] == exported(sources["c"])[:MIB]
    wait_until(lambda: c not in routes(point))
    with loaded(point / a), loaded(point / c):
        assert pinned(point) == {a, c}


def test_an_idle_pin_goes_when_memory_gets_short(store, mount, limited):
    write(store, "idle", 64)
    write(store, "busy", 64)
    hog = "import sys; memory = b'x' * (200 << 20); sys.stdin.readline()"
    with limited(512 * MIB):
        point = mount()
        waiting = subprocess.Popen([sys.executable, "-c", f"input(); {hog}"], stdin=subprocess.PIPE)
    with waiting, loaded(point / names.view("busy")):
        with loaded(point / names.view("idle")):
            assert len(pinned(point)) == 2
        waiting.stdin.write(b"\n")
        waiting.stdin.flush()
        wait_until(lambda: pinned(point) == {names.view("busy")})


def test_a_slow_fill_holds_up_no_other_model(source, store, mount, gated, gate):
    slow = write(store, "slow")
    point = mount(env=gated)
    with loading(point / names.view("slow"), slow) as process:
        await_fill(point, "slow")
        with loaded(point / names.view("m")) as memory:
            assert pinned(point) == {names.view("m")}
            assert memory[:] == exported(source)
        gate.unlink()
        assert is_right(process)
        assert len(pinned(point)) == 2


@pytest.mark.parametrize("options", [[], ["--pin", "*"]], ids=["automatic", "named"])
@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGKILL])
def test_a_waiting_opener_can_be_interrupted(store, mount, gated, gate, options, number):
    slow = write(store, "slow", 128)
    point = mount(*options, env=gated)
    with loading(point / names.view("slow"), slow) as process:
        await_fill(point, "slow")
        process.send_signal(number)
        assert process.wait(PATIENCE) == -number
    gate.unlink()
    wait_until(lambda: not routes(point))
    assert status(point)["decoded_bytes"] < 100 * MIB


def test_a_source_replaced_during_the_fill_does_not_reach_the_loader(store, mount, gated, gate):
    slow = write(store, "slow")
    newer = write(store.parent, "newer", seed=1)
    point = mount(env=gated)
    with loading(point / names.view("slow"), slow) as process:
        await_fill(point, "slow")
        newer.rename(slow)
        wait_until(lambda: (point / slow.name).stat().st_size == slow.stat().st_size)
        gate.unlink()
        assert is_right(process)


def test_loads_while_pins_come_and_go_and_workers_die(store, mount, limited):
    views = {names.view(name): exported(write(store, name, 16)) for name in "abcdef"}
    with limited(192 * MIB):
        point = mount()
    deadline = time.monotonic() + 6

    def keep_loading(step):
        order, seen = list(views) * 5000, set()
        for name in order[::step]:
            with loaded(point / name) as memory:
                assert memory[:] == views[name]
            if time.monotonic() > deadline:
                break
            seen |= pinned(point)
        return seen

    with ThreadPoolExecutor(3) as pool:
        loads = [pool.submit(keep_loading, step) for step in (1, -1, 5)]
        for _ in range(20):
            time.sleep(0.2)
            kill_worker(point)
        assert len(set().union(*(load.result() for load in loads))) > 1
