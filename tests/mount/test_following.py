"""The store itself is remounted, swapped or made anew, or numbers its inodes anew."""

import contextlib
import errno
import json
import os
import shutil
import signal
import subprocess
import tempfile
import time
from pathlib import Path

import pytest

from tests.mount.test_other_users import GUEST, guest_can_read
from tests.mount.test_takeover import take_over
from tests.support import names
from tests.support.daemon import wait_until
from tests.support.models import exported, tiny, write_files
from tests.support.mount import TIMEOUT, mounted, qfs, status
from tests.support.reading import read_direct

needs_root = pytest.mark.skipif(os.geteuid() != 0, reason="mounting and other users need root")
sharing = pytest.mark.parametrize(
    "options", [[], pytest.param(["--allow-other"], marks=needs_root)], ids=["private", "shared"]
)
VIEW = names.view("m")
UNCACHED = "ro,allow_other,entry_timeout=0,attr_timeout=0"


def run(*words):
    return subprocess.run(words, capture_output=True, timeout=TIMEOUT, check=False).returncode == 0


def fill(folder, seed):
    """Every such folder has the same names and sizes. Returns the bytes of its view."""
    write_files(folder, {"m.sft": tiny(seed)})
    return exported(folder / "m.sft")


def content(path):
    with contextlib.suppress(OSError):
        return path.read_bytes()
    return None


def assert_shows(point, expected):
    wait_until(lambda: content(point / VIEW) == expected, 3)
    assert status(point)["store_up"] == 1


def assert_unusable(point, cause):
    result = qfs("status", "--json", point, check=False)
    assert result.returncode == 1
    assert cause in result.stderr.decode()
    assert cause in json.loads(result.stdout)["store_problem"]
    metrics = qfs("status", "--prometheus", point, check=False).stdout.decode().splitlines()
    for name in ("qfs_up", "qfs_store_up"):
        assert f'{name}{{mountpoint="{point}"}} 0' in metrics


def repoint(link, target, owner=None):
    new = link.with_name("new-link")
    new.symlink_to(target)
    if owner:
        os.lchown(new, owner, owner)
    new.replace(link)


@pytest.fixture
def tmpfs():
    points = []

    def start(point, kind="tmpfs"):
        point.mkdir(exist_ok=True)
        if not run("mount", "-t", kind, "none", point):
            pytest.skip(f"{kind} cannot be mounted here")
        points.append(point)

    yield start
    for point in points:
        run("umount", "-l", point)


@pytest.fixture
def public():
    """A folder that every user can reach."""
    with tempfile.TemporaryDirectory(dir="/tmp") as folder:
        Path(folder).chmod(0o755)
        yield Path(folder)


@sharing
@pytest.mark.parametrize("way", ["deleted", "swapped", "parent swapped", "link re-pointed"])
def test_a_replaced_store_is_followed(mount, tmp_path, way, options):
    named = tmp_path / "above" / "store"
    old = fill(named.with_name("first") if way == "link re-pointed" else named, 1)
    if way == "link re-pointed":
        named.symlink_to("first")
    point = mount(*options, source=named)
    root, before = os.open(point, os.O_RDONLY), (point / VIEW).stat().st_ino
    with (point / VIEW).open("rb") as reader:
        if way == "deleted":
            shutil.rmtree(named)
        elif way == "link re-pointed":
            repoint(named, "second")
        else:
            (named if way == "swapped" else named.parent).rename(tmp_path / "aside")
        assert_unusable(point, f"{named}: cannot reach the store: No such file")
        with pytest.raises(OSError, match="Input/output"):
            os.listdir(point)
        assert_shows(point, fill(named.parent / named.resolve().name, 2))
        assert os.stat(VIEW, dir_fd=root).st_ino != before
        assert reader.read() == old
    os.close(root)


