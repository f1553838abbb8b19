"""Ports on loopback, and scrapes of `qfs status --listen`."""

import contextlib
import http.client
import socket

from prometheus_client.parser import text_string_to_metric_families

from tests.support.daemon import PATIENCE


def free_port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as server:
        return int(server.getsockname()[1])


def is_listening(port: int) -> bool:
    with socket.socket() as client:
        return client.connect_ex(("127.0.0.1", port)) == 0


def request(port: int, path: str) -> tuple[int, str]:
    connection = http.client.HTTPConnection("127.0.0.1", port, timeout=PATIENCE / 2)
    with contextlib.closing(connection):
        connection.request("GET", path)
        response = connection.getresponse()
        return response.status, response.read().decode()


def parsed(text: str) -> dict[str, float]:
    families = text_string_to_metric_families(text)
    return {sample.name: sample.value for family in families for sample in family.samples}


def scrape(port: int) -> dict[str, float]:
    code, text = request(port, "/metrics")
    assert code == 200
    return parsed(text)
