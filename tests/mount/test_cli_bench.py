"""qfs bench reports on everything and cleans up. How fast it is, is not tested."""

import json

import pytest

from tests.support.models import tiny
from tests.support.mount import qfs


@pytest.fixture
def scratch(tmp_path):
    folder = tmp_path / "scratch"
    folder.mkdir()
    yield {"TMPDIR": str(folder)}
    assert not list(folder.iterdir())


def test_without_a_model_it_times_kernels_and_loads(scratch):
    report = json.loads(qfs("bench", "--json", env=scratch).stdout)
    assert {"Q4_K", "INT4", "NF4", "turbo2bit"} <= {row["kernel"] for row in report["kernels"]}
    assert all(row["decoded_bytes_per_second"] > 0 for row in report["kernels"])
    assert [row["load"] for row in report["loads"]] == ["mmap", "read", "O_DIRECT"]
    assert all(row["view_bytes_per_second"] > 0 for row in report["loads"])


def test_a_given_model_is_timed(model, scratch):
    lines = qfs("bench", model, env=scratch).stdout.decode().strip().splitlines()
    assert lines[0].split() == ["LOAD", "VIEW", "PLAIN"]
    assert [line.count("GB/s") for line in lines[1:]] == [2, 2, 2]


def test_a_broken_model_is_an_error(store, scratch):
    (store / "m.sft").write_bytes(tiny()[:-1])
    result = qfs("bench", store / "m.sft", env=scratch, check=False)
    assert result.returncode == 1
    assert b"m.sft" in result.stderr
