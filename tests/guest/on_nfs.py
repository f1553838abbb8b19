"""A store on Linux's own NFS client and server. test_guest.py runs this file in the guest.

`store` is the server's folder, so what a test does to it happens behind the client's back.
"""

import contextlib
import os
import subprocess
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.mount import test_other_users
from tests.mount.test_changes import CHUNK, HARMLESS, IN_PLACE, SHOWS_WITHIN, outcomes
from tests.mount.test_other_users import CASES, FIRST, GUEST, guest_can_read, own
from tests.mount.test_takeover import take_over
from tests.support import names, synthetic
from tests.support.crashes import holds
from tests.support.daemon import PATIENCE, wait_until
from tests.support.models import exported, tiny, write_files
from tests.support.mount import TIMEOUT, qfs, status
from tests.support.reading import WAYS, read_direct, reader

# As serve_nfs.sh exports.
EXPORT, TRUSTING, SQUASHING = "/scratch", "127.0.0.1", "127.0.0.2"
UNLINKING = ("replace", "delete")

shards = test_other_users.shards


@pytest.fixture(params=["4.2", "3"])
def client(request, store, tmp_path):
    """client(*options) mounts the test's folder by NFS, and gives the store as seen there."""
    point = tmp_path / "nfs"
    point.mkdir()
    for folder in (tmp_path, *tmp_path.parents[:-2]):
        folder.chmod(0o755)

    def start(*options, server=TRUSTING):
        if request.param == "3":
            path, own_options = tmp_path, "nolock,mountport=20048,mountproto=tcp"
        else:
            path, own_options = f"/{tmp_path.relative_to(EXPORT)}", f"clientaddr={server}"
        common = f"vers={request.param},addr={server},port=2049,proto=tcp,nosharecache"
        command = ["mount", "-it", "nfs", "-o", ",".join((common, own_options, *options))]
        subprocess.run([*command, f"{server}:{path}", point], check=True, timeout=TIMEOUT)
        return point / store.name

    yield start
    subprocess.run(["umount", "-il", point], check=False, timeout=TIMEOUT)


@pytest.fixture
def versions(store, tmp_path):
    """The store's m.gguf, and another of the same size."""
    return [
        synthetic.write_model(folder, "m", "Q8_0", {"w": (1024, 1024)}, seed)
        for seed, folder in enumerate((store, tmp_path))
    ]


