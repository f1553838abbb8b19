"""Enough of a model hub, on loopback, for huggingface_hub to lay out a cache from it."""

import contextlib
import hashlib
import http.server
import json
import re
import threading
from urllib.parse import unquote, urlsplit

from huggingface_hub import hf_hub_download, snapshot_download
from huggingface_hub.errors import EntryNotFoundError

COMMIT = "5eed" * 10
ROUTE = re.compile(r"(?:/api/models)?/([^/]+/[^/]+)(?:/(revision|tree|resolve)/[^/]+/?(.*))?")
# Loaders ask for these in turn, and the cache remembers each that the hub lacks.
PROBED = [
    "config.json",
    "generation_config.json",
    "tokenizer.json",
    "tokenizer_config.json",
    "adapter_config.json",
    "model.safetensors",
    "model.safetensors.index.json",
]


def describe(repository, path):
    content = path.read_bytes()
    blob = hashlib.sha1(b"blob %d\0" % len(content) + content).hexdigest()
    entry = {"type": "file", "path": str(path.relative_to(repository)), "size": len(content)}
    if path.suffix in (".safetensors", ".gguf"):
        digest = hashlib.sha256(content).hexdigest()
        entry["lfs"] = {"oid": digest, "size": len(content), "pointerSize": 134}
    return entry | {"oid": blob}


class Handler(http.server.BaseHTTPRequestHandler):
    def do_GET(self):
        name, kind, file = ROUTE.fullmatch(unquote(urlsplit(self.path).path)).groups()
        repository = self.server.root / name
        if kind == "tree":
            files = [describe(repository, path) for path in repository.rglob("*") if path.is_file()]
            self.reply(200, json.dumps(files).encode())
        elif kind != "resolve":
            self.reply(200, json.dumps({"id": name, "sha": COMMIT}).encode())
        elif (repository / file).is_file():
            entry = describe(repository, repository / file)
            tag = entry.get("lfs", entry)["oid"]
            self.reply(200, (repository / file).read_bytes(), ("ETag", f'"{tag}"'))
        else:
            self.reply(404, b"", ("X-Error-Code", "EntryNotFound"))

    do_HEAD = do_GET

    def reply(self, code, body, *headers):
        self.send_response(code)
        for header in (*headers, ("X-Repo-Commit", COMMIT), ("Content-Length", len(body))):
            self.send_header(*header)
        self.end_headers()
        if self.command == "GET":
            self.wfile.write(body)

    def log_message(self, *_):
        pass


@contextlib.contextmanager
def serving(root):
    """Gives the address of a hub whose repositories are the folders root/OWNER/NAME."""
    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.root = root
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}"
        finally:
            server.shutdown()


def download(endpoint, name, cache, only=None):
    """Leaves what a loader's first visit and `hf download --include ONLY` would."""
    options = {"endpoint": endpoint, "cache_dir": cache, "token": False}
    for file in PROBED:
        with contextlib.suppress(EntryNotFoundError):
            hf_hub_download(name, file, **options)
    snapshot_download(name, allow_patterns=only, **options)


def offline(cache):
    """The environment of a client that takes its models from that cache."""
    return {"HF_HUB_CACHE": str(cache), "HF_HUB_OFFLINE": "1", "HF_HUB_DISABLE_TELEMETRY": "1"}


def snapshot(cache, name):
    return cache / f"models--{name.replace('/', '--')}" / "snapshots" / COMMIT