def test_a_reader_outlives_both_its_store_and_the_worker(store, mount):
    old, point = fill(store, 1), mount()
    worker = status(point)["worker_pid"]
    with (point / VIEW).open("rb") as reader:
        shutil.rmtree(store)
        os.kill(worker, signal.SIGKILL)
        assert reader.read() == old
        assert_unusable(point, "cannot reach the store")
    assert_shows(point, fill(store, 2))


@needs_root
@pytest.mark.parametrize("inner", ["", "models"], ids=["the mount point", "below it"])
def test_the_bare_folder_under_a_mount_is_no_store(store, mount, tmpfs, inner):
    (store / inner).mkdir(exist_ok=True)
    tmpfs(store)
    old = fill(store / inner, 1)
    point = mount(source=store / inner)
    take_over(store / inner, point)
    assert_shows(point, old)
    # qfs lets go of an idle store, so this needs no force.
    wait_until(lambda: run("umount", store))
    assert_unusable(point, f"nothing is mounted on {store} any more")
    tmpfs(store)
    (store / inner).mkdir(exist_ok=True)
    assert status(point)["store_up"] == 1
    assert_shows(point, fill(store / inner, 2))


@needs_root
def test_a_dead_store_is_not_taken_for_a_dead_mount(store, remote, mount):
    fill(store, 1)
    source = remote("ro,attr_timeout=60")
    point = mount(source=source)
    held = os.open(source, os.O_PATH)
    # That ends the connection, and then finds the mount busy.
    assert not run("umount", "-f", source)
    os.close(held)
    assert_unusable(point, os.strerror(errno.ENOTCONN))
    assert b"already mounted" in qfs("mount", store, point, check=False).stderr
    assert run("umount", "-lc", source)
    new = fill(store, 2)
    remote()
    assert_shows(point, new)


def test_a_hung_store_is_unhealthy_until_another_is_mounted(store, remote, control, mount):
    expected, source = fill(store, 1), remote()
    point = mount(source=source)
    control.delay_us = 4_500_000
    result = qfs("status", point, check=False)
    control.delay_us = 0
    assert result.returncode == 1
    assert f"{source}: the store has not answered" in result.stderr.decode()
    assert run("fusermount3", "-uz", source)
    remote()
    assert_shows(point, expected)


@pytest.mark.parametrize("inner", ["", "models"], ids=["the store", "a folder above it"])
def test_a_mount_over_its_own_store(store, tmp_path, inner):
    first, second = fill(store / inner, 1), fill(tmp_path / "other", 2)
    link = tmp_path / "link"
    link.symlink_to(store / inner)
    with mounted(link, store) as point:
        assert_shows(point, first)
        repoint(link, "other")
        assert_shows(point, second)
        repoint(link, store / "elsewhere")
        assert_unusable(point, "leads into the mount itself")
        repoint(link, store / inner)
        assert_shows(point, first)


def test_a_relative_name_outlasts_the_working_directory(store, tmp_path, monkeypatch):
    expected = fill(store, 1)
    (tmp_path / "work").mkdir()
    monkeypatch.chdir(tmp_path / "work")
    with mounted(Path("../store"), tmp_path / "mnt") as point:
        monkeypatch.chdir(tmp_path)
        (tmp_path / "work").rmdir()
        assert_shows(point, expected)


@needs_root
@pytest.mark.parametrize("mode", [0o700, 0o755], ids=["closed", "open"])
@pytest.mark.parametrize("way", ["link", "rename"])
def test_following_gives_nobody_more_than_they_had(public, mount, tmp_path, way, mode):
    fill(public / "a" / "store", 1)
    new = fill(public / "b" / "store", 2)
    (public / "b").chmod(mode)
    (public / "link").symlink_to("a/store")
    point = mount("--allow-other", source=public / "link")
    assert guest_can_read(point / VIEW, tmp_path)
    if way == "link":
        repoint(public / "link", "b/store")
    else:
        (public / "a").rename(public / "aside")
        (public / "b").rename(public / "a")
    assert_shows(point, new)
    assert guest_can_read(point / VIEW, tmp_path) == (mode == 0o755)
    take_over(public / "link", point, "--allow-other")
    assert guest_can_read(point / "m.sft", tmp_path) == (mode == 0o755)


