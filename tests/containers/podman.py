"""Builds the image, and has podman run the containers that a pod or a Compose file describes."""

import dataclasses
import json
import secrets
from pathlib import Path

from tests.containers.cluster import EXAMPLES, compose_services, manifest, run
from tests.support.mount import BUILD, ROOT

STORAGE = [f"--root={BUILD}/containers", "--runroot=/run/qfs-test-containers"]
BASE, IMAGE = "localhost/debian-base", "localhost/qfs"
CUDA_BASE, CUDA_IMAGE = "localhost/debian-cuda-base", "localhost/qfs-cuda"
# podman's own limits may be more than the machine allows.
RUN_OPTIONS = ["--pull=never", "--network=none", "--ulimit=nofile=4096", "--ulimit=nproc=4096"]
PROPAGATION = {None: "rprivate", "HostToContainer": "rslave", "Bidirectional": "rshared"}


def podman(*arguments, check=True):
    settings = ["--runtime=runc", "--cgroup-manager=cgroupfs", "--events-backend=none"]
    return run("podman", *STORAGE, *settings, *arguments, check=check)


def buildah(*arguments, check=True):
    return run("buildah", *STORAGE, *arguments, check=check, timeout=3000)


def _has_image(name):
    return buildah("inspect", "--type=image", name, check=False).returncode == 0


def _build(name, *options):
    common = ["--pull-never", "--layers", "--network=host", f"--build-arg=BASE={BASE}"]
    buildah("build", *common, *options, "-f", EXAMPLES / "Dockerfile", "-t", name, ROOT)


def build_image():
    if not _has_image(BASE):
        base = buildah("from", "scratch").stdout.strip()
        buildah("add", base, BUILD / "debian", "/")
        buildah("commit", "--rm", base, BASE)
    _build(IMAGE, "--build-arg=CMAKE_OPTIONS=-DQFS_WERROR=ON")


def build_cuda_image(toolkit):
    """Like NVIDIA's, the base has g++ and has nvcc on its PATH. The toolkit is only lent to it."""
    if not _has_image(CUDA_BASE):
        base = buildah("from", "--pull-never", BASE).stdout.strip()
        script = "apt-get update -qq && apt-get install -qq -y --no-install-recommends g++"
        buildah("run", "--network=host", base, "sh", "-c", script)
        buildah("config", "--env=PATH=/usr/local/cuda/bin:/usr/sbin:/usr/bin:/sbin:/bin", base)
        buildah("commit", "--rm", base, CUDA_BASE)
    _build(
        CUDA_IMAGE,
        f"--volume={toolkit}:/usr/local/cuda:ro",
        f"--build-arg=BUILD_BASE={CUDA_BASE}",
        "--build-arg=CMAKE_OPTIONS=-DQFS_WERROR=ON -DQFS_CUDA_ARCHITECTURES=90",
    )


@dataclasses.dataclass
class Recipe:
    options: list[str]
    volumes: list[tuple[str, str, bool, str]]  # source, target, is read-only, propagation
    arguments: list[str]
    probes: list[list[str]]


def _of_pod(pod, name):
    containers = pod.get("initContainers", []) + pod["containers"]
    container = next(each for each in containers if each["name"] == name)
    security = pod.get("securityContext", {}) | container["securityContext"]
    options = [f"--user={security.get('runAsUser', 0)}:{security.get('runAsGroup', 0)}"]
    options += [f"--cap-drop={each}" for each in security.get("capabilities", {}).get("drop", [])]
    options += ["--privileged"] * security.get("privileged", False)
    options += ["--read-only"] * security.get("readOnlyRootFilesystem", False)
    if "resources" in container:
        options.append(f"--memory={container['resources']['limits']['memory'].removesuffix('i')}")
    if "command" in container:
        options.append(f"--entrypoint={json.dumps(container['command'])}")
    sources = {volume["name"]: volume["hostPath"]["path"] for volume in pod["volumes"]}
    volumes = [
        (
            sources[each["name"]],
            each["mountPath"],
            each.get("readOnly", False),
            PROPAGATION[each.get("mountPropagation")],
        )
        for each in container["volumeMounts"]
    ]
    probes = [value["exec"]["command"] for key, value in container.items() if key.endswith("Probe")]
    return Recipe(options, volumes, container.get("args", []), probes)


def _of_service(service):
    options = [f"--user={service.get('user', 0)}", f"--memory={service.get('mem_limit', 0)}"]
    options += [f"--device={device['source']}" for device in service.get("devices", [])]
    for key in ("cap_add", "cap_drop", "security_opt"):
        options += [f"--{key.replace('_', '-')}={value}" for value in service.get(key, [])]
    if service.get("entrypoint"):
        options.append(f"--entrypoint={json.dumps(service['entrypoint'])}")
    volumes = [
        (
            each["source"],
            each["target"],
            each.get("read_only", False),
            each.get("bind", {}).get("propagation", "rprivate"),
        )
        for each in service["volumes"]
    ]
    probes = [service["healthcheck"]["test"][1:]] if "healthcheck" in service else []
    return Recipe(options, volumes, service["command"], probes)


def recipes(orchestrator):
    """Each container of "kubernetes" or "compose", by its name there."""
    if orchestrator == "compose":
        return {name: _of_service(service) for name, service in compose_services().items()}
    pods = [manifest("base", "DaemonSet")["spec"]["template"], manifest("consumer", "Pod")]
    return {
        container["name"]: _of_pod(pod["spec"], container["name"])
        for pod in pods
        for container in pod["spec"].get("initContainers", []) + pod["spec"]["containers"]
    }


@dataclasses.dataclass
class Node:
    """A machine whose files are under `root`. Its containers have no network but their loopback."""

    root: Path
    recipes: dict[str, Recipe]
    started: list[str] = dataclasses.field(default_factory=list)

    def start(self, name, *more_arguments, pod, image=IMAGE):
        recipe = self.recipes[name]
        options = [*RUN_OPTIONS, "--detach", f"--hostname={pod}", *recipe.options]
        for source, target, is_read_only, propagation in recipe.volumes:
            folder = self.root / source.lstrip("/")
            folder.mkdir(parents=True, exist_ok=True)
            mode = "ro" if is_read_only else "rw"
            options.append(f"--volume={folder}:{target}:{mode},{propagation}")
        container = f"{pod}-{name}-{secrets.token_hex(4)}"
        self.started.append(container)
        podman("run", f"--name={container}", *options, image, *recipe.arguments, *more_arguments)
        return container

    def probes(self, container):
        """The outcomes of the probes of a container of qfs."""
        commands = self.recipes["qfs"].probes
        return {podman("exec", container, *each, check=False).returncode == 0 for each in commands}

    def remove_containers(self):
        podman("rm", "--force", "--ignore", "--time=0", *self.started)


def logs(container):
    result = podman("logs", container)
    return result.stdout + result.stderr


def exit_status(container):
    return int(podman("wait", container).stdout)
