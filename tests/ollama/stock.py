"""Runs Ollama on loopback, with its own home and no cloud. Nothing is ever pulled."""

import contextlib
import json
import socket
import subprocess
from dataclasses import dataclass
from pathlib import Path

from tests.support.daemon import wait_until
from tests.support.mount import BUILD, TIMEOUT

PROGRAM = BUILD / "conda/ollama/bin/ollama"


@dataclass
class Server:
    store: Path
    env: dict[str, str]

    def run(self, *arguments):
        command = [PROGRAM, *arguments]
        done = subprocess.run(
            command, env=self.env, capture_output=True, timeout=TIMEOUT, check=False
        )
        assert done.returncode == 0, done.stderr[-500:]

    def create(self, name, source, lines="", *options):
        """`source` is a file or a folder: for a name, Ollama might ask its registry."""
        assert source.exists()
        modelfile = self.store.parent / "Modelfile"
        modelfile.write_text(f"FROM {source}\n{lines}")
        self.run("create", name, "--file", modelfile, *options)

    def weights(self, name):
        """The blob of a model in the library."""
        manifest = self.store / "manifests/registry.ollama.ai/library" / name / "latest"
        layers = json.loads(manifest.read_text())["layers"]
        [digest] = [layer["digest"] for layer in layers if layer["mediaType"].endswith(".model")]
        return self.store / "blobs" / digest.replace(":", "-")


def is_listening(port):
    with socket.socket() as client:
        return client.connect_ex(("127.0.0.1", port)) == 0


@contextlib.contextmanager
def serving(home):
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    env = {"HOME": str(home), "OLLAMA_MODELS": str(home / "models"), "OLLAMA_NO_CLOUD": "1"}
    env["OLLAMA_HOST"] = f"127.0.0.1:{port}"
    with (
        (home / "log").open("w") as log,
        subprocess.Popen([PROGRAM, "serve"], env=env, stdout=log, stderr=log) as process,
    ):
        try:
            wait_until(lambda: is_listening(port))
            yield Server(home / "models", env)
        finally:
            process.kill()
