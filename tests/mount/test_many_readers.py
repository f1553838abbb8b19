"""Layouts that are rearranged as they are read, with a reader in each of many matrices."""

import json
import os
import subprocess
import zlib
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from tests.schemes.layouts import every_layout
from tests.support import names, synthetic
from tests.support.mount import QFS, status
from tests.support.reading import reader

MIB = 1 << 20
LAYOUTS = every_layout()
LAYERS = ["gptq4", "gptq4-act-order", "awq4", "hqq3", "hqq4", "hqq4-axis0", "gpt-oss-mxfp4"]
EXPERTS = ["fp8-channel", "gptq4", "gptq4-act-order", "awq4"]
CASES = [(name, False) for name in LAYERS] + [(name, True) for name in EXPERTS]
every_case = pytest.mark.parametrize(("layout", "is_experts"), CASES)


def write(store, layout, is_experts, count, rows, columns):
    """The view has `count` matrices of this size. Experts' are transposed, and most are pairs."""
    shapes = {f"l.{i}.up_proj.weight": (rows, columns) for i in range(count)}
    if is_experts:
        parts = {"gate": (rows // 2, columns), "up": (rows // 2, columns), "down": (columns, rows)}
        shapes = {
            f"m.experts.{i}.{part}_proj.weight": shape
            for i in range(count // 2)
            for part, shape in parts.items()
        }
    model, config = store / "m.safetensors", store / "config.json"
    synthetic.write_safetensors(model, LAYOUTS[layout], shapes)
    if is_experts:
        config.write_text(
            json.dumps({**(LAYOUTS[layout].config or {}), "model_type": "llama4_text"})
        )
    return model


def starts_of(view, count, size):
    """Where each matrix begins."""
    return [view.stat().st_size - (count - i) * size for i in range(count)]


def exported_sums(model, starts, size):
    with subprocess.Popen([QFS, "export", model, "-o", "-"], stdout=subprocess.PIPE) as export:
        header = export.stdout.read(starts[0])
        return header, [zlib.crc32(export.stdout.read(size)) for _ in starts]


def bytes_read_by(pid):
    return int(Path(f"/proc/{pid}/io").read_text().split()[1])


@every_case
def test_defaults_fit_a_small_cgroup(store, mount, limited, is_sanitized, layout, is_experts):
    count, rows, columns = 8, 8192, 2048
    model, size = write(store, layout, is_experts, count, rows, columns), 2 * rows * columns
    with limited((2048 if is_sanitized else 64) * MIB):
        point = mount("--device", "cpu")
    view = point / names.view("m")
    starts = starts_of(view, count, size)

    def read_matrix(start):
        total = 0
        with view.open("rb", buffering=0) as file:
            for at in range(start, start + size, MIB):
                total = zlib.crc32(os.pread(file.fileno(), MIB, at), total)
        return total

    with ThreadPoolExecutor(count) as pool:
        sums = list(pool.map(read_matrix, starts))
    header, expected = exported_sums(model, starts, size)
    assert status(point)["restarts"] == 0
    assert sums == expected
    assert (b"experts.gate_up_proj" in header) == is_experts


@every_case
def test_the_source_is_read_at_most_twice(store, mount, layout, is_experts):
    count, rows, columns = 40, 2048, 2048
    model, size = write(store, layout, is_experts, count, rows, columns), 2 * rows * columns
    point = mount()
    view, worker = point / names.view("m"), status(point)["worker_pid"]
    starts = starts_of(view, count, size)
    with reader(view, "direct") as read:
        before = bytes_read_by(worker)
        for at in range(0, size, MIB // 4):
            for start in starts:
                read(start + at, MIB // 4)
    assert bytes_read_by(worker) - before <= 2 * model.stat().st_size
    assert status(point)["decoded_bytes"] <= 1.25 * count * size


@pytest.mark.parametrize(("layout", "is_experts"), [("awq4", False), ("fp8-channel", True)])
def test_one_stream_reuses_its_memory(store, mount, is_sanitized, layout, is_experts):
    if is_sanitized:
        pytest.skip("a sanitizer has memory of its own")
    write(store, layout, is_experts, 40, 2048, 2048)
    point = mount("--cache-size", 0, "--device", "cpu")
    view, worker = point / names.view("m"), status(point)["worker_pid"]
    with reader(view, "direct") as read:
        for at in range(0, view.stat().st_size, MIB):
            read(at, MIB)
    fields = Path(f"/proc/{worker}/status").read_text().split()
    assert int(fields[fields.index("RssAnon:") + 1]) << 10 < 32 * MIB
