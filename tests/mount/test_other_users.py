"""--allow-other gives other users no more than the store does."""

import contextlib
import os
import random
import struct
import subprocess
import time
from concurrent.futures import ThreadPoolExecutor

import pytest
import torch
from safetensors.torch import load, save

from tests.support import handmade, names
from tests.support.models import exported, tiny, write_files
from tests.support.mount import QFS, TIMEOUT

pytestmark = pytest.mark.skipif(os.geteuid() != 0, reason="acting as another user needs root")

GUEST = 54321
FIRST, SECOND = "m-00001-of-00002.sft", "m-00002-of-00002.sft"


def as_guest(base, *command):
    """The guest starts in `base`, as the folders above it are private."""
    base.chmod(0o755)
    return subprocess.run(
        command,
        cwd=base,
        user=GUEST,
        group=GUEST,
        extra_groups=[],
        capture_output=True,
        timeout=TIMEOUT,
        check=False,
    )


def guest_can_read(path, base):
    return as_guest(base, "cat", path.relative_to(base)).returncode == 0


@pytest.mark.parametrize("nested", [False, True], ids=["the store", "inside the store"])
@pytest.mark.parametrize("options", ["ro", "allow_root", "allow_other"])
def test_a_fuse_store_admits_whom_it_admits_itself(store, remote, mount, tmp_path, options, nested):
    write_files(store, {"m.sft": tiny()})
    (tmp_path / "outer").mkdir()
    inner = remote(options, tmp_path / "outer" / "inner")
    is_admitted = guest_can_read(inner / "m.sft", tmp_path)
    assert is_admitted == (options == "allow_other")
    point = mount("--allow-other", source=inner.parent if nested else inner)
    for name in ("m.sft", names.view("m"), names.folder("m") + "/model.safetensors"):
        path = point / ("inner" if nested else "") / name
        assert guest_can_read(path, tmp_path) == is_admitted
        assert path.read_bytes()


def own(path, user, group, mode):
    os.chown(path, user, group)
    path.chmod(mode)


def put_behind_link(path, mode):
    vault = path.parent / "vault"
    vault.mkdir()
    vault.chmod(mode)
    path.symlink_to(path.rename(vault / "blob").relative_to(path.parent))


def share_by_group(path):
    own(path, 1234, GUEST, 0o640)
    own(path.parent, 0, GUEST, 0o750)


def deny_by_acl(path):
    owner, user, group, mask, others = 1, 2, 4, 0x10, 0x20
    rules = [(owner, 7, -1), (user, 0, GUEST), (group, 5, -1), (mask, 5, -1), (others, 5, -1)]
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
    "link into a private folder": (lambda path: put_behind_link(path, 0o700), False),
    "link into a folder that can only be passed": (lambda path: put_behind_link(path, 0o711), True),
    "a shared group, two owners": (share_by_group, True),
    "ACL on the folder": (lambda path: deny_by_acl(path.parent), False),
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
    weights = folder / names.folder("m") / "model.safetensors"
    for path in (shards / shard, folder / shard, folder / names.view("m"), weights):
        assert guest_can_read(path, tmp_path) == allowed, path


@pytest.mark.parametrize(("options", "allowed"), [((), False), (("-o", "allow_other"), True)])
def test_other_users_enter_only_when_allowed(shards, mount, tmp_path, options, allowed):
    write_files(shards, {"secret.sft": tiny()})
    (shards / "secret.sft").chmod(0o600)
    folder = mount(*options) / "folder"
    assert guest_can_read(folder / names.view("m"), tmp_path) == allowed
    assert not guest_can_read(folder / names.view("secret"), tmp_path)


@pytest.mark.parametrize("changed", ["vault/blob", "vault", "config.json"])
def test_chmod_takes_access_away_even_while_another_has_it_open(shards, mount, tmp_path, changed):
    put_behind_link(shards / SECOND, 0o755)
    write_files(shards, {"config.json": b"{}"})
    (shards / "config.json").chmod(0o644)
    view = mount("--allow-other") / "folder" / names.view("m")
    with view.open("rb") as running:
        assert guest_can_read(view, tmp_path)
        (shards / changed).chmod(0o700)
        assert not guest_can_read(view, tmp_path)
        assert running.read() == view.read_bytes()


def test_an_open_sees_a_chmod_that_cached_attributes_hide(shards, remote, mount, tmp_path):
    seen = remote("allow_other,attr_timeout=60,entry_timeout=60")
    view = mount("--allow-other", source=seen) / "folder" / names.view("m")
    with view.open("rb"):
        assert guest_can_read(view, tmp_path)
        (shards / SECOND).chmod(0o600)
        assert not guest_can_read(view, tmp_path)


