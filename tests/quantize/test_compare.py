"""qfs compare against NumPy, over the values that each format's own library decodes."""

import json
import math
import os
import pty
import subprocess

import gguf
import numpy as np
import pytest
import torch
from bitsandbytes import functional
from safetensors.torch import save_file

from tests.support import oracle_bnb, oracle_gguf, synthetic
from tests.support.daemon import process_figure, wait_until
from tests.support.mount import QFS, TIMEOUT, qfs

EMBEDDING, HEAD = "model.embed_tokens.weight", "lm_head.weight"
SHAPES = synthetic.llama_shapes(layers=11, hidden=256, feed_forward=512, vocabulary=8301)


def close(number):
    """Reports have five digits."""
    return pytest.approx(number, rel=1e-4, abs=0)


def error(a, b, names):
    signal = sum(np.square(a[name].double().numpy()).sum() for name in names)
    noise = sum(np.square((a[name].double() - b[name].double()).numpy()).sum() for name in names)
    return close(math.sqrt(noise / signal))


def compare(*arguments, **options):
    output = qfs("compare", *arguments, "--json", **options).stdout
    return json.loads(output, parse_constant=pytest.fail)


def text(*arguments, **options):
    return qfs("compare", *arguments, **options).stdout.decode()


def section(output, title):
    """The cells of a table, less its heading."""
    table = output.split(f"\n{title}:\n")[1].split("\n\n")[0]
    return [line.split() for line in table.splitlines()[1:]]


@pytest.fixture
def save(tmp_path):
    """Writes two sets of tensors, each into a folder of its own, and gives the folders."""

    def write(a, b):
        for name, tensors in (("a", a), ("b", b)):
            (tmp_path / name).mkdir(exist_ok=True)
            save_file(tensors, tmp_path / name / "model.safetensors")
        return tmp_path / "a", tmp_path / "b"

    return write


def llama(dtype=torch.bfloat16):
    return {
        name: (torch.randn(shape) * (0.02 if len(shape) > 1 else 1)).to(dtype)
        for name, shape in SHAPES.items()
    }


@pytest.fixture
def against_gguf(tmp_path):
    """Both paths, and both sets of weights. Layer 3 has Q4_0, and other matrices have Q8_0."""
    original, blocks = llama(), {}
    for name, tensor in original.items():
        kind = "F32" if tensor.ndim == 1 else "Q4_0" if ".3." in name else "Q8_0"
        kind = gguf.GGMLQuantizationType[kind]
        blocks[name] = oracle_gguf.Blocks(kind, gguf.quantize(tensor.float().numpy(), kind))
    save_file(original, tmp_path / "a.safetensors")
    oracle_gguf.write(tmp_path / "b.gguf", blocks)
    decoded = {name: stored.unrounded() for name, stored in blocks.items()}
    return (tmp_path / "a.safetensors", tmp_path / "b.gguf"), original, decoded


def test_every_figure(against_gguf):
    paths, a, b = against_gguf
    report = compare(*paths)
    matrices = [name for name in a if a[name].ndim == 2]
    assert report["relative_error"] == error(a, b, matrices)
    assert (report["tensors_changed"], report["tensors_kept"]) == (79, 23)
    assert report["kept_relative_error"] == 0

    bits = {name: 32 if a[name].ndim == 1 else 4.5 if ".3." in name else 8.5 for name in a}
    sizes = [tensor.numel() for tensor in a.values()]
    assert report["a_bits_per_weight"] == 16
    assert report["b_bits_per_weight"] == close(np.average(list(bits.values()), weights=sizes))

    roles = {row.pop("role"): row for row in report["roles"]}
    assert len(roles) == 9
    assert roles["model.layers.*.mlp.up_proj.weight"] == {
        "tensors": 11,
        "a_bits_per_weight": 16,
        "b_bits_per_weight": close((10 * 8.5 + 4.5) / 11),
        "relative_error": error(a, b, [name for name in a if "up_proj" in name]),
    }
    assert [(row["layer"], row["relative_error"]) for row in report["layers"]] == [
        (f"model.layers.{i}", error(a, b, [name for name in matrices if f".{i}." in name]))
        for i in range(11)
    ]
    worst = sorted(matrices, key=lambda name: -error(a, b, [name]).expected)[:5]
    assert report["worst"] == [
        {"tensor": name, "format": "Q4_0", "relative_error": error(a, b, [name])} for name in worst
    ]
    assert compare(*reversed(paths))["relative_error"] == error(b, a, matrices)


