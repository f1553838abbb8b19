"""Files past a limit are refused in a second and 1 GiB, and those just within it take no more room.

Time is the processor's, so that a busy machine does not count. It is the least of three mounts, as
a virtual machine charges a process up to 4 s a GiB for memory that the host has to bring back.
"""

import functools
import json
import math
import os
import resource
import struct
import subprocess

import pytest
from gguf import GGMLQuantizationType as Type

from tests.support import names
from tests.support.daemon import PATIENCE, cpu_seconds, process_figure, wait_until
from tests.support.handmade import ARRAY, STRING, entry, safetensors
from tests.support.handmade import gguf as gguf_file
from tests.support.handmade import gguf_field as field
from tests.support.handmade import gguf_string as string
from tests.support.handmade import gguf_tensor as tensor
from tests.support.models import write_files
from tests.support.mount import QFS, qfs, status

CAP = 1 << 30
HEADER, SIDE_FILE, TENSORS, PARTS = 10**8, 64 << 20, 500_000, 4096
FIELDS, ITEMS, VALUES, SETTINGS = 100_000, 2_000_000, 5_000_000, 1_000_000
INDEX = "m.safetensors.index.json"
PLAIN = safetensors({"w": entry()}, 8)


def st(header, data_size=0):
    return {"m.safetensors": safetensors(header, data_size)}


def gg(*tensors, fields=(), data_size=0):
    return {"m.gguf": gguf_file(*tensors, fields=fields, data_size=data_size)}


def beside(config):
    return {"m.safetensors": PLAIN, "config.json": config}


def members(pattern, count):
    return b"{%s}" % b",".join(pattern % number for number in range(count))


@functools.cache
def many_tensors(count):
    return st(members(b'"t.%d":{"dtype":"F16","shape":[0,2],"data_offsets":[0,0]}', count))


def many_gguf_tensors(count, name=b"t.%d"):
    rest = tensor(b"", [0])[8:]
    return gg(*(string(name % number) + rest for number in range(count)))


def numbered(contents, kind="safetensors"):
    return {f"m-{n + 1:05}-of-{len(contents):05}.{kind}": part for n, part in enumerate(contents)}


def shards(count):
    """Their names do not say that they belong together."""
    files = {f"s{n}.safetensors": safetensors({f"t{n}": entry()}, 8) for n in range(count)}
    index = {"weight_map": {f"t{n}": name for n, name in enumerate(files)}}
    return files | {INDEX: json.dumps(index).encode()}


def text(key, value):
    return field(key, string(value), STRING)


def strings(key, items):
    return field(key, struct.pack("<IQ", STRING, len(items)) + b"".join(map(string, items)), ARRAY)


def vocabulary(tokens, merges=(b"a b",), kind=b"gpt2", more=()):
    return gg(
        fields=[
            *(text(b"tokenizer.ggml.model", kind), text(b"tokenizer.ggml.pre", b"gpt-2")),
            *(strings(b"tokenizer.ggml.tokens", tokens), strings(b"tokenizer.ggml.merges", merges)),
            *more,
        ]
    )


def templates(count, size):
    more = [text(b"tokenizer.chat_template.%d" % n, b"\1" * size) for n in range(count)]
    return vocabulary([b"a"], more=more)


