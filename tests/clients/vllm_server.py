"""Runs `vllm serve` on loopback, and asks it questions."""

import contextlib
import http.client
import json
import os
import signal
import socket
import subprocess
import time

from tests.clients import hub
from tests.support.mount import BUILD

PREFIX = BUILD / "conda" / "vllm"
START_TIMEOUT = 900
ENVIRONMENT = {
    "PATH": f"{PREFIX / 'bin'}:{os.environ['PATH']}",
    "VLLM_NO_USAGE_STATS": "1",
    "DO_NOT_TRACK": "1",
    # Its processes also listen for each other.
    "VLLM_HOST_IP": "127.0.0.1",
    "GLOO_SOCKET_IFNAME": "lo",
    "VLLM_CPU_KVCACHE_SPACE": "1",
    "VLLM_CPU_OMP_THREADS_BIND": "nobind",
    "OMP_NUM_THREADS": "1",
}


def request(port, path, body=None):
    with contextlib.closing(http.client.HTTPConnection("127.0.0.1", port, timeout=300)) as link:
        method, content = ("POST", json.dumps(body)) if body else ("GET", None)
        link.request(method, path, content, {"Content-Type": "application/json"})
        response = link.getresponse()
        answer = response.read()
    assert response.status == 200, answer
    return json.loads(answer)


def await_start(process, port):
    deadline = time.monotonic() + START_TIMEOUT
    while process.poll() is None and time.monotonic() < deadline:
        with contextlib.suppress(ConnectionError):
            return request(port, "/v1/models")
        time.sleep(0.5)
    raise AssertionError("vLLM did not start; its log is in the captured output")


@contextlib.contextmanager
def serving(model, cache, scratch):
    """Gives the port. `cache` is where it looks for a hub name."""
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    command = [PREFIX / "bin" / "vllm", "serve", model, "--enforce-eager"]
    command += ["--host", "127.0.0.1", "--port", str(port)]
    env = os.environ | ENVIRONMENT | hub.offline(cache) | {"VLLM_CACHE_ROOT": str(scratch)}
    with subprocess.Popen(command, env=env, cwd=scratch, start_new_session=True) as process:
        try:
            await_start(process, port)
            yield port
        finally:
            process.terminate()
            with contextlib.suppress(subprocess.TimeoutExpired):
                process.wait(30)
            with contextlib.suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)


def complete(port, prompt):
    """The likeliest tokens and their log-probabilities, at each step."""
    body = {"prompt": prompt, "max_tokens": 8, "ignore_eos": True, "temperature": 0, "logprobs": 5}
    [choice] = request(port, "/v1/completions", body | {"return_token_ids": True})["choices"]
    assert len(choice["logprobs"]["top_logprobs"]) == 8
    return choice


def embed(port, text):
    [result] = request(port, "/v1/embeddings", {"input": text})["data"]
    return result["embedding"]