def test_the_report_is_the_same_on_any_threads_and_instruction_set(against_gguf):
    paths, _, _ = against_gguf
    expected = compare(*paths, "--threads", 1, env={"QFS_CPU": "scalar"})
    assert all(compare(*paths, "--threads", threads) == expected for threads in (2, 3, 16))


def test_the_chart_is_ascii_and_to_scale(against_gguf):
    paths, _, _ = against_gguf
    result = qfs("compare", *paths, env={"LC_ALL": "C"})
    assert result.stderr == b""
    rows = section(result.stdout.decode("ascii"), "By layer")
    assert [row[0] for row in rows] == [f"model.layers.{i}" for i in range(11)]
    assert [row[2] for row in rows] == [
        "#" * round(40 * float(row[1]) / float(rows[3][1])) for row in rows
    ]


def test_a_terminal_shows_progress(save):
    paths = save({"w": torch.ones(9)}, {"w": torch.zeros(9)})
    leader, follower = pty.openpty()
    with open(leader, "rb", buffering=0) as screen, open(follower, "wb") as terminal:
        command = [QFS, "compare", *paths]
        subprocess.run(
            command, stdout=subprocess.PIPE, stderr=terminal, timeout=TIMEOUT, check=True
        )
        shown = b""
        while not shown.endswith(b"\n"):
            shown += screen.read(4096)
    assert b"100%" in shown


@pytest.mark.parametrize("dtype", [torch.bfloat16, torch.float32], ids=str)
@pytest.mark.parametrize("kind", ["q4_k_m", "f16", "tq2_0", "nf4", "int4", "turbo2bit"])
def test_it_gives_what_quantize_reported(quantize, tmp_path, kind, dtype):
    """Safetensors types round what they keep of F32. Rows of 40 fall back to F16 in GGUF."""
    shapes = synthetic.llama_shapes(layers=2, hidden=256, feed_forward=40, vocabulary=99)
    weights = {name: torch.randn(shape).to(dtype) for name, shape in shapes.items()}
    output = quantize(weights, kind, "--keep", "*.1.self_attn.q_proj*")
    report = compare(tmp_path / "source.safetensors", output)
    assert report["relative_error"] == close(quantize.report["relative_error"])
    assert report["tensors_changed"] == quantize.report["tensors_quantized"]
    assert report["tensors_kept"] == quantize.report["tensors_kept"]
    assert report["worst"][0] == quantize.report["worst"][0]


def test_shards_against_bitsandbytes(tmp_path):
    a = {"x.weight": torch.randn(67, 1001), "y.weight": torch.randn(3, 5)}
    stored = {}
    for number, (name, weight) in enumerate(a.items(), 1):
        save_file({name: weight}, tmp_path / f"a-0000{number}-of-00002.safetensors")
        stored |= oracle_bnb.quantize(name, weight, quant_type="nf4")[0]
    save_file(stored, tmp_path / "b.safetensors")
    b = {
        name: functional.dequantize_4bit(*functional.quantize_4bit(weight, quant_type="nf4"))
        for name, weight in a.items()
    }
    report = compare(tmp_path / "a-00002-of-00002.safetensors", tmp_path / "b.safetensors")
    assert report["relative_error"] == error(a, b, a)


def test_gptq_is_not_rounded(tmp_path):
    """GPTQ's formula, with codes in columns and zeros that are stored less one."""
    codes, scales = torch.randint(16, (256, 320)), torch.rand(2, 320).half()
    words = (codes.reshape(32, 8, 320) << 4 * torch.arange(8)[:, None]).sum(1)
    (tmp_path / "b").mkdir()
    stored = {"qweight": words.int(), "qzeros": torch.full((2, 40), 0x77777777).int()}
    stored = {f"x.{key}": value for key, value in (stored | {"scales": scales}).items()}
    save_file(stored, tmp_path / "b" / "model.safetensors")
    settings = {"quant_method": "gptq", "bits": 4, "group_size": 128, "sym": True}
    (tmp_path / "b" / "config.json").write_text(json.dumps({"quantization_config": settings}))
    exact = ((codes - 8) * scales.float().repeat_interleave(128, 0)).T.contiguous()
    save_file({"x.weight": exact}, tmp_path / "a.safetensors")
    report = compare(tmp_path / "a.safetensors", tmp_path / "b")
    assert (report["relative_error"], report["tensors_changed"]) == (0, 1)


