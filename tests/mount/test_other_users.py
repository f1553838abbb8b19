"""--allow-other gives other users no more than the store does."""

import os
import struct
import subprocess

import pytest

from tests.support import handmade, names
from tests.support.models import tiny, write_files
from tests.support.mount import TIMEOUT

pytestmark = pytest.mark.skipif(os.geteuid() != 0, reason="acting as another user needs root")

GUEST = 54321
FIRST, SECOND = "m-00001-of-00002.sft", "m-00002-of-00002.sft"


def guest_can_read(path, base):
    """The guest starts in `base`, as the folders above it are private."""
    base.chmod(0o755)
    return not subprocess.run(
        ["cat", path.relative_to(base)],
        cwd=base,
        user=GUEST,
        group=GUEST,
        extra_groups=[],
        capture_output=True,
        timeout=TIMEOUT,
        check=False,
    ).returncode


def own(path, user, group, mode):
    os.chown(path, user, group)
    path.chmod(mode)


def hide_behind_link(path):
    vault = path.parent / "vault"
    vault.mkdir(0o700)
    path.symlink_to(path.rename(vault / "blob").relative_to(path.parent))


def deny_by_acl(path):
    owner, user, group, mask, others = 1, 2, 4, 0x10, 0x20
    rules = [(owner, 6, -1), (user, 0, GUEST), (group, 4, -1), (mask, 4, -1), (others, 4, -1)]
    acl = struct.pack("<I", 2) + b"".join(struct.pack("<HHi", *rule) for rule in rules)
    try:
        os.setxattr(path, "system.posix_acl_access", acl)
    except OSError as error:
        pytest.skip(f"this filesystem takes no ACLs: {error}")


# What is done to one shard, and whether the guest can then read it.
CASES = {
    "public": (lambda path: None, True),
    "private": (lambda path: path.chmod(0o600), False),
    "the guest's own": (lambda path: own(path, GUEST, 0, 0o600), True),
    "the guest's group": (lambda path: own(path, 0, GUEST, 0o640), True),
    "another group": (lambda path: path.chmod(0o640), False),
    "all but the guest's group": (lambda path: own(path, 0, GUEST, 0o604), False),
    "private folder": (lambda path: path.parent.chmod(0o700), False),
    "link into a private folder": (hide_behind_link, False),
    "ACL": (deny_by_acl, False),
}


@pytest.fixture
def shards(store):
    write_files(store / "folder", {FIRST: tiny(), SECOND: handmade.safetensors({})})
    for path in (store, *store.rglob("*")):
        path.chmod(0o755 if path.is_dir() else 0o644)
    return store / "folder"


@pytest.mark.parametrize("shard", [FIRST, SECOND], ids=["first", "second"])
@pytest.mark.parametrize("case", CASES)
def test_access_is_that_of_the_store(shards, mount, tmp_path, case, shard):
    restrict, allowed = CASES[case]
    restrict(shards / shard)
    folder = mount("--allow-other") / "folder"
    assert (folder / names.view("m")).read_bytes(), "the mounting user fills the page cache"
    for path in (shards / shard, folder / shard, folder / names.view("m")):
        assert guest_can_read(path, tmp_path) == allowed, path


@pytest.mark.parametrize(("options", "allowed"), [((), False), (("-o", "allow_other"), True)])
def test_other_users_enter_only_when_allowed(shards, mount, tmp_path, options, allowed):
    write_files(shards, {"secret.sft": tiny()})
    (shards / "secret.sft").chmod(0o600)
    folder = mount(*options) / "folder"
    assert guest_can_read(folder / names.view("m"), tmp_path) == allowed
    assert not guest_can_read(folder / names.view("secret"), tmp_path)


def test_chmod_takes_access_away(shards, mount, tmp_path):
    view = mount("--allow-other") / "folder" / names.view("m")
    assert guest_can_read(view, tmp_path)
    (shards / SECOND).chmod(0o600)
    assert not guest_can_read(view, tmp_path)
