"""The helpers that watch a worker stay right while its threads and descriptors come and go."""

import signal
import subprocess
import sys

import pytest

from tests.support.crashes import holds, is_stopped
from tests.support.daemon import cpu_seconds, wait_until

LOOKS = 3000
CHURN = """
import os, threading

def churn():
    for fd in [os.open(os.devnull, os.O_RDONLY) for _ in range(20)]:
        os.close(fd)

print(flush=True)
while True:
    thread = threading.Thread(target=churn)
    thread.start()
    thread.join()
"""


@pytest.fixture
def busy(tmp_path):
    """Has tmp_path/held open."""
    command = [sys.executable, "-c", CHURN]
    with (
        (tmp_path / "held").open("w") as held,
        subprocess.Popen(command, stdout=subprocess.PIPE, pass_fds=[held.fileno()]) as process,
    ):
        try:
            process.stdout.readline()
            yield process
        finally:
            process.kill()


def test_a_process_is_stopped_only_after_the_signal(busy):
    assert not any(is_stopped(busy.pid) for _ in range(LOOKS))
    busy.send_signal(signal.SIGSTOP)
    wait_until(lambda: is_stopped(busy.pid))
    busy.kill()
    busy.wait()
    assert not is_stopped(busy.pid)


def test_a_held_file_is_found_among_those_that_close(busy, tmp_path):
    assert all(holds(busy.pid, tmp_path / "held") for _ in range(LOOKS))
    assert not any(holds(busy.pid, tmp_path / "other") for _ in range(LOOKS))


def test_the_time_of_an_ended_thread_still_counts(busy):
    times = [cpu_seconds(busy.pid) for _ in range(LOOKS)]
    assert times == sorted(times)
    wait_until(lambda: cpu_seconds(busy.pid) > times[-1])