def test_a_matrix_that_the_view_transposes_is_not_rounded(tmp_path):
    """GGUF has GPT-2's matrices as nn.Linear would, and Hugging Face the other way round."""
    rows = {"attn_qkv": 192, "attn_output": 64, "ffn_up": 256}
    shapes = {f"blk.0.{name}.weight": (count, 64) for name, count in rows.items()}
    shapes |= {f"blk.0.{name}.bias": (count,) for name, count in (rows | {"ffn_down": 64}).items()}
    shapes |= {"blk.0.ffn_down.weight": (64, 256)}
    shapes |= {"token_embd.weight": (99, 64), "position_embd.weight": (32, 64)}
    for norm in ("output_norm", "blk.0.attn_norm", "blk.0.ffn_norm"):
        shapes |= {f"{norm}.weight": (64,), f"{norm}.bias": (64,)}
    fields = {"block_count": 1, "context_length": 32, "embedding_length": 64}
    fields |= {"feed_forward_length": 256, "attention.head_count": 2}
    fields |= {"attention.layer_norm_epsilon": 1e-5}
    synthetic.write_gguf(tmp_path / "b.gguf", "Q8_0", shapes, architecture="gpt2", fields=fields)
    stored = {tensor.name: tensor for tensor in gguf.GGUFReader(tmp_path / "b.gguf").tensors}
    up = stored["blk.0.ffn_up.weight"]
    exact = torch.from_numpy(gguf.dequantize(up.data, up.tensor_type)).T.contiguous()
    save_file({"transformer.h.0.mlp.c_fc.weight": exact}, tmp_path / "a.safetensors")
    report = compare(tmp_path / "a.safetensors", tmp_path / "b.gguf")
    assert (report["relative_error"], report["tensors_changed"]) == (0, 1)


def test_between_plain_models_every_difference_counts(save):
    a = {"same": torch.ones(70), "rounded": torch.randn(5000)}
    b = a | {"rounded": a["rounded"].bfloat16()}
    paths = save(a, b)
    assert compare(*paths)["relative_error"] == error(a, b, ["rounded"])
    report = compare(paths[0], paths[0])
    assert (report["relative_error"], report["tensors_kept"], report["worst"]) == (0, 2, [])


@pytest.mark.parametrize("scale", [1e-42, 1e-22, 1e19, 5e37])
def test_squares_may_be_beyond_floats(save, scale):
    a, b = ({"w": (torch.rand(5000).double() * 8 - 4).mul(scale).float()} for _ in range(2))
    assert compare(*save(a, b))["relative_error"] == error(a, b, ["w"])


def test_a_nan_or_infinity_in_both_is_no_error(save):
    a, b = {"w": torch.randn(9000)}, {"w": torch.randn(9000)}
    odd = torch.tensor([math.nan, math.inf, -math.inf])
    report = compare(*save(*({"w": torch.cat([odd, side["w"]])} for side in (a, b))))
    assert (report["relative_error"], report["not_finite"]) == (error(a, b, ["w"]), [])


@pytest.mark.parametrize(
    ("first", "second"), [(1, math.nan), (math.nan, 1), (1, math.inf), (math.inf, -math.inf)]
)
def test_one_in_either_makes_the_error_unbounded(save, first, second):
    a = {f"l.{i}.w": torch.ones(100) for i in range(2)}
    b = {name: 2 * tensor for name, tensor in a.items()}
    a["l.1.w"][7], b["l.1.w"][7] = first, second
    paths = save(a, b)
    report = compare(*paths)
    assert report["relative_error"] is None
    assert report["not_finite"] == [{"tensor": "l.1.w", "values": 1}]
    assert [row["relative_error"] for row in report["worst"]] == [None, 1]
    output = text(*paths)
    assert ["relative", "error", "inf"] in map(str.split, output.splitlines())
    assert section(output, "By layer") == [["l.0", "1", "#" * 40], ["l.1", "inf", "!" * 40]]


def test_zeros_that_became_something_else(save):
    report = compare(
        *save({"z": torch.zeros(4), "w": torch.ones(4)}, {"z": torch.ones(4), "w": -torch.ones(4)})
    )
    assert report["relative_error"] == close(math.sqrt(5))
    assert [row["relative_error"] for row in report["worst"]] == [None, 2]


