"""Random stores, reads and changes behind the mount, against a reference model.

In each round, threads read while the store changes and workers are killed; what they see must have
been true at some moment of the round. A second after it, the whole mount must be as the store now
is. Files stay open from round to round. QFS_PROPERTY_SEEDS=N tries more stores.
"""

import contextlib
import errno
import json
import mmap
import os
import random
import stat
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from pathlib import Path

import pytest
import torch

from tests.support.crashes import can_resend, kill_worker, open_files
from tests.support.daemon import wait_until
from tests.support.loader import mapped
from tests.support.mount import status
from tests.support.random_store import RandomStore, make_stock
from tests.support.reading import WAYS
from tests.support.reference import Reference, canonical

SEEDS = range(int(os.environ.get("QFS_PROPERTY_SEEDS", "3")))
THREADS, ROUNDS, CHANGES, KEPT_OPEN = 4, 2, 25, 12
SHOWS_WITHIN = 1
ALL_WAYS = (*WAYS, "loader")
LOST_RACE = {errno.ENOENT, errno.ENOTDIR, errno.EISDIR, errno.ESTALE}


class World:
    """The store, and everything that the mount may have shown since the round began."""

    def __init__(self, point, store, reference):
        self.point, self.store, self.reference = point, store, reference
        self.lock = threading.Lock()
        self.trees = [reference.tree()]

    def change(self):
        with self.lock:
            print(self.store.change())
            self.trees.append(self.reference.tree())

    def settle(self):
        time.sleep(SHOWS_WITHIN)
        del self.trees[:-1]

    def past(self):
        with self.lock:
            return list(self.trees)

    def versions(self, path):
        """What the path has been, with None for nothing."""
        return {tree.get(path) for tree in self.past()}

    def was_written(self, versions):
        with self.lock:
            return any(shown.sources & self.store.written for shown in versions if shown)

    @contextlib.contextmanager
    def racing(self, path):
        """Only a path that has changed may fail to open, and only so."""
        try:
            yield
        except OSError as error:
            versions = self.versions(path)
            if error.errno not in LOST_RACE or (len(versions) == 1 and None not in versions):
                raise


class Handle:
    """An open file. All that it ever gives must come from one version of its path."""

    def __init__(self, world, path, way):
        self.world, self.path, self.mapped = world, path, None
        flags = os.O_RDONLY | (os.O_DIRECT if way == "direct" else 0)
        # A loader has a file mapped when it opens it again, which pins the larger views.
        with contextlib.ExitStack() as first:
            if way == "loader":
                with contextlib.suppress(ValueError):  # An empty file cannot be mapped.
                    first.enter_context(mapped(world.point / path))
            self.fd = os.open(world.point / path, flags)
        try:
            self.identify(way)
        except BaseException:
            os.close(self.fd)
            raise

    def identify(self, way):
        found = os.fstat(self.fd)
        if stat.S_ISDIR(found.st_mode):
            raise IsADirectoryError(errno.EISDIR, "it is a folder")
        self.size, mode = found.st_size, stat.S_IMODE(found.st_mode)
        if way in ("mmap", "loader") and self.size:
            self.mapped = mmap.mmap(self.fd, 0, access=mmap.ACCESS_COPY)
        # Who may read on a shared mount is test_other_users.py's subject: here, never more.
        self.versions = [
            version
            for shown in self.world.versions(self.path)
            if shown and shown.kind != "folder"
            if mode == shown.mode or (self.world.reference.shared and not mode & ~shown.mode)
            if (version := self.with_text(shown))
            if version.content is None or len(version.content) == self.size
        ]
        assert self.versions, f"{self.path} never had the size {self.size} and the mode {mode:o}"

    def with_text(self, shown):
        """The docs say what an error or a config means, and not how it is spelt."""
        if shown.kind not in ("error", "config"):
            return shown
        try:
            text = os.pread(self.fd, self.size, 0)
        except OSError as error:
            if error.errno != errno.EIO or not self.world.was_written(
                self.world.versions(self.path)
            ):
                raise
            return replace(shown, content=None)
        if shown.kind == "error":
            fits = b": " in text and text.find(b"\n") == len(text) - 1
        else:
            fits = text.endswith((b"}", b"}\n")) and canonical(json.loads(text)) == shown.content
        return replace(shown, content=text) if fits else None

    def read_once(self, offset, size):
        if not self.mapped:
            return os.pread(self.fd, size, offset)
        # The kernel copies, so that a page that fails is an EFAULT here and not a SIGBUS.
        with open(os.memfd_create("copy"), "r+b", 0) as copy, memoryview(self.mapped) as pages:
            with pages[offset : offset + size] as wanted:
                copy.write(wanted)
            return os.pread(copy.fileno(), size, 0)

    def check(self, offset, size):
        end = offset + size
        while offset < end:
            try:
                piece = self.read_once(offset, end - offset)
            except OSError as error:
                is_failed_read = error.errno in (errno.EIO, errno.EFAULT)
                assert is_failed_read and self.world.was_written(self.versions), self.path  # noqa: PT018
                return
            self.versions = [
                shown
                for shown in self.versions
                if shown.content is None or shown.content[offset : offset + len(piece)] == piece
            ]
            assert self.versions, f"{self.path}: wrong bytes from {offset} on"
            assert piece or offset >= self.size, f"{self.path}: it ends early, at {offset}"
            offset = offset + len(piece) if piece else end

    def close(self):
        if self.mapped:
            self.mapped.close()
        os.close(self.fd)


