"""Each read, open and allocation fails in turn. The result is right or an error, and then right."""

import contextlib
import errno
import json
import os
import shutil
import signal

import gguf
import numpy as np
import pytest

from tests.support import names, synthetic
from tests.support.crashes import can_resend
from tests.support.daemon import wait_until
from tests.support.faults import ALLOCATE, FOREVER, OPEN, READ
from tests.support.models import tiny, write_files
from tests.support.mount import qfs, status
from tests.support.reading import read_direct, reader
from tests.vocabulary import vocabularies

FAULTS = {
    "EIO": (READ, errno.EIO),
    "EMFILE": (OPEN, errno.EMFILE),
    "ENOMEM": (ALLOCATE, errno.ENOMEM),
}
# Of more calls than this, the default suite fails only so many, evenly spaced.
SAMPLE = 60


@pytest.fixture(params=FAULTS)
def fault(request, is_sanitized):
    if request.param == "ENOMEM" and is_sanitized:
        pytest.skip("a sanitizer's allocations cannot be made to fail")
    return FAULTS[request.param]


def write_nf4(folder):
    synthetic.write_model(folder, "m", "nf4", {"a.weight": (64, 4096), "norm": (8,)})
    config = {"text": {"dtype": "float16"}, "eps": 1e-5, "quantization_config": {"bits": 4}}
    write_files(folder, {"config.json": json.dumps(config).encode(), "tokenizer.model": b"own"})
    return folder / "m.safetensors"


def write_phi3(folder):
    """Its config and tokenizer are rebuilt, and its generation_config.json is the user's."""
    writer = gguf.GGUFWriter(folder / "m.gguf", "phi3")
    settings = {"block_count": 1, "context_length": 9, "embedding_length": 4}
    settings |= {"attention.head_count": 1, "attention.layer_norm_rms_epsilon": 1e-5}
    vocabulary = {"model": "llama", "tokens": ["a", "b", "ab", "<|end|>"], "eos_token_id": 3}
    vocabulary |= {"token_type": [vocabularies.NORMAL] * 3 + [vocabularies.CONTROL]}
    for prefix, fields in (("phi3", settings), ("tokenizer.ggml", vocabulary)):
        for key, value in fields.items():
            writer.add_key_value(f"{prefix}.{key}", value, gguf.GGUFValueType.get_type(value))
    writer.add_chat_template("{{ messages }}")
    layer = {"attn_norm": [4], "ffn_norm": [4], "attn_qkv": [12, 4], "attn_output": [4, 4]}
    layer |= {"ffn_down": [4, 2], "ffn_up": [4, 4]}
    shapes = {f"blk.0.{name}": shape for name, shape in layer.items()}
    random = np.random.default_rng(0)
    for name, shape in (shapes | {"token_embd": [4, 4], "output_norm": [4]}).items():
        writer.add_tensor(f"{name}.weight", random.random(shape, "float32"))
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()
    write_files(folder, {"generation_config.json": b'{"eos_token_id": 3, "own": true}'})
    return folder / "m.gguf"


@pytest.fixture(params=[write_nf4, write_phi3])
def original(request, tmp_path):
    (tmp_path / "original").mkdir()
    return request.param(tmp_path / "original")


def contents(folder):
    """Every file of the model's folder, or None after an error."""
    try:
        return {path.name: read_direct(path) for path in (folder / names.folder("m")).iterdir()}
    except OSError:
        return None


