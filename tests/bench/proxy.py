"""A proxy on loopback that makes an HTTP server seem far away. Requests must have no body."""

import contextlib
import ctypes
import fcntl
import mmap
import multiprocessing
import os
import socket
import threading
import time
from collections.abc import Iterator

PIECE = 1 << 20


class Traffic(ctypes.Structure):
    """The requests that have passed, and the bytes of their answers."""

    _fields_ = (("requests", ctypes.c_int64), ("size", ctypes.c_int64))


class _Link:
    """What all connections share: `rate` bytes a second, or no limit if that is 0."""

    def __init__(self, rate: int) -> None:
        self.rate, self.free_at, self.lock = rate, 0.0, threading.Lock()
        self.traffic = Traffic.from_buffer(mmap.mmap(-1, ctypes.sizeof(Traffic)))

    def count(self, requests: int, size: int) -> None:
        with self.lock:
            self.traffic.requests += requests
            self.traffic.size += size

    def carry(self, size: int) -> None:
        self.count(0, size)
        if self.rate:
            with self.lock:
                # A late wake-up must not cost bandwidth.
                self.free_at = max(self.free_at, time.monotonic() - 0.01) + size / self.rate
                wait = self.free_at - time.monotonic()
            time.sleep(max(wait, 0))


def _answer(server: socket.socket, client: socket.socket, link: _Link) -> None:
    out, into = os.pipe()
    fcntl.fcntl(into, fcntl.F_SETPIPE_SZ, PIECE)
    with contextlib.suppress(OSError):
        while size := os.splice(server.fileno(), into, PIECE):
            link.carry(size)
            while size:
                size -= os.splice(out, client.fileno(), size)
        client.shutdown(socket.SHUT_RDWR)
    os.close(out)
    os.close(into)


def _relay(client: socket.socket, port: int, delay: float, link: _Link) -> None:
    with client, socket.create_connection(("127.0.0.1", port)) as server:
        client.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        answers = threading.Thread(target=_answer, args=(server, client, link))
        answers.start()
        with contextlib.suppress(OSError):
            while request := client.recv(1 << 16):
                ends = request.count(b"\r\n\r\n")
                link.count(ends, 0)
                time.sleep(delay * ends)
                server.sendall(request)
        with contextlib.suppress(OSError):
            server.shutdown(socket.SHUT_RDWR)
        answers.join()


def _serve(listener: socket.socket, port: int, delay: float, link: _Link) -> None:
    while True:
        threading.Thread(target=_relay, args=(listener.accept()[0], port, delay, link)).start()


@contextlib.contextmanager
def delaying(port: int, delay: float, rate: int = 0) -> Iterator[tuple[int, Traffic]]:
    """Gives a port that leads to `port`, with `delay` seconds added to each request."""
    link = _Link(rate)
    with socket.create_server(("127.0.0.1", 0)) as listener:
        process = multiprocessing.get_context("fork").Process(
            target=_serve, args=(listener, port, delay, link)
        )
        process.start()
        try:
            yield listener.getsockname()[1], link.traffic
        finally:
            process.kill()
            process.join()