OPEN_FOR_A_WHILE = """
end=$(($(date +%s) + 3))
while [ "$(date +%s)" -lt "$end" ]; do ls . >/dev/null && cat "$@" >/dev/null || exit; done
"""


@pytest.mark.parametrize("options", [[], ["--replace"]])
def test_a_model_that_keeps_being_replaced_is_never_refused(store, mount, tmp_path, options):
    content = tiny(dtype=torch.float8_e4m3fn)
    write_files(store, {"m.sft": content})
    shown = ["m.sft", names.view("m"), names.folder("m") + "/model.safetensors"]
    with subprocess.Popen(
        ["sh", "-c", OPEN_FOR_A_WHILE, "sh", *shown * 20],
        cwd=mount("--allow-other", *options),
        user=GUEST,
        stderr=subprocess.PIPE,
    ) as guest:
        while guest.poll() is None:
            write_files(tmp_path, {"new": content})
            (tmp_path / "new").replace(store / "m.sft")
            time.sleep(0.005)
        assert (guest.stderr.read(), guest.returncode) == (b"", 0)


@pytest.mark.parametrize("way", ["beside", "replace", "pipeline"])
def test_random_owners_and_modes_never_give_more_than_the_store(shards, mount, tmp_path, way):
    eighths = {"q": torch.ones(8).to(torch.float8_e4m3fn)}
    (shards / FIRST).write_bytes(save(load((shards / FIRST).read_bytes()) | eighths))
    write_files(shards, {"model_index.json": b"{}"})
    put_behind_link(shards / SECOND, 0o755)
    point = mount("--allow-other", *["--replace"] * (way == "replace"))
    folder = point / (names.folder("folder") if way == "pipeline" else "folder")
    view = folder / (names.view("m") if way == "beside" else "m.safetensors")
    choose, outcomes = random.Random(1).choice, set()
    for _ in range(150 if way == "beside" else 60):
        for name in (FIRST, "vault", "vault/blob"):
            mode = sum(choose([0, 5, 5, 5]) << shift for shift in (0, 3, 6))
            own(shards / name, choose([0, 1234, GUEST]), choose([0, 1234, GUEST]), mode)
        allowed = all(guest_can_read(shards / name, tmp_path) for name in (FIRST, SECOND))
        outcomes.add((allowed, guest_can_read(view, tmp_path)))
    assert outcomes >= {(True, True), (False, False)}
    assert (False, True) not in outcomes


@pytest.mark.parametrize(
    "target", ["../outside/m.sft", "{}/outside/m.sft", "out/m.sft", "out/../outside/m.sft"]
)
def test_links_lead_out_of_the_store_only_to_a_named_root(store, mount, tmp_path, target):
    write_files(tmp_path / "outside", {"m.sft": tiny()})
    (store / "out").symlink_to("../outside")
    (store / "m.sft").symlink_to(target.format(tmp_path))
    everything = {"out", "m.sft", *names.added("m")}
    assert set(os.listdir(mount())) == everything
    assert (
        set(os.listdir(mount("--allow-other", "--link-root", tmp_path / "outside"))) == everything
    )
    point = mount("--allow-other")
    assert os.listdir(point) == []
    assert not any((point / name).exists() for name in everything)


def test_a_snapshot_reaches_its_own_blobs_and_nothing_else(store, mount, tmp_path):
    snapshot = store / "snapshots" / "abc"
    write_files(store, {"blobs/1": tiny(), "token": b"secret", "snapshots/abc/real": b""})
    (snapshot / "m.sft").symlink_to("../../blobs/1")
    (snapshot / "token").symlink_to("../../blobs/../token")
    for path in (store, *store.rglob("*")):
        path.chmod(0o755)
    point = mount("--allow-other", source=snapshot)
    assert set(os.listdir(point)) == {"m.sft", "real", *names.added("m")}
    assert guest_can_read(point / names.view("m"), tmp_path)


def seen_while_swapping(first, second, look):
    """All that `look` yields while two paths keep changing places."""
    seen, deadline = set(), time.monotonic() + 2
    aside = first.with_name(".aside")

    def swap():
        while time.monotonic() < deadline:
            for old, new in ((first, aside), (second, first), (aside, second)):
                old.rename(new)

    with ThreadPoolExecutor() as pool:
        swapping = pool.submit(swap)
        while not swapping.done():
            with contextlib.suppress(OSError):
                seen.update(look())
    swapping.result()
    return seen


def guest_listings(folder, base):
    """The names in many listings of one folder."""
    path = folder.relative_to(base)
    return set(as_guest(base, "ls", *[path] * 500).stdout.decode().split()) - {f"{path}:"}