def swap(first, second):
    aside = first.rename(first.with_name("aside"))
    second.rename(first)
    aside.rename(second)


@needs_root
@pytest.mark.parametrize("numbers", ["lasting", "passing"])
@pytest.mark.parametrize("mode", [0o777, 0o755], ids=["anybody may rename", "only root may"])
def test_a_private_folder_is_shared_only_if_root_put_it_there(
    store, remote, mount, tmp_path, mode, numbers
):
    """Both folders above are alike in owner and mode, but only the first was shared."""
    fill(store / "a" / "store", 1)
    new = fill(store / "b" / "store", 2)
    for name in ("a", "b"):
        (store / name).chmod(0o700)
    store.chmod(mode)
    tmp_path.chmod(0o755)
    source = store
    if numbers == "passing":
        source = remote(UNCACHED, PASSING_INODES="1")
    point = mount("--allow-other", source=source / "a" / "store")
    assert guest_can_read(point / VIEW, tmp_path) == (mode == 0o755 or numbers == "lasting")
    (store / "a").rename(store / "aside")
    (store / "b").rename(store / "a")
    assert_shows(point, new)
    assert guest_can_read(point / VIEW, tmp_path) == (mode == 0o755)


def guest_lists(folder, groups):
    """Reads an open folder from its start, as the guest."""
    os.lseek(folder, 0, os.SEEK_SET)
    child = os.fork()
    if child == 0:
        try:
            os.setgroups(groups)
            os.setgid(GUEST)
            os.setuid(GUEST)
            os._exit(0 if "m.sft" in os.listdir(folder) else 1)
        finally:
            os._exit(1)
    return os.waitpid(child, 0)[1] == 0


@needs_root
@pytest.mark.parametrize("inner", ["", "a"], ids=["the root", "with passing numbers"])
def test_an_open_folder_does_not_list_a_private_successor(store, remote, mount, tmp_path, inner):
    fill(store / inner, 1)
    new = fill(tmp_path / "private", 2)
    os.chown(tmp_path / "private", 0, 1234)
    (tmp_path / "private").chmod(0o750)
    source = remote(UNCACHED, PASSING_INODES="1") if inner else store
    point = mount("--allow-other", source=source)
    folder = os.open(point / inner, os.O_RDONLY)
    assert guest_lists(folder, [])
    swap(store / inner, tmp_path / "private")
    wait_until(lambda: content(point / inner / VIEW) == new)
    for _ in ("before a takeover", "after it"):
        assert not guest_lists(folder, [])
        assert guest_lists(folder, [1234])
        take_over(source, point, "--allow-other")
    os.close(folder)


@needs_root
def test_a_shared_store_made_anew_is_as_open_as_it_was(store, mount, tmp_path):
    """The folders above this one are private, and do not count."""
    fill(store, 1)
    point = mount("--allow-other")
    store.rename(tmp_path / "aside")
    assert_shows(point, fill(store, 2))
    assert guest_can_read(point / VIEW, tmp_path)


@needs_root
def test_another_users_link_leads_a_shared_store_only_to_a_named_root(public, mount):
    first, allowed = fill(public / "first", 1), fill(public / "allowed" / "second", 2)
    fill(public / "third", 3)
    link = public / "link"
    repoint(link, "first", GUEST)
    point = mount("--allow-other", "--link-root", public / "allowed", source=link)
    assert_shows(point, first)
    repoint(link, "third", GUEST)
    assert_unusable(point, "--link-root")
    wait_until(lambda: content(point / VIEW) is None, 3)
    repoint(link, "allowed/second", GUEST)
    assert_shows(point, allowed)


@needs_root
def test_a_link_root_is_followed_but_not_through_a_new_link(store, mount, tmp_path):
    root = tmp_path / "root"
    fill(root, 1)
    (store / "m.sft").symlink_to(root / "m.sft")
    point = mount("--allow-other", "--link-root", root)
    root.rename(tmp_path / "aside")
    assert_shows(point, fill(root, 2))
    shutil.rmtree(root)
    root.symlink_to("aside")
    wait_until(lambda: os.listdir(point) == [], 3)


