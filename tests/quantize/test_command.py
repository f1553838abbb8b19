"""Profiles, errors, and output that is whole or absent."""

import json
import os
import signal
import subprocess

import pytest
import torch
from safetensors.torch import save_file

from tests.support import synthetic
from tests.support.daemon import process_figure, wait_until
from tests.support.mount import QFS, TIMEOUT, qfs


@pytest.fixture
def source(tmp_path):
    save_file({"a.weight": torch.randn(64, 256)}, tmp_path / "tiny.safetensors")
    return tmp_path / "tiny.safetensors"


def failure(*arguments, status=1, **options):
    result = qfs("quantize", *arguments, check=False, **options)
    assert result.returncode == status
    return result.stderr.decode()


def test_a_profile_writes_a_file_for_each_type(source, store):
    reports = json.loads(
        qfs("quantize", source, "--profile", "mobile", "-o", store, "--json").stdout
    )
    assert [report["type"] for report in reports] == ["q4_k_s", "q4_0"]
    assert sorted(os.listdir(store)) == ["tiny-mobile-Q4_0.gguf", "tiny-mobile-Q4_K_S.gguf"]
    assert all(os.path.getsize(report["output"]) == report["output_bytes"] for report in reports)


@pytest.mark.parametrize(
    ("rows", "first"), [(999, "F16"), (1000, "Q8_0"), (3000, "Q8_0"), (3001, "Q6_K")]
)
def test_a_profile_goes_by_the_number_of_parameters(tmp_path, store, rows, first):
    """The file that is in the way shows which type would be written first."""
    synthetic.write_safetensors(tmp_path / "m.sft", "int4", {"w": (rows, 10**6)}, hollow=True)
    (store / f"m-server-{first}.gguf").touch()
    assert f"{first}.gguf: it exists" in failure(
        tmp_path / "m.sft", "--profile", "server", "-o", store
    )


def test_the_list_of_profiles():
    lines = qfs("quantize", "--list-profiles").stdout.decode().splitlines()
    assert [line.split()[0] for line in lines[1:]] == [
        "mobile",
        "balanced",
        "quality",
        "server",
        "thinking",
    ]
    assert lines[4].split() == ["server", "F16,", "Q8_0", "Q8_0,", "Q6_K", "Q6_K,", "Q5_K_M"]


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ("-o m.gguf", "either --type or --profile"),
        ("--type q4_0 --profile mobile", "either --type or --profile"),
        ("--type q9 -o m.gguf", "the types are int4"),
        ("--type q4_0", "with -o"),
        ("--type int4 -o m.gguf", "ends in .safetensors"),
        ("--profile fast", "--list-profiles"),
        ("--type q4_0 -o m.gguf --group-size 32", "--group-size: q4_0 has no use for it"),
        ("--type tq1_0 -o m.gguf --ratio 0.5", "--ratio: tq1_0 has no use for it"),
        ("--profile mobile --levels 2", "--levels: a profile has no use for it"),
    ],
)
def test_wrong_usage(source, arguments, cause):
    assert cause in failure(source, *arguments.split(), status=2)


@pytest.mark.parametrize(
    ("value", "kind", "cause"),
    [
        (float("nan"), "nf4", "NaN"),
        (float("-inf"), "q4_k", "infinite"),
        *((1e12, kind, "overflow F16") for kind in ("int4", "turbo2bit", "q4_0", "q5_1", "q8_0")),
        *((3e38, kind, "overflow F16") for kind in ("q2_k", "q6_k", "f16", "q4_1")),
        *(
            (big, kind, "overflow F16")
            for kind in ("tq1_0", "tq2_0", "q1_0")
            for big in (1e8, 3e38)
        ),
    ],
)
def test_bad_weights_name_their_tensor(tmp_path, store, value, kind, cause):
    weights = {"a.weight": torch.randn(300, 256), "b.weight": torch.randn(300, 256)}
    weights["b.weight"][299, 3] = value
    save_file(weights, tmp_path / "bad.sft")
    message = failure(tmp_path / "bad.sft", "--type", kind, "-o", store / "out")
    assert 'bad.sft: tensor "b.weight"' in message
    assert cause in message
    assert not os.listdir(store)


def test_nothing_is_overwritten_without_force_and_the_source_never(source, store):
    command = [source, "--type", "int4", "-o"]
    (store / "m.sft").write_text("mine")
    assert "add --force" in failure(*command, store / "m.sft")
    assert (store / "m.sft").read_text() == "mine"
    assert b"relative error" in qfs("quantize", *command, store / "m.sft", "--force").stdout
    assert "own source" in failure(*command, source, "--force")


def test_nf4_does_not_replace_the_config_of_its_source(source):
    source.with_name("config.json").write_text("{}")
    message = failure(source, "--type", "nf4", "-o", source.with_name("m.sft"), "--force")
    assert "give -o a new folder" in message
    assert source.with_name("config.json").read_text() == "{}"


def test_a_full_disk_leaves_nothing(source, store):
    message = failure(
        source, "--type", "f16", "-o", store / "m.gguf", launcher=["prlimit", "--fsize=9000"]
    )
    assert "m.gguf: cannot write it" in message
    assert not os.listdir(store)


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGKILL])
def test_an_interrupt_leaves_nothing(tmp_path, store, number):
    synthetic.write_safetensors(tmp_path / "m.sft", "int4", {"w": (1 << 17, 4096)}, hollow=True)
    with subprocess.Popen(
        [QFS, "quantize", tmp_path / "m.sft", "-t", "q2_k", "-o", store / "m.gguf"]
    ) as process:
        wait_until(lambda: process_figure(process.pid, "io", "wchar") > 1 << 20)
        process.send_signal(number)
        assert process.wait(TIMEOUT) == -number
    assert not os.listdir(store)