def children(tree, folder):
    below = ((path, shown) for path, shown in tree.items() if path.name and path.parent == folder)
    return {path.name: shown for path, shown in below if shown.is_listed}


def check_listing(world, folder):
    listed = os.listdir(world.point / folder)
    past = [children(tree, folder) for tree in world.past()]
    assert set(listed) <= set().union(*past), folder
    if len(world.versions(folder)) == 1:
        unchanged = set.intersection(*(set(entries.items()) for entries in past))
        assert {name for name, _ in unchanged} <= set(listed), folder


def act(world, rng, handles):
    action = rng.choice(("list", "open", "open", "read", "read", "read"))
    if action == "read" and handles:
        handle = rng.choice(handles)
        if rng.random() < 0.2:
            os.posix_fadvise(handle.fd, 0, 0, os.POSIX_FADV_DONTNEED)
        handle.check(rng.randint(0, handle.size), 1 + rng.getrandbits(rng.randint(1, 23)))
        return
    tree = rng.choice(world.past())
    paths = [path for path in tree if (tree[path].kind == "folder") == (action == "list")]
    path = rng.choice(paths or [Path("missing")])
    with world.racing(path):
        if action == "list":
            check_listing(world, path)
        else:
            handles.append(Handle(world, path, rng.choice(ALL_WAYS)))
    if len(handles) > KEPT_OPEN:
        handles.pop(rng.randrange(len(handles))).close()


def keep_acting(world, rng, handles, done):
    while not done.is_set():
        act(world, rng, handles)


def play_round(world, rng, handles):
    done = threading.Event()
    with ThreadPoolExecutor(THREADS) as pool:
        readers = [
            pool.submit(keep_acting, world, random.Random(rng.random()), own, done)
            for own in handles
        ]
        try:
            for _ in range(CHANGES):
                time.sleep(0.02)
                world.change()
                if rng.random() < 0.1 and can_resend():
                    kill_worker(world.point)
        finally:
            done.set()
    for reader in readers:
        reader.result()


def check_everything(world, rng):
    [tree] = world.trees
    # In any order, since a listing refreshes the names in it.
    for path in rng.sample(sorted(tree), len(tree)):
        if tree[path].kind == "folder":
            assert sorted(os.listdir(world.point / path)) == sorted(children(tree, path)), path
            continue
        with contextlib.closing(Handle(world, path, rng.choice(ALL_WAYS))) as handle:
            handle.check(0, handle.size + 1)


def check_in_large_requests(world):
    """O_DIRECT reads reach the daemon as they are, a mebibyte at a time."""
    [tree] = world.trees
    for path in (path for path, shown in tree.items() if shown.kind == "view"):
        with contextlib.closing(Handle(world, path, "direct")) as handle:
            for offset in range(0, handle.size, 1 << 20):
                handle.check(offset, 1 << 20)


@pytest.fixture(scope="module")
def stock(tmp_path_factory):
    torch.manual_seed(0)
    return make_stock(tmp_path_factory.mktemp("stock"))


@pytest.mark.parametrize("seed", SEEDS)
def test_the_mount_follows_the_reference(store, tmp_path, mount, stock, seed):
    rng, shared = random.Random(seed), seed % 2 == 1 and os.geteuid() == 0
    contents, library = stock
    files = RandomStore(store, tmp_path, contents, rng)
    point = mount("--cache-size", ("1M", "64M", "0")[seed % 3], *["--allow-other"] * shared)
    world = World(point, files, Reference(store, library, shared))
    handles = [[] for _ in range(THREADS)]
    try:
        check_in_large_requests(world)
        assert status(point)["restarts"] == 0
        for _ in range(ROUNDS):
            play_round(world, rng, handles)
            world.settle()
            check_everything(world, rng)
        for handle in (handle for own in handles for handle in own):
            handle.check(0, handle.size + 1)
    finally:
        for handle in (handle for own in handles for handle in own):
            handle.close()

    def files_held():
        # Only root may look into the worker.
        roles = ["supervisor_pid"] + ["worker_pid"] * (os.geteuid() == 0)
        pids = [status(point)[role] for role in roles]
        targets = [path for pid in pids for path in open_files(pid)]
        return [path for path in targets if path.is_relative_to(tmp_path) and path != store]

    wait_until(lambda: not files_held())