def test_swapping_a_folder_for_a_link_never_shows_the_outside(store, mount, tmp_path):
    write_files(tmp_path, {"outside/file": b"secret", "store/a/file": b"public"})
    (store / "b").symlink_to(tmp_path / "outside")
    file = mount("--allow-other") / "a" / "file"
    assert seen_while_swapping(store / "a", store / "b", lambda: [file.read_bytes()]) == {b"public"}


@pytest.mark.parametrize(
    ("options", "shown"),
    [([], "p/a"), (["--replace"], "p/a"), ([], names.folder("p") + "/a")],
    ids=["beside", "replace", "a pipeline"],
)
@pytest.mark.parametrize("is_link", [False, True], ids=["itself", "a link to it"])
def test_swapping_in_a_private_folder_never_lists_it(
    store, mount, tmp_path, options, shown, is_link
):
    write_files(store, {"p/model_index.json": b"{}", "p/a/public": b"", "vault/secret": b""})
    (store / "vault").chmod(0o700)
    (store / "p" / "b").symlink_to("../vault")
    folder = mount("--allow-other", *options) / shown
    private = store / ("p/b" if is_link else "vault")
    seen = seen_while_swapping(store / "p" / "a", private, lambda: guest_listings(folder, tmp_path))
    assert seen == {"public"}


def guest_sizes(base, *paths):
    """The sizes that the guest is told, of those paths that it can look at."""
    relative = [path.relative_to(base) for path in paths]
    return set(map(int, as_guest(base, "stat", "-Lc%s", *relative).stdout.split()))


@pytest.mark.parametrize("options", [[], ["--replace"]], ids=["beside", "replace"])
@pytest.mark.parametrize(
    ("group", "mode", "is_shown"),
    [(0, 0o700, False), (0, 0o750, False), (GUEST, 0o750, True), (0, 0o711, True)],
)
def test_a_link_tells_only_those_who_may_follow_it(
    store, mount, tmp_path, options, group, mode, is_shown
):
    model = tiny(dtype=torch.float8_e4m3fn)
    write_files(store, {"vault/m.sft": model, "vault/notes": b"secret", "vault/sub/x": b""})
    write_files(store, {"a/private": b"closed"})
    (store / "a" / "private").chmod(0o600)
    own(store / "vault", 0, group, mode)
    for name in ("m.sft", "notes", "sub"):
        (store / "a" / name).symlink_to(f"../vault/{name}")
    assert bool(guest_sizes(tmp_path, store / "a" / "notes")) == is_shown
    folder = mount("--allow-other", *options) / "a"
    everything = set(os.listdir(folder))
    assert everything > {"private", "notes", "sub"}
    for name in everything:
        # The kernel must not answer the guest from what it has just been told.
        size = (folder / name).stat().st_size
        expected = {size} if is_shown or name == "private" else set()
        assert guest_sizes(tmp_path, folder / name) == expected, name
    assert guest_listings(folder, tmp_path) == (everything if is_shown else {"private"})


@pytest.mark.parametrize("options", [[], ["--replace"]], ids=["beside", "replace"])
def test_swapping_in_a_private_folder_never_tells_a_size(store, mount, tmp_path, options):
    write_files(store, {"a/public": b"1", "vault/secret": b"1234"})
    (store / "vault").chmod(0o700)
    folder = mount("--allow-other", *options) / "a"
    guesses = [folder / "public", folder / "secret"] * 250
    seen = seen_while_swapping(
        store / "a", store / "vault", lambda: guest_sizes(tmp_path, *guesses)
    )
    assert seen == {1}


def test_a_descriptor_that_another_program_has_mounted(shards, store, tmp_path):
    """That program allows others in, and forgets to have the kernel check their permissions."""
    write_files(shards, {"secret.sft": tiny()})
    (shards / "secret.sft").chmod(0o600)
    point = store / "mnt"
    point.mkdir()
    device = os.open("/dev/fuse", os.O_RDWR)
    options = f"fd={device},rootmode=40000,user_id=0,group_id=0,allow_other"
    subprocess.run(
        ["mount", "-i", "-t", "fuse.qfs", "-o", options, "qfs", point],
        pass_fds=[device],
        check=True,
    )
    try:
        subprocess.run(
            [QFS, "mount", store, f"/dev/fd/{device}"],
            pass_fds=[device],
            timeout=TIMEOUT,
            check=True,
        )
        assert guest_can_read(point / "folder" / names.view("m"), tmp_path)
        assert not guest_can_read(point / "folder" / names.view("secret"), tmp_path)
        assert (point / "folder" / names.view("m")).read_bytes() == exported(shards / FIRST)
    finally:
        os.close(device)
        subprocess.run(["umount", "--lazy", point], check=True)