def experts(count, layers):
    """A Mixtral whose every matrix has 8 values."""
    settings = {b"block_count": layers, b"context_length": 8, b"embedding_length": 2}
    settings |= {b"attention.head_count": 1, b"attention.key_length": 4, b"expert_count": count}
    settings |= {b"expert_used_count": 1, b"attention.layer_norm_rms_epsilon": 1}
    layer = {b"attn_norm": [2], b"ffn_norm": [2], b"ffn_gate_inp": [2, count]}
    layer |= {b"attn_q": [2, 4], b"attn_k": [2, 4], b"attn_v": [2, 4], b"attn_output": [4, 2]}
    layer |= {b"ffn_down_exps": [4, 2, count], b"ffn_gate_exps": [2, 4, count]}
    layer |= {b"ffn_up_exps": [2, 4, count]}
    shapes = {b"token_embd": [2, 4], b"output_norm": [2]}
    shapes |= {b"blk.%d.%s" % (n, name): layer[name] for n in range(layers) for name in layer}
    tensors, at = [], 0
    for name, dims in shapes.items():
        tensors.append(tensor(name + b".weight", dims, offset=at))
        at += -(-math.prod(dims) // 8) * 32
    fields = [field(b"llama." + key, value) for key, value in settings.items()]
    return gg(*tensors, fields=[text(b"general.architecture", b"llama"), *fields], data_size=at)


def nested(depth):
    return struct.pack("<IQ", ARRAY, 1) * depth + struct.pack("<IQ", 0, 0)


def deep(inner, depth):
    return b'{"a":' * depth + inner + b"}" * depth


# The model gets an error. Each case makes its files, and has the words that the log must have.
REFUSED = {
    "header": (lambda: st(b"{}".ljust(HEADER + 1)), "over the limit of 100000000"),
    "gguf header": (lambda: gg(fields=[text(b"a", bytes(HEADER))]), "limit of 100000000"),
    "headers of parts": (
        lambda: numbered([safetensors(b"{}".ljust(HEADER // 2 + 1))] * 2),
        "together over the limit",
    ),
    "gguf headers of parts": (
        lambda: numbered([gguf_file(fields=[strings(b"a", [b""] * 7_000_000)])] * 2, "gguf"),
        "together over the limit",
    ),
    "header of the view": (
        lambda: many_gguf_tensors(23_000, b"\1" * 4000 + b"%d"),
        "larger than safetensors allows",
    ),
    "tensors": (lambda: many_tensors(TENSORS + 1), "more tensors than the limit"),
    "gguf tensors": (lambda: many_gguf_tensors(TENSORS + 1), "tensors is over the limit"),
    "rank": (lambda: st({"w": entry(shape=[1] * 16 + [4])}, 8), "more dimensions than the limit"),
    "name": (lambda: st({"n" * 4097: entry()}, 8), "longer than the limit of 4096"),
    "key": (lambda: gg(fields=[field(b"k" * 4097, 1)]), "longer than the limit of 4096"),
    "parts": (lambda: numbered([PLAIN] * (PARTS + 1)), "more parts than the limit"),
    "parts in an index": (lambda: shards(PARTS + 1), "more parts than the limit"),
    "gguf fields": (
        lambda: gg(fields=[field(b"%d" % n, 1) for n in range(FIELDS + 1)]),
        "fields is over the limit",
    ),
    "fields of parts": (
        lambda: numbered(
            [
                safetensors(b'{"__metadata__":%s}' % members(key, FIELDS // 2 + 1))
                for key in (b'"a%d":""', b'"b%d":""')
            ]
        ),
        "more metadata fields than the limit",
    ),
    "values in an entry": (
        lambda: st(b'{"__metadata__":{%s"":""}}' % (b'"":"",' * FIELDS)),
        "more values than the limit of 100000\n",
    ),
    "values": (lambda: st(b'{%s"":0}' % (b'"":0,' * VALUES)), "values than the limit of 5000000"),
    "values in a config": (
        lambda: beside(b'{%s"":0}' % (b'"":0,' * SETTINGS)),
        "values than the limit of 1000000",
    ),
    "nesting": (lambda: st(deep(b"0", 65)), "nested deeper than the limit"),
    "gguf nesting": (lambda: gg(fields=[field(b"a", nested(65), ARRAY)]), "nested deeper"),
    "side file": (lambda: beside(b"{}".ljust(SIDE_FILE + 1)), "larger than the limit"),
    "a long number as a key": (lambda: beside(b"{%s:0}" % (b"1" * (16 << 20))), "malformed"),
}

# The model keeps its view, and its folder lacks something.
NOTED = {
    "items": (lambda: vocabulary([b"a"] * (ITEMS + 1)), "more items than the limit"),
    "vocabulary": (lambda: vocabulary([b"a" * 1024] * 32769), "longer in all than the limit"),
    "token": (lambda: vocabulary([b"a" * 65537]), "a token is longer than the limit"),
    "pieces": (
        lambda: vocabulary([b"a" * size for size in range(1, 700)], kind=b"llama"),
        "more ways than the limit",
    ),
    "tokenizer": (
        lambda: vocabulary(
            [b"\1" * 500, b"\1" * 1000], [b"\1" * 500 + b" " + b"\1" * 500] * 90_000
        ),
        "larger than the limit",
    ),
    "template": (lambda: templates(1, (4 << 20) + 1), "longer than the limit"),
    "templates": (lambda: templates(90, 1 << 20), "longer in all than the limit"),
    "experts": (lambda: experts(4097, 1), "more experts than the limit"),
    "experts in all": (lambda: experts(4096, 41), "more tensors than the limit"),
}

# Each has a file that its folder must have.
SERVED = {
    "header": (lambda: st(json.dumps({"w": entry()}).encode().ljust(HEADER), 8), None),
    "tensors": (lambda: many_tensors(TENSORS), None),
    "gguf tensors": (lambda: many_gguf_tensors(TENSORS), None),
    "long names": (lambda: many_gguf_tensors(24_000, b"n" * 4000 + b"%d"), None),
    "parts": (lambda: numbered([*shards(PARTS).values()][:-1]), None),
    "parts in an index": (lambda: shards(PARTS), None),
    "experts": (lambda: experts(4096, 40), "config.json"),
    "repeated keys": (
        lambda: beside(b'{%s"":0}' % (b'"dtype":0,' * (SETTINGS - 1))),
        "config.json",
    ),
    "deep config": (
        lambda: beside(deep(b'{%s"":0}' % (b'"":0,' * (SETTINGS - 64)), 63)),
        "config.json",
    ),
    "items": (
        lambda: vocabulary([b"%d" % n for n in range(ITEMS)], [b"1 1"] * ITEMS),
        "tokenizer.json",
    ),
    "values": (
        lambda: (
            vocabulary([b"a"])
            | {
                "tokenizer.json": b'{"model":{"vocab":{"a":0}},%s"added_tokens":[]}'
                % (b'"":"",' * (VALUES - 8))
            }
        ),
        "tokenizer.json",
    ),
}


@pytest.fixture
def capped(store, tmp_path, is_sanitized):
    """`capped(seconds, check)` checks a mount, and fails if the worker takes longer or dies."""
    point = tmp_path / "mnt"
    point.mkdir()
    if is_sanitized:
        pytest.skip("a sanitizer takes terabytes of address space")

    def seconds_for(check, most, cap):
        options = ["-f", "--device=cpu", "--threads=1", "--cache-size=1M"]
        with (tmp_path / "log").open("wb") as log:
            process = subprocess.Popen([QFS, "mount", *options, store, point], stderr=log)
        try:
            wait_until(point.is_mount)
            worker = status(point)["worker_pid"]
            resource.prlimit(worker, resource.RLIMIT_AS, (cap, cap))
            resource.prlimit(worker, resource.RLIMIT_CPU, (most, most))
            check(point)
            assert status(point)["worker_pid"] == worker, (tmp_path / "log").read_text()
            return cpu_seconds(worker)
        finally:
            process.terminate()
            process.wait(PATIENCE)
            qfs("unmount", "--lazy", point, check=False)

    def run(seconds, check, cap=CAP):
        for _ in range(3):
            if (used := seconds_for(check, 10 * seconds, cap)) < seconds:
                break
        assert used < seconds

    yield run
    for path in store.iterdir():
        path.unlink()


def refused_for(cause):
    def check(point):
        assert cause in (point / names.error("m")).read_text()

    return check


@pytest.mark.parametrize("case", REFUSED)
def test_refused(store, capped, case):
    make, cause = REFUSED[case]
    write_files(store, make())
    capped(1, refused_for(cause))


@pytest.mark.parametrize("case", NOTED)
def test_left_out(store, capped, tmp_path, case):
    make, cause = NOTED[case]
    write_files(store, make())

    def check(point):
        # Experts that stay stacked have names that no loader knows.
        expected = names.UNLOADABLE if case.startswith("experts") else "model.safetensors"
        assert expected in os.listdir(point / names.folder("m"))
        assert (point / names.view("m")).exists()
        assert cause in (tmp_path / "log").read_text()

    capped(1, check)


@pytest.mark.parametrize("case", SERVED)
def test_served_just_within(store, capped, tmp_path, case):
    make, document = SERVED[case]
    write_files(store, make())

    def check(point):
        shown = {name for name in os.listdir(point) if "-bf16" in name}
        assert shown | {names.view("m")} == names.added("m")
        assert (point / names.view("m")).exists()
        for name in filter(None, ("model.safetensors", document)):
            with (point / names.folder("m") / name).open("rb") as file:
                assert b"{" in file.read(9)
        assert "limit" not in (tmp_path / "log").read_text()

    capped(10, check)


def test_a_sparse_file_with_a_vast_view(store, capped):
    values = (8 << 40) + 256
    write_files(store, gg(tensor(b"w", [values], Type.Q2_K)))
    try:
        os.truncate(store / "m.gguf", 4096 + values // 256 * 84)
    except OSError as error:
        pytest.skip(f"this filesystem has no such large files: {error}")
    capped(1, refused_for("over the limit of 16 TiB"))


def test_a_folder_of_large_headers_does_not_multiply_the_peak(store, capped):
    write_files(store, many_gguf_tensors(300_000))
    for number in range(8):
        os.link(store / "m.gguf", store / f"{number}.gguf")
    # So many models get a listing all of its eight threads.
    write_files(store, {f"small{number}.safetensors": PLAIN for number in range(23)})

    def check(point):
        worker = status(point)["worker_pid"]
        assert (point / names.view("m")).exists()
        alone = process_figure(worker, "status", "VmHWM")
        assert sum(name.endswith("-bf16") for name in os.listdir(point)) == 32
        # One is parsed, one is kept and one is being freed, while the other threads wait.
        assert process_figure(worker, "status", "VmHWM") < 4 * alone

    capped(30, check, resource.RLIM_INFINITY)