def test_every_way_of_reading_gives_the_export(versions, client, mount):
    point, expected = mount(source=client()), exported(versions[0])
    for way in (*WAYS, "loader"):
        with reader(point / names.view("m"), way) as read:
            assert read(len(expected) // 3, CHUNK) == expected[len(expected) // 3 :][:CHUNK]
            assert read(0, len(expected) + 1) == expected
    assert read_direct(point / "m.gguf") == versions[0].read_bytes()


def outcomes_of_a_change(point, source, change):
    """What a view and its source give, which were open and partly read before."""
    contents = exported(source), source.read_bytes()
    with reader(point / names.view("m"), "direct") as a, reader(point / "m.gguf", "direct") as b:
        assert (a(0, CHUNK), b(0, CHUNK)) == (contents[0][:CHUNK], contents[1][:CHUNK])
        change()
        os.listdir(point)
        return {*outcomes(a, contents[0]), *outcomes(b, contents[1])}


@pytest.mark.parametrize("change", [*UNLINKING, "overwrite"])
def test_a_change_on_this_client_is_as_on_a_local_store(store, versions, client, mount, change):
    seen, make = client(), (HARMLESS | IN_PLACE)[change]
    point = mount("--cache-size", 0, source=seen)
    paths = seen / "m.gguf", seen.parent / "m.gguf"
    given = outcomes_of_a_change(point, versions[0], lambda: make(*paths))
    assert given | {"old"} == ({"old"} if change in UNLINKING else {"old", "EIO"})
    wait_until(lambda: not list(store.glob(".nfs*")))


def test_a_silly_rename_lasts_through_a_takeover_and_no_longer(store, versions, client, mount):
    seen, expected = client(), exported(versions[0])
    point = mount(source=seen)
    with reader(point / names.view("m"), "direct") as read:
        (seen / "m.gguf").unlink()
        [kept] = store.glob(".nfs*")
        wait_until(lambda: os.listdir(point) == [kept.name])
        take_over(seen, point)
        assert read(0, len(expected)) == expected
    wait_until(lambda: not kept.exists())


def test_a_view_that_the_server_deleted_does_not_stop_a_takeover(versions, client, mount):
    seen, expected = client(), exported(versions[0])
    point = mount(source=seen)
    with reader(point / names.view("m"), "direct") as read:
        versions[0].unlink()
        take_over(seen, point)
        assert set(outcomes(read, expected)) <= {"old", "EIO"}


@pytest.mark.parametrize("change", [*HARMLESS, *IN_PLACE])
def test_a_change_on_the_server_gives_old_bytes_or_eio(versions, client, mount, change):
    point, make = mount("--cache-size", 0, source=client()), (HARMLESS | IN_PLACE)[change]
    seen = outcomes_of_a_change(point, versions[0], lambda: make(*versions))
    if change in UNLINKING:
        assert seen <= {"old", "EIO"}
    else:
        assert seen | {"old"} == ({"old", "EIO"} if change in IN_PLACE else {"old"})


@pytest.mark.parametrize("change", [HARMLESS["replace"], IN_PLACE["overwrite"]], ids=["mv", "cp"])
@pytest.mark.parametrize("name", [names.view("m"), "m.gguf"])
def test_an_open_after_a_change_on_the_server_gets_the_new_file(
    versions, client, mount, change, name
):
    seen = client("actimeo=600")
    point = mount(source=seen)
    path, worker = point / name, status(point)["worker_pid"]
    old, new = (
        source.read_bytes() if name == "m.gguf" else exported(source) for source in versions
    )
    assert path.read_bytes() == old
    inode = path.stat().st_ino
    wait_until(lambda: not holds(worker, seen / "m.gguf"))
    change(*versions)
    assert path.read_bytes() == new
    assert path.stat().st_ino != inode


def test_models_show_once_the_client_shows_them(store, client, mount):
    seen = client("actimeo=2")
    point = mount(source=seen)

    def follows(*files, added=()):
        wait_until(lambda: set(os.listdir(seen)) == set(files))
        wait_until(lambda: set(os.listdir(point)) == {*files, *added}, SHOWS_WITHIN)

    assert not (point / names.view("m")).exists()
    write_files(store, {"m.sft": tiny(), "m.sft.aria2": b""})
    follows("m.sft", "m.sft.aria2", added=[names.error("m")])
    (store / "m.sft.aria2").unlink()
    follows("m.sft", added=names.added("m"))
    assert (point / names.view("m")).read_bytes() == exported(store / "m.sft")
    (store / "m.sft").unlink()
    follows()


def test_a_file_with_holes_that_the_server_is_writing(store, client, mount):
    source = synthetic.write_model(store, "m", "Q8_0", {"w": (1024, 1024)})
    whole, expected, seen = source.read_bytes(), exported(source), client("actimeo=1")
    view = mount(source=seen) / names.view("m")
    with source.open("wb", buffering=0) as file:
        file.write(whole[:CHUNK])
        file.truncate(len(whole))
        # A time a little ahead counts as recent too, and stays so for longer on a slow machine.
        os.utime(source, (0, time.time() + 4))
        assert "still being written" in view.with_name(names.error("m")).read_text()
        assert not view.exists()
        file.write(whole[CHUNK:])
    wait_until(view.exists)
    assert view.read_bytes() == expected


@contextlib.contextmanager
def outage():
    subprocess.run(["/busybox", "ip", "link", "set", "lo", "down"], check=True)
    try:
        yield
    finally:
        subprocess.run(["/busybox", "ip", "link", "set", "lo", "up"], check=True)


def test_readers_wait_out_an_outage(versions, client, mount):
    point, expected = mount(source=client()), exported(versions[0])
    with reader(point / names.view("m"), "direct") as read, ThreadPoolExecutor(1) as pool:
        with outage():
            waiting = pool.submit(read, 0, len(expected))
            with pytest.raises(TimeoutError):
                waiting.result(1)
            assert b"the store has not answered" in qfs("status", point, check=False).stderr
        assert waiting.result(3 * PATIENCE) == expected


def test_a_soft_mount_gives_eio_in_an_outage_and_recovers(versions, client, mount):
    point, expected = mount(source=client("soft,timeo=10,retrans=1")), exported(versions[0])
    with reader(point / names.view("m"), "direct") as read:
        with outage(), pytest.raises(OSError, match="Input/output"):
            read(len(expected) - CHUNK, CHUNK)
        wait_until(lambda: set(outcomes(read, expected)) == {"old"}, 3 * PATIENCE)


@pytest.mark.parametrize("case", ["public", "private", "the guest's group", "ACL"])
def test_access_is_that_of_the_server(shards, client, mount, tmp_path, case):
    """Version 4 shows a POSIX ACL as an NFSv4 ACL, and gives every other file one too."""
    restrict, allowed = CASES[case]
    restrict(shards / FIRST)
    seen = client()
    view = mount("--allow-other", source=seen) / "folder" / names.view("m")
    assert view.read_bytes()
    assert guest_can_read(seen / "folder" / FIRST, tmp_path) == allowed
    assert guest_can_read(view, tmp_path) == allowed


@pytest.mark.parametrize("case", ["private", "ACL"])
def test_a_chmod_on_the_server_holds_from_the_next_open(shards, client, mount, tmp_path, case):
    view = mount("--allow-other", source=client("actimeo=600")) / "folder" / names.view("m")
    with view.open("rb"):
        assert guest_can_read(view, tmp_path)
        CASES[case][0](shards / FIRST)
        assert not guest_can_read(view, tmp_path)


def test_a_squashed_root_serves_only_what_nobody_may_read(store, client, mount, tmp_path):
    write_files(store, {"open.sft": tiny(), "closed.sft": tiny(2)})
    own(store / "closed.sft", GUEST, GUEST, 0o600)
    point = mount("--allow-other", source=client(server=SQUASHING))
    assert (point / names.view("open")).read_bytes() == exported(store / "open.sft")
    assert guest_can_read(point / names.view("open"), tmp_path)
    assert "Permission denied" in (point / names.error("closed")).read_text()
    assert not (point / names.view("closed")).exists()
    with pytest.raises(PermissionError):
        (point / "closed.sft").read_bytes()


def test_a_chmod_that_shuts_out_a_squashed_root_gives_old_bytes_or_eio(versions, client, mount):
    point = mount("--cache-size", 0, source=client(server=SQUASHING))
    assert outcomes_of_a_change(point, versions[0], lambda: versions[0].chmod(0)) <= {"old", "EIO"}
    wait_until((point / names.error("m")).exists)
