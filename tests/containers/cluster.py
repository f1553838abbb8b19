"""Reads the files of examples/cluster as their own tools do."""

import json
import subprocess
from pathlib import Path

import yaml

from tests.support.mount import BUILD, ROOT, TIMEOUT

EXAMPLES = ROOT / "examples/cluster"
TOOLS = BUILD / "conda/cluster/bin"


def install(what):
    subprocess.run([Path(__file__).with_name("install-slow.sh"), what], check=True)


def run(*command, check=True, timeout=TIMEOUT, **options):
    words = list(map(str, command))
    result = subprocess.run(
        words, capture_output=True, text=True, timeout=timeout, check=False, **options
    )
    assert not check or result.returncode == 0, f"{words}: {result.stdout[-2000:]}{result.stderr}"
    return result


def manifest(folder, kind):
    documents = yaml.safe_load_all(run(TOOLS / "kubectl", "kustomize", EXAMPLES / folder).stdout)
    return next(document for document in documents if document["kind"] == kind)


def compose_services():
    command = [TOOLS / "docker-compose", "-f", EXAMPLES / "compose.yaml", "config", "--format=json"]
    result = run(*command)
    assert not result.stderr
    return json.loads(result.stdout)["services"]