def chosen(count, everything):
    assert count > 0
    return range(0, count, 1 if everything else -(-count // SAMPLE))


def every_call(fault, parts=1):
    """Slow cases, which between them fail each call."""
    return [
        pytest.param(fault, slice(n, None, parts), id=f"{fault}-all-{n}", marks=pytest.mark.slow)
        for n in range(parts)
    ]


# A failed allocation ends a worker, and each in a row makes the next wait longer, up to a second.
# So the allocations are shared out among several mounts.
@pytest.mark.parametrize(
    ("fault", "part"),
    [
        *(pytest.param(fault, None, id=fault) for fault in FAULTS),
        *every_call("EIO"),
        *every_call("EMFILE"),
        *every_call("ENOMEM", parts=16),
    ],
    indirect=["fault"],
)
def test_through_a_mount(store, mount, plan, planned, original, fault, part):
    if fault[0] == ALLOCATE and not can_resend():
        pytest.skip("before Linux 6.9 the mount ends with its worker")
    plan.spares_main_threads = True
    point = mount("--device=cpu", "--threads=2", "--cache-size=1M", env=planned)

    def attempt(name, first, end):
        """On a copy of which nothing is known yet."""
        shutil.copytree(original.parent, store / name)
        plan.arm(*fault, first, end)
        found = contents(point / name)
        return found, plan.disarm()

    expected, count = attempt("sound", 0, 0)
    assert {"model.safetensors", "config.json"} < expected.keys()
    assert expected["model.safetensors"] == qfs("export", original, "-o", "-").stdout
    # An allocation that keeps failing kills every worker, and gets its model set aside.
    lengths = (1,) if fault[0] == ALLOCATE else (1, FOREVER)
    firsts = chosen(count, everything=part is not None)[part or slice(None)]
    tried = {f"{n}+{m}": (n, n + m) for n in firsts for m in lengths}
    errors = 0
    for name, calls in tried.items():
        found, _ = attempt(name, *calls)
        assert found is None or found == expected, f"calls {name} failed"
        errors += found is None
    assert errors > 0 or status(point)["restarts"] > 0
    for name in tried:
        wait_until(lambda name=name: contents(point / name) is not None)
        assert contents(point / name) == expected, f"calls {name} had failed"
        assert names.error("m") not in os.listdir(point / name)


def short_of_descriptors(plan, point, store, files, look):
    """What `look` finds in a new folder of `files`, or its errno, as one or two opens fail."""

    def attempt(name, first, end):
        write_files(store / name, files)
        plan.arm(OPEN, errno.EMFILE, first, end)
        try:
            found = look(point / name)
        except OSError as error:
            found = error.errno
        return found, plan.disarm()

    plan.spares_main_threads = True
    expected, count = attempt("sound", 0, 0)
    spans = [(n, n + length) for n in range(count) for length in (1, 2)]
    return {expected} | {attempt(f"{first}-{end}", first, end)[0] for first, end in spans}


def test_a_lack_of_descriptors_never_hides_a_file_named_as_a_view(store, mount, plan, planned):
    files = {"m.safetensors": tiny(), names.view("m"): b"the user's own"}

    def look(folder):
        return (folder / names.view("m")).read_bytes()

    found = short_of_descriptors(plan, mount(env=planned), store, files, look)
    assert found == {b"the user's own", errno.EMFILE}


@pytest.mark.parametrize("indexed", [False, True])
def test_a_lack_of_descriptors_never_hides_a_model(store, mount, plan, planned, indexed):
    index = json.dumps({"weight_map": {"w": "part.safetensors"}}).encode()
    files = {"m.safetensors": tiny()}
    if indexed:
        files = {"m.safetensors.index.json": index, "part.safetensors": tiny()}

    def look(folder):
        return frozenset(name for name in os.listdir(folder) if name.startswith(names.folder("m")))

    found = short_of_descriptors(plan, mount(env=planned), store, files, look)
    assert found == {frozenset(names.added("m")), frozenset([names.error("m")]), errno.EMFILE}


@pytest.mark.parametrize("code", [0, errno.EINTR], ids=["short", "EINTR"])
def test_short_and_interrupted_reads_are_no_error(store, mount, plan, planned, original, code):
    shutil.copytree(original.parent, store, dirs_exist_ok=True)
    expected = contents(mount())
    assert expected
    for first in range(6):
        point = mount(env=planned)
        plan.arm(READ, code, first, first + 3 if code else FOREVER)
        assert contents(point) == expected
        assert plan.disarm() > 0


def test_the_error_names_the_fault_while_it_lasts(store, mount, plan, planned, original):
    shutil.copytree(original.parent, store, dirs_exist_ok=True)
    point = mount(env=planned)
    plan.arm(READ, errno.EIO, 0, FOREVER)
    problem = (point / names.error("m")).read_text()
    assert problem == f"{original.name}: cannot read it: Input/output error\n"


def test_a_new_worker_short_of_memory_does_not_end_the_mount(
    mount, plan, planned, model, is_sanitized
):
    if is_sanitized or not can_resend():
        pytest.skip("this needs Linux 6.9, and a build without a sanitizer")
    plan.spares_main_threads = True
    point = mount("--device=cpu", "--threads=1", env=planned)
    expected = read_direct(point / names.view("m"))
    assert expected == qfs("export", model, "-o", "-").stdout
    with reader(point / names.view("m"), "direct") as read:
        for first in range(2):
            worker = status(point)["worker_pid"]
            os.kill(worker, signal.SIGSTOP)
            plan.arm(ALLOCATE, errno.ENOMEM, first, first + 1)
            os.kill(worker, signal.SIGKILL)
            with contextlib.suppress(OSError):
                assert read(0, 8192) == expected[:8192]
            assert plan.disarm() > first
            assert read(0, len(expected)) == expected


@pytest.mark.parametrize("everything", [False, pytest.param(True, marks=pytest.mark.slow)])
def test_export_leaves_the_whole_file_or_none(tmp_path, plan, planned, original, fault, everything):
    target = tmp_path / "out" / "view"
    target.parent.mkdir()

    def export(first, end):
        target.write_bytes(b"old")
        plan.arm(*fault, first, end)
        result = qfs("export", "--device=cpu", original, "-o", target, env=planned, check=False)
        assert os.listdir(target.parent) == ["view"], f"call {first} failed"
        assert result.returncode == 0 or result.stderr, f"call {first} failed"
        return result.returncode, target.read_bytes(), plan.disarm()

    _, expected, count = export(0, 0)
    assert len(expected) > 4096
    outcomes = {export(n, n + 1)[:2] for n in chosen(count, everything)}
    assert {(code == 0, content) for code, content in outcomes} - {(True, expected)} == {
        (False, b"old")
    }


def test_export_where_every_file_needs_a_name(tmp_path, faults, original):
    target = tmp_path / "out" / "view"
    target.parent.mkdir()
    qfs("export", original, "-o", target, env=faults(NO_TMPFILE=1))
    assert os.listdir(target.parent) == ["view"]
    assert target.read_bytes() == qfs("export", original, "-o", "-").stdout
