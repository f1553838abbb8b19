"""The image is built from the Dockerfile, and run as the manifests and the Compose file say."""

import hashlib
import shutil
from pathlib import Path

import pytest

from tests.containers.cluster import install
from tests.containers.podman import (
    CUDA_IMAGE,
    IMAGE,
    RUN_OPTIONS,
    Node,
    build_cuda_image,
    build_image,
    exit_status,
    logs,
    podman,
    recipes,
)
from tests.containers.reader import PRELUDE
from tests.support import names, synthetic
from tests.support.containers import container, propagating, why_no_containers
from tests.support.daemon import wait_until
from tests.support.metrics import parsed
from tests.support.models import exported
from tests.support.mount import TIMEOUT, qfs, status

pytestmark = [pytest.mark.slow, pytest.mark.timeout(3600)]
MODELS = "/mnt/qfs/models"
SCRAPE = r"exec 3<>/dev/tcp/127.0.0.1/9469 && printf 'GET /metrics HTTP/1.0\r\n\r\n' >&3 && cat <&3"


@pytest.fixture(scope="module", autouse=True)
def image(cluster_tools):
    if reason := why_no_containers():
        pytest.skip(reason)
    if not shutil.which("apt-get"):
        pytest.skip("there is no apt-get to install buildah and debootstrap with")
    install("image")
    build_image()


@pytest.fixture
def cuda_image():
    if not (nvcc := shutil.which("nvcc")):
        pytest.skip("there is no CUDA toolkit")
    build_cuda_image(Path(nvcc).resolve().parents[1])
    return CUDA_IMAGE


@pytest.fixture(params=["kubernetes", "compose"])
def node(request, tmp_path):
    with propagating(tmp_path / "node") as root:
        node = Node(root, recipes(request.param))
        try:
            yield node
        finally:
            node.remove_containers()


@pytest.fixture
def digests(node):
    """Of the views of the store's models, which are 64 MiB each."""
    store = node.root / "srv/qfs/store"
    store.mkdir(parents=True)
    shapes = {name: {f"{name}{i}": (1024, 4096) for i in range(8)} for name in "ab"}
    models = {name: synthetic.write_model(store, name, "Q4_K", shapes[name]) for name in shapes}
    return {name: hashlib.sha256(exported(model)).hexdigest() for name, model in models.items()}


def view(name):
    return repr(f"{MODELS}/{names.view(name)}")


def mount_point(node):
    return node.root / MODELS.lstrip("/")


def start_qfs(node, pod, image=IMAGE):
    daemon = node.start("qfs", pod=pod, image=image)
    try:
        wait_until(lambda: node.probes(daemon) == {True}, TIMEOUT / 2)
    except TimeoutError:
        pytest.fail(f"its probes do not pass: {logs(daemon)}")
    return daemon


def reader(node):
    return container(20001, {"/mnt/qfs": node.root / "mnt/qfs"}, PRELUDE)


def scrape(exporter):
    reply = wait_until(lambda: podman("exec", exporter, "bash", "-c", SCRAPE, check=False).stdout)
    return parsed(reply.partition("\n\n")[2])


def test_the_image_has_no_tools_of_the_build():
    script = "qfs --version && ! command -v cc && ! command -v cmake && ! ls /qfs && ! ls /package"
    options = [*RUN_OPTIONS, "--rm", "--entrypoint=sh"]
    assert podman("run", *options, IMAGE, "-c", script).stdout.startswith("qfs ")


def test_a_consumer_that_starts_first_waits(node, digests):
    has_init_container = "wait-for-qfs" in node.recipes
    consumer = node.start("wait-for-qfs" if has_init_container else "consumer", pod="consumer")
    wait_until(lambda: "waiting" in logs(consumer))
    assert podman("inspect", "--format={{.State.Running}}", consumer).stdout == "true\n"
    start_qfs(node, "first")
    if has_init_container:
        assert exit_status(consumer) == 0
        consumer = node.start("server", pod="consumer")
    wait_until(lambda: names.view("a") in logs(consumer))