def test_integers_empty_tensors_and_mismatches(save):
    both = {"empty": torch.zeros(0, 3), "flags": torch.tensor([True, False])}
    ids = torch.arange(50_000) + 2**60
    a = both | {"ids": ids, "shape": torch.ones(2, 3), "kind": torch.ones(2), "a": torch.ones(1)}
    b = both | {"ids": ids + (ids % 10 == 0), "shape": torch.ones(3, 2), "b": torch.ones(()).half()}
    paths = save(a, b | {"kind": torch.ones(2).int()})
    report = compare(*paths)
    assert (report["relative_error"], report["tensors_kept"]) == (0, 2)
    assert report["unequal_integers"] == [{"tensor": "ids", "values": 5000}]
    assert report["only_in_a"] == [{"tensor": "a", "shape": [1], "format": "F32"}]
    assert report["only_in_b"] == [{"tensor": "b", "shape": [], "format": "F16"}]
    assert sorted(tuple(row.values()) for row in report["unlike"]) == [
        ("kind", [2], "F32", [2], "I32"),
        ("shape", [2, 3], "F32", [3, 2], "F32"),
    ]
    assert section(text(*paths), "With unequal integers") == [["ids", "5000"]]


def test_long_lists_are_whole_only_in_json(save):
    paths = save({f"t{i}": torch.ones(1) for i in range(31)}, {"t0": torch.ones(1)})
    assert len(compare(*paths)["only_in_a"]) == 30
    assert "\nand 10 more" in text(*paths)


def test_no_tensor_in_common(save):
    paths = save({"a": torch.ones(1), "c": torch.ones(2)}, {"b": torch.ones(1), "c": torch.ones(3)})
    result = qfs("compare", *paths, "--json", check=False)
    assert (result.returncode, result.stdout) == (1, b"")
    assert f"{paths[0]} and {paths[1]} have no tensor of the same name" in result.stderr.decode()


def test_a_head_that_only_one_stores_is_measured_against_the_embedding(save):
    a = {EMBEDDING: torch.randn(9, 8), HEAD: torch.randn(9, 8)}
    b = {EMBEDDING: a[EMBEDDING] + 0.1}
    tied = {HEAD: b[EMBEDDING]}
    row = {"tensor": HEAD, "shape": [9, 8], "format": "F32"}
    paths = save(a, b)
    report = compare(*paths)
    assert report["relative_error"] == error(a, b, [EMBEDDING])
    assert report["only_in_a"] == [
        row | {"tied_to": EMBEDDING, "relative_error": error(a, tied, [HEAD])}
    ]
    assert compare(*reversed(paths))["only_in_b"] == [
        row | {"tied_to": EMBEDDING, "relative_error": error(tied, a, [HEAD])}
    ]
    (paths[1] / "config.json").write_text('{"tie_word_embeddings": false}')
    assert compare(*paths)["only_in_a"] == [row]


def test_odd_names_stay_text(save):
    names = ["", "...", "7", '\x1b[2J.1.\n"%s', "é.2.\u202e", "x." + "9" * 300]
    paths = save({name: torch.ones(2) for name in names}, {name: torch.zeros(2) for name in names})
    report = compare(*paths)
    roles = {"", "...", "*", '\x1b[2J.*.\n"%s', "é.*.\u202e", "x.*"}
    assert {row["role"] for row in report["roles"]} == roles
    assert {row["layer"] for row in report["layers"]} == {"7", "\x1b[2J.1", "é.2", names[-1]}
    assert all(line.isprintable() for line in text(*paths).split("\n"))


@pytest.mark.parametrize("changed", [0, 1])
@pytest.mark.parametrize("cut", [False, True])
def test_a_source_that_changes_meanwhile(tmp_path, changed, cut):
    paths = [tmp_path / "a.safetensors", tmp_path / "b.safetensors"]
    for path in paths:
        synthetic.write_safetensors(path, "int4", {"w": (100_000, 10**6)}, hollow=True)
    command = [QFS, "compare", *paths, "--threads", "1"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE) as process:
        try:
            wait_until(lambda: process_figure(process.pid, "io", "rchar") > 4 << 20)
            with paths[changed].open("r+b") as file:
                if cut:
                    file.truncate(1 << 20)
                else:
                    file.seek(-1, os.SEEK_END)
                    file.write(b"\1")
            output, message = process.communicate(timeout=TIMEOUT)
        finally:
            process.kill()
    assert (process.returncode, output) == (1, b"")
    assert message.decode().count(str(paths[changed])) == 1
    assert str(paths[1 - changed]) not in message.decode()
