"""Kubernetes accepts the manifests, and Compose its file. Nothing here runs a container."""

import contextlib
import json
import secrets
import subprocess
import time
from pathlib import Path

import pytest

from tests.containers.cluster import EXAMPLES, TOOLS, compose_services, manifest, run
from tests.support.daemon import wait_until
from tests.support.metrics import free_port, is_listening
from tests.support.mount import TIMEOUT

pytestmark = [pytest.mark.slow, pytest.mark.timeout(1200), pytest.mark.usefixtures("cluster_tools")]
RUNTIME_CLASS = {
    "apiVersion": "node.k8s.io/v1",
    "kind": "RuntimeClass",
    "metadata": {"name": "nvidia"},
    "handler": "nvidia",
}
NODE = {
    "apiVersion": "v1",
    "kind": "Node",
    "metadata": {"name": "node", "labels": {"kubernetes.io/os": "linux"}},
}


@contextlib.contextmanager
def serving(folder, port, program, *options):
    log = folder / f"{program}.log"
    with (
        log.open("wb") as stream,
        subprocess.Popen([TOOLS / program, *options], stdout=stream, stderr=stream) as process,
    ):
        try:
            wait_until(lambda: process.poll() is not None or is_listening(port), TIMEOUT)
            assert process.poll() is None, log.read_text()
            yield
        finally:
            process.kill()


def kubeconfig(folder, port, token):
    server = {
        "server": f"https://127.0.0.1:{port}",
        "certificate-authority": f"{folder}/apiserver.crt",
    }
    return {
        "clusters": [{"name": "test", "cluster": server}],
        "users": [{"name": "test", "user": {"token": token}}],
        "contexts": [
            {"name": "test", "context": {"cluster": "test", "user": "test", "namespace": "qfs"}}
        ],
        "current-context": "test",
    }


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("kubernetes")


@pytest.fixture(scope="module")
def kubectl(cluster_tools, folder):
    etcd_port, port, token = free_port(), free_port(), secrets.token_hex()
    etcd = f"http://127.0.0.1:{etcd_port}"
    (folder / "tokens").write_text(f"{token},admin,admin,system:masters\n")
    (folder / "config").write_text(json.dumps(kubeconfig(folder, port, token)))
    run("openssl", "genrsa", "-out", folder / "key", "2048")

    def ask(*arguments, check=True, document=None):
        return run(
            TOOLS / "kubectl",
            f"--kubeconfig={folder}/config",
            f"--cache-dir={folder}/cache",
            "--warnings-as-errors",
            *arguments,
            check=check,
            input=json.dumps(document),
        )

    with (
        serving(
            folder,
            etcd_port,
            "etcd",
            f"--data-dir={folder}/etcd",
            f"--listen-client-urls={etcd}",
            f"--advertise-client-urls={etcd}",
            f"--listen-peer-urls=http://127.0.0.1:{free_port()}",
        ),
        serving(
            folder,
            port,
            "kube-apiserver",
            f"--etcd-servers={etcd}",
            "--bind-address=127.0.0.1",
            "--advertise-address=127.0.0.1",
            "--endpoint-reconciler-type=none",
            f"--secure-port={port}",
            f"--cert-dir={folder}",
            f"--token-auth-file={folder}/tokens",
            "--authorization-mode=RBAC",
            f"--service-account-key-file={folder}/key",
            f"--service-account-signing-key-file={folder}/key",
            "--service-account-issuer=https://127.0.0.1",
            "--service-cluster-ip-range=10.0.0.0/24",
            "--allow-privileged",
        ),
    ):
        wait_until(lambda: ask("get", "--raw=/readyz", check=False).returncode == 0, TIMEOUT)
        # A cluster's controllers and NVIDIA's operator would make these.
        ask("create", "namespace", "qfs", "--save-config")
        ask("create", "serviceaccount", "default")
        ask("create", "-f-", document=RUNTIME_CLASS)
        yield ask


@pytest.mark.parametrize("variant", ["base", "gpu"])
def test_the_daemon_set_and_its_pod_are_accepted(kubectl, variant):
    kubectl("apply", "--validate=strict", "-k", EXAMPLES / variant)
    stored = json.loads(kubectl("get", "daemonset/qfs", "-ojson").stdout)["spec"]
    assert stored["updateStrategy"]["rollingUpdate"] == {"maxSurge": 1, "maxUnavailable": 0}
    images = {container["image"] for container in stored["template"]["spec"]["containers"]}
    assert [image.endswith("-cuda") for image in images] == [variant == "gpu"]
    pod = {"apiVersion": "v1", "kind": "Pod", **stored["template"]}
    pod["metadata"]["name"] = variant
    kubectl("create", "--dry-run=server", "-f-", document=pod)


def test_a_rollout_keeps_the_old_pod_until_the_new_is_ready(kubectl, folder):
    """The controller is real. The test stands in for the kubelet, which reports readiness."""

    def pods():
        selector = "--selector=app.kubernetes.io/name=qfs"
        return set(kubectl("get", "pods", selector, "-oname").stdout.split())

    def report_ready(pod):
        since = time.strftime("%FT%TZ", time.gmtime())
        condition = {"type": "Ready", "status": "True", "lastTransitionTime": since}
        patch = json.dumps({"status": {"phase": "Running", "conditions": [condition]}})
        kubectl("patch", pod, "--subresource=status", f"--patch={patch}")

    kubectl("create", "-f-", document=NODE)
    kubectl("taint", "nodes", "node", "node.kubernetes.io/not-ready-")
    kubectl("apply", "-k", EXAMPLES / "base")
    port = free_port()
    with serving(
        folder,
        port,
        "kube-controller-manager",
        f"--kubeconfig={folder}/config",
        "--controllers=daemonset-controller",
        "--leader-elect=false",
        "--bind-address=127.0.0.1",
        f"--secure-port={port}",
    ):
        (old,) = wait_until(pods, TIMEOUT)
        report_ready(old)
        kubectl("rollout", "status", "daemonset/qfs")

        kubectl("rollout", "restart", "daemonset/qfs")
        (new,) = wait_until(lambda: pods() - {old}, TIMEOUT)
        time.sleep(manifest("base", "DaemonSet")["spec"]["minReadySeconds"] + 2)
        assert pods() == {old, new}
        report_ready(new)
        wait_until(lambda: pods() == {new}, TIMEOUT)


def test_the_consumer_is_accepted(kubectl):
    result = kubectl("apply", "--validate=strict", "-k", EXAMPLES / "consumer")
    assert result.stdout == "pod/consumer created\n"


@pytest.mark.parametrize(
    ("context", "complaint"),
    [({"privileged": False}, "Bidirectional"), ({"priviliged": True}, "unknown field")],
)
def test_the_server_would_notice_a_mistake(kubectl, context, complaint):
    daemon_set = manifest("base", "DaemonSet")
    daemon_set["metadata"]["name"] = "mistaken"
    daemon_set["spec"]["template"]["spec"]["containers"][0]["securityContext"] = context
    result = kubectl("create", "--validate=strict", "-f-", document=daemon_set, check=False)
    assert result.returncode != 0
    assert complaint in result.stderr


def test_compose_accepts_its_file():
    services = compose_services()
    assert services.keys() == {"qfs", "metrics", "consumer"}
    build = services["qfs"]["build"]
    assert Path(build["context"], build["dockerfile"]) == EXAMPLES / "Dockerfile"
