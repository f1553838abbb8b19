"""An S3 server and its mounts, both by rclone, on loopback."""

import contextlib
import os
import socket
import subprocess
import tempfile
from collections.abc import Iterator, Mapping
from pathlib import Path

from tests.support.daemon import wait_until

KEY, SECRET = "made-up-key", "made-up-secret"


@contextlib.contextmanager
def _running(rclone: Path, *arguments: object, settings: Mapping[str, str]) -> Iterator[None]:
    """It sees none of the user's configuration, keys or proxies."""
    with tempfile.TemporaryDirectory() as home:
        command = [str(rclone), "--config", "", "--log-level", "EMERGENCY", *map(str, arguments)]
        env = {"PATH": os.environ["PATH"], "HOME": home, "AWS_EC2_METADATA_DISABLED": "true"}
        process = subprocess.Popen(command, env=env | dict(settings))
        try:
            yield
        finally:
            process.kill()
            process.wait()


def _is_listening(port: int) -> bool:
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


@contextlib.contextmanager
def serving(rclone: Path, folder: Path) -> Iterator[int]:
    """Gives the port of a server whose buckets are the folders in `folder`."""
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    # It would otherwise hash the whole file for the ETag of each answer.
    options = ["--addr", f"127.0.0.1:{port}", "--auth-key", f"{KEY},{SECRET}", "--etag-hash", ""]
    with _running(rclone, "serve", "s3", "--read-only", *options, folder, settings={}):
        wait_until(lambda: _is_listening(port), 60)
        yield port


@contextlib.contextmanager
def bucket_mounted(rclone: Path, port: int, bucket: str) -> Iterator[Path]:
    """With rclone's default options, and so with nothing cached."""
    settings = {
        "RCLONE_S3_PROVIDER": "Rclone",
        "RCLONE_S3_ENV_AUTH": "false",
        "RCLONE_S3_ACCESS_KEY_ID": KEY,
        "RCLONE_S3_SECRET_ACCESS_KEY": SECRET,
        "RCLONE_S3_REGION": "us-east-1",
        "RCLONE_S3_ENDPOINT": f"http://127.0.0.1:{port}",
    }
    with (
        tempfile.TemporaryDirectory() as point,
        _running(rclone, "mount", "--read-only", f":s3:{bucket}", point, settings=settings),
    ):
        try:
            wait_until(Path(point).is_mount, 60)
            yield Path(point)
        finally:
            subprocess.run(["fusermount3", "-quz", point], check=False, timeout=60)
