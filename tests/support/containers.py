"""Containers under runc, made of the host's own programs, read-only and with no network."""

import ast
import contextlib
import json
import os
import select
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

from tests.support.mount import TIMEOUT

SYSTEM = ("/usr", "/bin", "/lib", "/lib64", "/etc/ld.so.cache", sys.base_prefix, sys.prefix)
INTERPRETER = """
import sys
exec(sys.argv[1])
for line in sys.stdin:
    try:
        print(repr(eval(line)), flush=True)
    except OSError as error:
        print(repr(error.strerror), flush=True)
"""


class Container:
    """Evaluates Python expressions. The value of one that raises an OSError is its text."""

    def __init__(self, process: subprocess.Popen[str]) -> None:
        self.process = process

    def begin(self, expression: str) -> None:
        print(expression, file=self.process.stdin, flush=True)

    def result(self) -> Any:
        assert self.process.stdout
        if not select.select([self.process.stdout], [], [], TIMEOUT)[0]:
            raise TimeoutError(f"the container has not answered in {TIMEOUT} s")
        if line := self.process.stdout.readline():
            return ast.literal_eval(line)
        raise RuntimeError(f"the container has ended: {self.process.communicate()[1]}")

    def ask(self, expression: str) -> Any:
        self.begin(expression)
        return self.result()


def _bind(source: str | Path, place: str, propagation: str) -> dict[str, object]:
    options = ["rbind", "ro", propagation]
    return {"source": str(source), "destination": place, "type": "bind", "options": options}


def _specification(user: int, volumes: Mapping[str, Path], prelude: str) -> dict[str, object]:
    system = [path for path in dict.fromkeys(SYSTEM) if os.path.exists(path)]
    return {
        "ociVersion": "1.0.2",
        "root": {"path": "rootfs", "readonly": True},
        "process": {
            "user": {"uid": user, "gid": user},
            "args": [sys.executable, "-c", INTERPRETER, prelude],
            "env": ["PATH=/usr/bin", "OMP_NUM_THREADS=1"],
            "cwd": "/",
            "noNewPrivileges": True,
        },
        "mounts": [
            {"source": "proc", "destination": "/proc", "type": "proc"},
            {"source": "tmpfs", "destination": "/dev", "type": "tmpfs", "options": ["mode=755"]},
            *(_bind(path, path, "rprivate") for path in system),
            *(_bind(source, place, "rslave") for place, source in volumes.items()),
        ],
        "linux": {
            "namespaces": [{"type": kind} for kind in ("mount", "pid", "ipc", "uts", "network")],
            "rootfsPropagation": "rslave",
        },
    }


@contextlib.contextmanager
def container(user: int, volumes: Mapping[str, Path], prelude: str = "") -> Iterator[Container]:
    """Runs `prelude` first. Each of `volumes` is a place inside, and the folder bound to it."""
    with tempfile.TemporaryDirectory(prefix="qfs-container-") as folder:
        bundle = Path(folder)
        (bundle / "rootfs").mkdir()
        (bundle / "config.json").write_text(json.dumps(_specification(user, volumes, prelude)))
        runc = ["runc", "--root", str(bundle / "state")]
        pipe = subprocess.PIPE
        command = [*runc, "run", "--bundle", folder, bundle.name]
        with subprocess.Popen(command, stdin=pipe, stdout=pipe, stderr=pipe, text=True) as process:
            try:
                yield Container(process)
            finally:
                kill = [*runc, "kill", bundle.name, "KILL"]
                subprocess.run(kill, capture_output=True, timeout=TIMEOUT, check=False)


def why_no_containers() -> str | None:
    if os.geteuid() != 0:
        return "containers with several uids need root"
    if not shutil.which("runc"):
        return "runc is not installed"
    with container(1, {}) as trial:
        try:
            trial.ask("0")
        except (RuntimeError, BrokenPipeError) as failure:
            return f"runc cannot run here: {failure}"
    return None


@contextlib.contextmanager
def propagating(folder: Path) -> Iterator[Path]:
    """Makes a folder whose mounts reach the containers that bind it, as systemd does for all."""
    folder.mkdir()
    subprocess.run(["mount", "--bind", "--make-shared", folder, folder], check=True)
    try:
        yield folder
    finally:
        subprocess.run(["umount", "--lazy", folder], check=True)
