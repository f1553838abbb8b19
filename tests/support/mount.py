"""Runs the qfs under test, and mounts with it."""

import contextlib
import json
import os
import subprocess
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

ROOT = Path(__file__).resolve().parents[2]
BUILD = Path(os.environ.get("QFS_BUILD", ROOT / "build"))
QFS = Path(os.environ.get("QFS", BUILD / "qfs")).resolve()
TIMEOUT = 120


def qfs(
    *arguments: object,
    env: Mapping[str, str] | None = None,
    check: bool = True,
    launcher: Sequence[str] = (),
) -> subprocess.CompletedProcess[bytes]:
    """Runs one command to its end. `env` adds to the environment."""
    command = [*launcher, str(QFS), *map(str, arguments)]
    result = subprocess.run(
        command,
        env={**os.environ, **(env or {})},
        capture_output=True,
        timeout=TIMEOUT,
        check=False,
    )
    if check and result.returncode != 0:
        raise RuntimeError(f"{command} exited with {result.returncode}: {result.stderr!r}")
    return result


def status(point: Path) -> dict[str, Any]:
    counters: dict[str, Any] = json.loads(qfs("status", "--json", point).stdout)
    return counters


@contextlib.contextmanager
def mounted(
    store: Path, point: Path, options: Sequence[object] = (), env: Mapping[str, str] | None = None
) -> Iterator[Path]:
    """Mounts in the background, as users do."""
    point.mkdir(parents=True, exist_ok=True)
    qfs("mount", *options, store, point, env=env)
    try:
        yield point
    finally:
        qfs("unmount", "--lazy", point, check=False)
