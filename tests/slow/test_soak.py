"""64 readers, a tiny cache and a churning store, in a memory cgroup smaller than the view.

QFS_SOAK_SECONDS sets how long: ten minutes by default, and at least one and a half for memory to
have settled. Run pytest with -s to see the figures.
"""

import itertools
import json
import os
import random
import shutil
import statistics
import subprocess
import sys
import time
from collections import Counter

import pytest

from tests.support import synthetic
from tests.support.crashes import descriptors
from tests.support.daemon import process_figure, wait_until
from tests.support.models import exported, write_files
from tests.support.mount import ROOT, TIMEOUT, status
from tests.support.soak_readers import checksums

SECONDS = float(os.environ.get("QFS_SOAK_SECONDS", "600"))
PROCESSES, THREADS = 8, 8
LIMIT = 256 << 20
LARGE = {f"layer.{i}.weight": (2048, 4096) for i in range(32)}  # 512 MiB as bf16
# A few of these fit in what automatic pins may take, so pins keep coming and going.
MEDIUM, MEDIUM_COPIES = {"w": (1024, 4096)}, 12
SMALL = {"a.weight": (256, 1024), "b.weight": (256, 1024)}
VERSIONS, PASSING_AT_ONCE, TURNS_A_SECOND = 4, 12, 20

# An open can lose a race with a deletion or a write. Only a write into a source may fail a read.
ALLOWED = {
    "steady right",
    "loaded right",
    "replaced right",
    *(f"passing {outcome}" for outcome in ("right", "ESTALE", "ENOENT")),
    *(f"rewritten {outcome}" for outcome in ("right", "ESTALE", "ENOENT", "EBUSY", "EIO")),
}
# What the last quarter may have over the second.
SLACK = {"worker KiB": 1024, "supervisor KiB": 256, "worker fds": 8, "supervisor fds": 8}

pytestmark = [
    pytest.mark.slow,
    pytest.mark.timeout(SECONDS + 600),
    pytest.mark.skipif(os.geteuid() != 0, reason="only root may look into the worker"),
]


def make_store(store, spare):
    """Returns the versions of the small model, and a file with the checksums of every view."""
    (store / "steady").mkdir()
    large = synthetic.write_model(store / "steady", "m", "Q4_K", LARGE)
    small = [synthetic.write_model(spare, f"{i}", "Q8_0", SMALL, i) for i in range(VERSIONS)]
    medium = synthetic.write_model(spare, "medium", "Q4_K", MEDIUM)
    write_files(store, {f"loaded/{i}/m.gguf": medium.read_bytes() for i in range(MEDIUM_COPIES)})
    known = {
        "medium": [checksums(exported(medium))],
        "large": [checksums(exported(large))],
        "small": [checksums(exported(path)) for path in small],
    }
    (spare / "checksums").write_text(json.dumps(known))
    versions = [path.read_bytes() for path in small]
    write_files(store, {f"{name}/m.gguf": versions[0] for name in ("replaced", "rewritten")})
    (store / "passing").mkdir()
    return versions, spare / "checksums"


def churn(store, spare, versions):
    """Each step adds a model under a name never used before, deletes one, and changes two."""
    rng, passing = random.Random(4), []
    for turn in itertools.count():
        version = rng.randrange(VERSIONS)
        write_files(spare, {"new/m.gguf": versions[version], "m.gguf": rng.choice(versions)})
        passing.append((spare / "new").rename(store / "passing" / f"{turn}.{version}"))
        if len(passing) > PASSING_AT_ONCE:
            shutil.rmtree(passing.pop(0))
        if turn % 4 == 0:
            (spare / "m.gguf").rename(store / "replaced" / "m.gguf")
        if turn % 10 == 0:
            with (store / "rewritten" / "m.gguf").open("r+b", buffering=0) as file:
                file.write(rng.choice(versions))
        yield


def measure(counters):
    """Pages of the program's own files, and of pins, come and go, so they are left out."""
    figures = {}
    for role in ("worker", "supervisor"):
        pid = counters[f"{role}_pid"]
        memory = [process_figure(pid, "status", key) for key in ("RssAnon", "VmSwap")]
        figures[f"{role} KiB"] = sum(memory)
        figures[f"{role} fds"] = descriptors(pid)
    return figures


def start_readers(point, known, seed):
    command = ["-m", "tests.support.soak_readers", point, known, str(THREADS), str(seed)]
    return subprocess.Popen(
        [sys.executable, *command], cwd=ROOT, stdin=subprocess.PIPE, stdout=subprocess.PIPE
    )


@pytest.mark.usefixtures("can_pin")
def test_soak(store, tmp_path, mount, limited):
    versions, known = make_store(store, tmp_path)
    steps = churn(store, tmp_path, versions)
    next(steps)
    with limited(LIMIT):
        point = mount("--cache-size", "1M")
        counters = status(point)
        idle = measure(counters)
        readers = [start_readers(point, known, seed) for seed in range(PROCESSES)]

    samples, most_pinned, end = [], 0, time.monotonic() + SECONDS
    try:
        while time.monotonic() < end:
            next(steps)
            samples.append(measure(counters))
            if len(samples) % TURNS_A_SECOND == 1:
                most_pinned = max(most_pinned, status(point)["pinned_bytes"])
            time.sleep(1 / TURNS_A_SECOND)
    finally:
        for process in readers:
            process.stdin.close()
        exits = [process.wait(TIMEOUT) for process in readers]
    assert exits == [0] * PROCESSES

    tally = sum((Counter(json.load(process.stdout)) for process in readers), Counter())
    size = len(samples) // 4
    quarters = {
        key: [statistics.median(s[key] for s in samples[i * size :][:size]) for i in range(4)]
        for key in SLACK
    }
    final = status(point)
    print(f"{len(samples)} steps", dict(tally), quarters, final, sep="\n")
    assert tally.keys() <= ALLOWED
    assert all(tally[f"{kind} right"] for kind in ("steady", "replaced", "rewritten", "passing"))
    assert final["restarts"] == 0
    assert tally["loaded right"]
    assert 0 < most_pinned <= LIMIT / 3
    assert [
        key for key, slack in SLACK.items() if quarters[key][3] > quarters[key][1] + slack
    ] == []
    counts = [key for key in SLACK if key.endswith("fds")]

    def holds_only_pins():
        """Each pin that is kept for the next loader has one file."""
        pins = sum(row["served_from"] == "huge pages" for row in status(point)["views"])
        return all(measure(counters)[key] <= idle[key] + pins for key in counts)

    wait_until(holds_only_pins)
