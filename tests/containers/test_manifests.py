"""A real API server accepts the manifests, and Compose its file. Nothing here runs a container."""

import contextlib
import json
import secrets
import subprocess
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


@pytest.fixture(scope="module")
def kubectl(cluster_tools, tmp_path_factory):
    folder = tmp_path_factory.mktemp("kubernetes")
    etcd_port, port, token = free_port(), free_port(), secrets.token_hex()
    etcd = f"http://127.0.0.1:{etcd_port}"
    (folder / "tokens").write_text(f"{token},admin,admin,system:masters\n")
    (folder / "config").touch()
    run("openssl", "genrsa", "-out", folder / "key", "2048")

    def ask(*arguments, check=True, document=None):
        return run(
            TOOLS / "kubectl",
            f"--kubeconfig={folder}/config",
            f"--cache-dir={folder}/cache",
            f"--server=https://127.0.0.1:{port}",
            f"--certificate-authority={folder}/apiserver.crt",
            f"--token={token}",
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
        ask("create", "serviceaccount", "default", "--namespace=qfs")
        ask("create", "-f-", document=RUNTIME_CLASS)
        yield ask


@pytest.mark.parametrize("folder", ["base", "gpu"])
def test_the_daemon_set_and_its_pod_are_accepted(kubectl, folder):
    kubectl("apply", "--validate=strict", "-k", EXAMPLES / folder)
    stored = json.loads(kubectl("get", "daemonset/qfs", "--namespace=qfs", "-ojson").stdout)["spec"]
    assert stored["updateStrategy"]["rollingUpdate"] == {"maxSurge": 1, "maxUnavailable": 0}
    images = {container["image"] for container in stored["template"]["spec"]["containers"]}
    assert [image.endswith("-cuda") for image in images] == [folder == "gpu"]
    pod = {"apiVersion": "v1", "kind": "Pod", **stored["template"]}
    pod["metadata"]["name"] = folder
    kubectl("create", "--namespace=qfs", "-f-", document=pod)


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
