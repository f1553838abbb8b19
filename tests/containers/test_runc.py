"""Containers share one mount: one decode, through crashes and remounts."""

import contextlib
import hashlib
import os
import signal

import pytest

from tests.containers.reader import PRELUDE
from tests.support import names, synthetic
from tests.support.containers import container, propagating, why_no_containers
from tests.support.crashes import can_resend, kill_worker
from tests.support.daemon import has_ended
from tests.support.models import exported
from tests.support.mount import mounted, qfs, status

USERS = range(20001, 20009)
VIEW = names.view("m")


@pytest.fixture(scope="module", autouse=True)
def runc():
    if reason := why_no_containers():
        pytest.skip(reason)


@pytest.fixture
def expected(store):
    """The digest of the view of the store's model, which is 128 MiB."""
    model = synthetic.write_model(store, "m", "Q4_K", {f"{i}": (1024, 4096) for i in range(16)})
    return hashlib.sha256(exported(model)).hexdigest()


@pytest.mark.parametrize("way", ["mapped", "loaded"])
def test_eight_users_share_one_decode(mount, expected, way):
    # With no block cache, only the sharing of pages can keep the count down.
    point = mount("--allow-other", "--cache-size", "0")
    with contextlib.ExitStack() as stack:
        guests = [stack.enter_context(container(uid, {"/models": point}, PRELUDE)) for uid in USERS]
        assert [guest.ask("os.getuid()") for guest in guests] == list(USERS)
        for guest in guests:
            guest.begin(f"digest({way}('/models/{VIEW}'))")
        assert [guest.result() for guest in guests] == [expected] * len(USERS)
    assert 0.99 <= status(point)["decoded_bytes"] / (point / VIEW).stat().st_size <= 1.1


def test_a_private_model_is_for_its_owner_alone(store, mount, expected):
    os.chown(store / "m.gguf", USERS[0], USERS[0])
    (store / "m.gguf").chmod(0o600)
    point = mount("--allow-other")
    for uid, answer in ((USERS[0], expected), (USERS[1], "Permission denied")):
        with container(uid, {"/models": point}, PRELUDE) as guest:
            assert guest.ask(f"digest(mapped('/models/{VIEW}'))") == answer


@pytest.mark.skipif(not can_resend(), reason="a restart needs Linux 6.9")
def test_a_mapping_carries_on_through_kills_of_the_worker(mount, expected):
    point = mount("--allow-other")
    with container(USERS[0], {"/models": point}, PRELUDE) as guest:
        assert guest.ask(f"len(weights := mapped('/models/{VIEW}'))") > 0
        kill_worker(point)
        guest.begin("digest(weights)")
        for _ in range(3):
            kill_worker(point)
        assert guest.result() == expected


def test_a_remount_reaches_a_container_that_binds_the_parent(store, tmp_path, expected):
    with (
        propagating(tmp_path / "parent") as parent,
        mounted(store, parent / "models", ["--allow-other"]) as point,
        container(USERS[0], {"/parent": parent, "/models": point}, PRELUDE) as guest,
    ):
        through_parent = f"digest(mapped('/parent/models/{VIEW}'))"
        assert guest.ask(through_parent) == expected
        counters = status(point)
        for victim in ("supervisor_pid", "worker_pid"):
            process = os.pidfd_open(counters[victim])
            signal.pidfd_send_signal(process, signal.SIGKILL)
            assert has_ended(process)
        assert "not connected" in guest.ask("os.listdir('/parent/models')")

        qfs("mount", "--allow-other", store, point)
        assert guest.ask(through_parent) == expected
        # A bind of the mount point itself stays with the dead mount.
        assert "not connected" in guest.ask("os.listdir('/models')")