@needs_root
@sharing
@pytest.mark.parametrize("inner", ["debug", ""], ids=["the store's own", "on a mount in it"])
def test_an_automount_is_triggered(store, tmpfs, mount, inner, options):
    """debugfs has the one automount that needs no daemon and no server."""
    tmpfs(store / "debug", "debugfs")
    automount = store / "debug" / "tracing"
    if not automount.exists():
        pytest.skip("this kernel's debugfs has no automount")
    assert not automount.is_mount()
    point = mount(*options, source=store / inner)
    assert (point / automount.relative_to(store / inner)).stat().st_ino
    assert automount.is_mount()


def renumber(source, probe):
    """Has the kernel forget what it can of a store, until `probe` there has another number."""
    before = probe.stat().st_ino
    wait_until(lambda: run("mount", "-io", "remount,ro", source) and probe.stat().st_ino != before)


@needs_root
@pytest.mark.parametrize("options", [[], ["--allow-other"]], ids=["private", "shared"])
def test_new_inode_numbers_in_the_store_change_nothing(store, remote, mount, options):
    expected = fill(store / "store" / "a", 1)
    source = remote("ro,allow_other", PASSING_INODES="1")
    point = mount(*options, source=source / "store")
    folder = os.open(point / "a", os.O_RDONLY)

    def numbers():
        return {path: path.stat().st_ino for path in point.rglob("*")}

    assert (point / "a" / VIEW).read_bytes() == expected
    before, served = numbers(), status(point)["served_bytes"]
    renumber(source, source / "store" / "a" / "m.sft")
    time.sleep(0.6)
    assert numbers() == before
    assert VIEW in os.listdir(folder)
    assert (point / "a" / VIEW).read_bytes() == expected
    assert status(point)["served_bytes"] == served
    take_over(source / "store", point, *options)
    renumber(source, source / "store" / "a" / "m.sft")
    time.sleep(0.6)
    assert numbers() == before
    assert VIEW in os.listdir(folder)
    os.close(folder)


@needs_root
def test_a_link_root_matches_whatever_its_inode_number(store, remote, mount, tmp_path):
    expected = fill(tmp_path / "far" / "root", 1)
    fill(tmp_path / "far" / "secret", 2)
    source = remote(backing=tmp_path / "far", PASSING_INODES="1")
    point = mount("--allow-other", "--link-root", source / "root")
    renumber(source, source / "root")
    (store / "m.sft").symlink_to(source / "root" / "m.sft")
    (store / "secret").symlink_to(source / "secret")
    assert_shows(point, expected)
    assert not (point / "secret").exists()


@pytest.mark.parametrize("traits", [{}, {"WHOLE_SECONDS": "1"}], ids=["fine", "whole seconds"])
def test_changed_bytes_have_a_new_inode_whatever_the_numbers(store, remote, mount, traits):
    """The two files have one size and one time. With whole seconds, nothing else is told either."""
    old, new = fill(store, 1), fill(store / "next", 2)
    for path in (store / "m.sft", store / "next" / "m.sft"):
        os.utime(path, (int(time.time()) // 60 * 60 + 120,) * 2)
    source = remote("ro,entry_timeout=0,attr_timeout=0", PASSING_INODES="1", **traits)
    view = mount(source=source) / VIEW
    assert view.read_bytes() == old
    before = view.stat().st_ino
    number = (source / "m.sft").stat().st_ino

    def replace():
        """The next file of that name gets another number only once nobody holds the last."""
        (store / "m.sft").unlink()
        assert not (source / "m.sft").exists()
        (store / "m.sft").hardlink_to(store / "next" / "m.sft")
        return (source / "m.sft").stat().st_ino != number

    wait_until(replace)
    wait_until(lambda: content(view) == new, 3)
    assert view.stat().st_ino != before
    assert read_direct(view) == new
