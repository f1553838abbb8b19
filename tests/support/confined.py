"""Runs code in a child process, as an ordinary user or under a memory limit."""

import contextlib
import ctypes
import multiprocessing
import os
import stat
import subprocess
import tempfile
from collections.abc import Callable, Iterator
from multiprocessing.connection import Connection
from pathlib import Path
from typing import TypeVar

from tests.support.daemon import wait_until

GUEST = 65534  # nobody, since fusermount3 wants a user with a name
CLONE_NEWNS = 0x20000
Result = TypeVar("Result")


def _report(action: Callable[[], object], pipe: Connection) -> None:
    pipe.send(action())


def in_child(action: Callable[[], Result], seconds: float = 300) -> Result:
    """The caller must not have started PyTorch's threads, if the child is to use them."""
    context = multiprocessing.get_context("fork")
    ours, theirs = context.Pipe()
    child = context.Process(target=_report, args=(action, theirs))
    child.start()
    theirs.close()
    try:
        if not ours.poll(seconds):
            raise TimeoutError(f"the child is still running after {seconds} s")
        result: Result = ours.recv()
        return result
    finally:
        child.kill()
        child.join(10)


def become_guest() -> None:
    """For a child of root. It gets a /dev/fuse that anyone may open, as udev makes on a desktop."""
    if ctypes.CDLL(None, use_errno=True).unshare(CLONE_NEWNS) != 0:
        raise OSError(ctypes.get_errno(), "unshare")
    subprocess.run(["mount", "--make-rprivate", "/"], check=True)
    with tempfile.TemporaryDirectory() as folder:
        node = Path(folder) / "fuse"
        subprocess.run(["mount", "-t", "tmpfs", "tmpfs", folder], check=True)
        os.mknod(node, stat.S_IFCHR, os.stat("/dev/fuse").st_rdev)
        node.chmod(0o666)
        subprocess.run(["mount", "--bind", node, "/dev/fuse"], check=True)
        subprocess.run(["umount", folder], check=True)
    os.setgroups([])
    os.setgid(GUEST)
    os.setuid(GUEST)


def _own_memory_cgroup() -> tuple[Path, str]:
    """This process's group, and the name of a group's limit."""
    lines = Path("/proc/self/cgroup").read_text().splitlines()
    paths = {line.split(":")[1]: line.split(":", 2)[2] for line in lines}
    if "memory" in paths:
        return Path("/sys/fs/cgroup/memory" + paths["memory"]), "memory.limit_in_bytes"
    return Path("/sys/fs/cgroup" + paths[""]), "memory.max"


@contextlib.contextmanager
def memory_cgroup(limit: int) -> Iterator[Callable[[], contextlib.AbstractContextManager[None]]]:
    """Gives inside(), under which new processes start in the group. May raise OSError."""
    own, limit_file = _own_memory_cgroup()
    group = Path(tempfile.mkdtemp(prefix="qfs-test-", dir=own))

    @contextlib.contextmanager
    def inside() -> Iterator[None]:
        (group / "cgroup.procs").write_text("0")
        try:
            yield
        finally:
            (own / "cgroup.procs").write_text("0")

    try:
        (group / limit_file).write_text(str(limit))
        yield inside
    finally:
        wait_until(lambda: not (group / "cgroup.procs").read_text())
        group.rmdir()
