"""Nothing is written, by users or by qfs."""

import errno
import os

import pytest

from tests.support import names
from tests.support.mount import qfs

WRITES = {
    "open for writing": lambda path: path.open("r+b"),
    "append": lambda path: path.open("ab"),
    "truncate": lambda path: os.truncate(path, 0),
    "unlink": lambda path: path.unlink(),
    "rename": lambda path: path.rename(path.with_name("new")),
    "chmod": lambda path: path.chmod(0o777),
    "utime": os.utime,
    "setxattr": lambda path: os.setxattr(path, "user.note", b"x"),
    "create": lambda path: path.with_name("new").write_bytes(b""),
    "mkdir": lambda path: path.with_name("new").mkdir(),
    "symlink": lambda path: path.with_name("new").symlink_to(path),
    "link": lambda path: path.with_name("new").hardlink_to(path),
}


def snapshot(folder):
    stats = {path: path.stat() for path in (folder, *folder.rglob("*"))}
    return {path: (s.st_ino, s.st_size, s.st_mtime_ns, s.st_ctime_ns) for path, s in stats.items()}


@pytest.mark.parametrize("write", WRITES)
def test_writes_fail_even_if_mounted_rw(model, mount, write):
    point = mount("-o", "rw")
    for name in (model.name, names.view("m")):
        with pytest.raises(OSError, match=os.strerror(errno.EROFS)):
            WRITES[write](point / name)


def test_no_entry_claims_to_be_writable(model, mount):
    point = mount()
    assert {path.stat().st_mode & 0o222 for path in (point, *point.iterdir())} == {0}


def test_store_and_home_are_untouched(model, store, mount, tmp_path):
    (store / "broken.gguf").touch()
    home = tmp_path / "home"
    home.mkdir()
    before = snapshot(store), snapshot(home)
    point = mount("--device", "cpu", env={"HOME": str(home), "TMPDIR": str(home)})
    assert sum(len(path.read_bytes()) for path in point.rglob("*") if path.is_file()) > 0
    qfs("ls", store)
    qfs("inspect", model)
    qfs("unmount", point)
    assert (snapshot(store), snapshot(home)) == before
