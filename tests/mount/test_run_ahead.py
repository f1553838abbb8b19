"""Where a view is not pinned, qfs fills the page cache ahead of loaders, and only of them."""

import contextlib
import os
import tempfile
from pathlib import Path

import pytest
from safetensors import safe_open

from tests.support import names, synthetic
from tests.support.confined import become_guest, in_child
from tests.support.daemon import wait_until
from tests.support.models import exported
from tests.support.mount import QFS, mounted, qfs, status
from tests.support.reading import reader

TENSORS, TENSOR_BYTES = 24, 8 << 20
SIZE = TENSORS * TENSOR_BYTES


def write_large(store):
    shapes = {f"layer.{i}.weight": (1024, 4096) for i in range(TENSORS)}
    return synthetic.write_model(store, "m", "int4", shapes)


@pytest.fixture
def large(store):
    return write_large(store)


def decoded(point):
    return status(point)["decoded_bytes"]


def settled(point):
    wait_until(lambda: status(point)["threads_ahead"] == 0)
    return decoded(point)


@contextlib.contextmanager
def touching_each_tensor(view):
    header = view.stat().st_size - SIZE
    with reader(view, "mmap") as read:
        for tensor in range(TENSORS):
            read(header + tensor * TENSOR_BYTES, 2)
        yield read


def test_the_header_alone_decodes_next_to_nothing(large, mount):
    point = mount("--no-pin")
    with safe_open(point / names.view("m"), "pt") as file:
        assert len(file.keys()) == TENSORS
        assert settled(point) <= 3 << 20


def test_one_tensor_does_not_bring_in_the_rest(large, mount):
    point = mount("--no-pin")
    with safe_open(point / names.view("m"), "pt") as file:
        file.get_tensor("layer.9.weight").clone()
        assert TENSOR_BYTES <= settled(point) <= 3 * TENSOR_BYTES


def test_a_touch_on_each_tensor_brings_in_the_whole_view_once(large, mount):
    point = mount()
    with touching_each_tensor(point / names.view("m")) as read:
        wait_until(lambda: decoded(point) >= SIZE)
        assert read(0, 2 * SIZE) == exported(large)
    first = decoded(point)
    assert first <= 1.05 * SIZE
    assert (point / names.view("m")).read_bytes() == exported(large)
    assert decoded(point) == first
    qfs("unmount", point)


@pytest.mark.skipif(os.geteuid() != 0, reason="acting as another user needs root")
def test_it_needs_no_privileges():
    def as_guest():
        become_guest()
        if not os.access(QFS, os.X_OK):
            return None
        with tempfile.TemporaryDirectory(dir="/tmp") as folder:
            write_large(Path(folder))
            with mounted(Path(folder), Path(folder) / "mnt") as point:
                with touching_each_tensor(point / names.view("m")):
                    wait_until(lambda: decoded(point) >= SIZE)
                return qfs("unmount", point).returncode

    unmounted = in_child(as_guest)
    if unmounted is None:
        pytest.skip(f"other users cannot reach {QFS}")
    assert unmounted == 0


def test_readers_bring_in_their_own_pages_under_a_small_limit(large, mount, limited):
    with limited(SIZE // 2):
        point = mount("--cache-size", "8M")
    with touching_each_tensor(point / names.view("m")) as read:
        assert settled(point) < SIZE // 2
        assert read(0, 2 * SIZE) == exported(large)


@pytest.mark.skipif(os.geteuid() != 0, reason="only root may widen the kernel's window")
def test_root_widens_the_read_ahead_of_this_mount(mount):
    device = mount().stat().st_dev
    window = Path(f"/sys/class/bdi/{os.major(device)}:{os.minor(device)}/read_ahead_kb")
    if not os.access(window, os.W_OK):
        pytest.skip("/sys is read-only here")
    assert int(window.read_text()) == 1024