@pytest.mark.parametrize("way", ["mapped", "loaded"])
def test_a_mapped_view_survives_an_upgrade(request, node, digests, way):
    if way == "loaded":
        request.getfixturevalue("can_pin")
    old = start_qfs(node, "old")
    with reader(node) as guest:
        assert guest.ask(f"(weights := {way}({view('a')}))[8:9]") == b"{"
        before = status(mount_point(node))
        assert (before["pinned_bytes"] > 0) == (way == "loaded")

        new = start_qfs(node, "new")
        assert node.probes(old) == {False}
        assert podman("inspect", "--format={{.State.Running}}", old).stdout == "true\n"
        podman("stop", f"--time={TIMEOUT // 2}", old)
        assert exit_status(old) == 0
        podman("rm", old)

        assert guest.ask("digest(weights)") == digests["a"]
        after = status(mount_point(node))
        assert (before["host"], after["host"]) == ("old", "new")
        assert after["pinned_bytes"] == before["pinned_bytes"]
        if way == "mapped":
            assert after["served_bytes"] > 32 << 20, "most pages came from the new qfs"
        assert guest.ask(f"digest({way}({view('b')}))") == digests["b"]
    podman("stop", f"--time={TIMEOUT // 2}", new)
    assert exit_status(new) == 0
    assert b"not a qfs mount point" in qfs("status", mount_point(node), check=False).stderr


def test_the_old_container_carries_on_if_the_new_cannot_take_over(node, digests):
    old = start_qfs(node, "old")
    with reader(node) as guest:
        assert guest.ask(f"(weights := mapped({view('a')}))[8:9]") == b"{"
        assert exit_status(node.start("qfs", "--dtype=f16", pod="new")) == 1
        assert node.probes(old) == {True}
        assert guest.ask("digest(weights)") == digests["a"]


def test_a_restart_after_a_kill_reaches_running_containers(node, digests):
    old = start_qfs(node, "pod")
    exporter = node.start("metrics", pod="pod")
    with reader(node) as guest:
        assert guest.ask(f"digest(mapped({view('a')}))") == digests["a"]
        assert scrape(exporter)["qfs_decoded_bytes_total"] >= 64 << 20
        podman("kill", old)
        exit_status(old)
        assert "not connected" in guest.ask(f"mapped({view('b')})")
        assert scrape(exporter) == {"qfs_up": 0}
        start_qfs(node, "pod")
        assert guest.ask(f"digest(mapped({view('b')}))") == digests["b"]
        assert scrape(exporter)["qfs_up"] == 1


@pytest.mark.parametrize("node", ["kubernetes"], indirect=True)
def test_only_the_pod_that_serves_reports_counters(node, digests):
    start_qfs(node, "old")
    old, new = (node.start("metrics", pod=pod) for pod in ("old", "new"))
    assert (scrape(old)["qfs_up"], scrape(new)) == (1, {"qfs_up": 0})
    start_qfs(node, "new")
    assert (scrape(old), scrape(new)["qfs_up"]) == ({"qfs_up": 0}, 1)


@pytest.mark.parametrize("node", ["kubernetes"], indirect=True)
def test_a_missing_store_stops_new_consumers_but_restarts_nothing(node, digests):
    daemon = start_qfs(node, "pod")
    exporter = node.start("metrics", pod="pod")
    store = node.root / "srv/qfs/store"
    aside = store.rename(store.with_name("aside"))
    consumer = node.start("wait-for-qfs", pod="consumer")
    wait_until(lambda: "waiting" in logs(consumer))
    assert node.probes(daemon) == {True}
    assert scrape(exporter)["qfs_up"] == 0
    aside.rename(store)
    assert exit_status(consumer) == 0
    assert scrape(exporter)["qfs_up"] == 1


@pytest.mark.parametrize("node", ["kubernetes"], indirect=True)
def test_the_budget_follows_the_limit_of_the_container(node, digests):
    node.recipes["qfs"].options.append("--memory=512m")
    start_qfs(node, "pod")
    assert status(mount_point(node))["cache_capacity_bytes"] == (512 << 20) // 8


@pytest.mark.parametrize("node", ["kubernetes"], indirect=True)
def test_an_upgrade_to_the_cuda_image_needs_no_card(cuda_image, node, digests):
    old = start_qfs(node, "old")
    with reader(node) as guest:
        assert guest.ask(f"(weights := mapped({view('a')}))[8:9]") == b"{"
        new = start_qfs(node, "new", cuda_image)
        assert "cuda" not in podman("exec", old, "qfs", "--version").stdout
        assert "cuda" in podman("exec", new, "qfs", "--version").stdout
        assert not podman("exec", new, "find", "/usr", "-name", "libcuda*").stdout
        podman("rm", "--force", old)

        assert guest.ask("digest(weights)") == digests["a"]
        assert guest.ask(f"digest(loaded({view('b')}))") == digests["b"]
    assert status(mount_point(node))["device"] == "cpu"
