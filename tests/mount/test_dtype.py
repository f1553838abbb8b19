"""With --dtype f16 or f32, views hold the formats' own f32 values, rounded once by PyTorch."""

import json
import os

import gguf
import pytest
import torch
import transformers
from safetensors.torch import load, load_file, save_file
from transformers.integrations.mxfp4 import convert_moe_packed_tensors

from tests.families import tiny
from tests.schemes import test_gptq_awq as gptq_awq
from tests.schemes import test_mxfp4 as mxfp4
from tests.schemes.test_fixtures import FIXTURES
from tests.support import names, oracle_bnb, oracle_gguf, oracle_personaplex
from tests.support.models import exported, write_files
from tests.support.mount import qfs, status
from tests.support.oracle_gguf import random_blocks
from tests.support.reading import reader
from tests.support.synthetic import GGUF_BLOCK_TYPES
from tests.support.tensors import LARGE, assert_same, to_bf16, without_negative_zero

# Each type, the integers of its size, and its one NaN.
TYPES = {
    "f16": (torch.float16, torch.int16, 0x7E00),
    "f32": (torch.float32, torch.int32, 0x7FC0_0000),
}


def rounded(tensors, dtype):
    kind, bits, nan = TYPES[dtype]
    return {
        name: values.to(kind).view(bits).masked_fill(values.isnan(), nan).view(kind)
        for name, values in tensors.items()
    }


@pytest.fixture(params=TYPES)
def dtype(request):
    return request.param


@pytest.fixture
def check(mount, level_env):
    """check(values) compares each type's view of the model "m" with those f32 values."""

    def run(values, tidy=dict):
        for dtype in TYPES:
            point = mount("--dtype", dtype, "--device", "cpu", env=level_env)
            view = load_file(point / names.view("m", dtype))
            assert_same(tidy(view), tidy(rounded(values, dtype)))

    return run


def write_floats(path, architecture, tensors):
    writer = gguf.GGUFWriter(path, architecture)
    for name, tensor in tensors.items():
        writer.add_tensor(name, tensor.numpy())
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()


def test_gguf_types(store, check):
    tensors = {kind: random_blocks(kind, (171, 768)) for kind in (*GGUF_BLOCK_TYPES, "BF16", "F64")}
    oracle_gguf.write(store / "m.gguf", tensors)
    check({name: blocks.unrounded() for name, blocks in tensors.items()})


def test_every_tie_of_f16_and_its_neighbours(store, check):
    """From half the least subnormal to 65520, which is the first to give infinity."""
    finite = torch.arange(0x7C00, dtype=torch.int16).view(torch.float16).float()
    ties = (finite + torch.cat([finite[1:], torch.tensor([65536.0])])) / 2
    near = [(ties.view(torch.int32) + step).view(torch.float32) for step in (-1, 0, 1)]
    values = torch.cat([finite, *near, torch.tensor([1e-45, 1e-30, 1e30, torch.inf])])
    tensors = {"whole runs": torch.cat([values, -values]), "a short run": values[-31:].clone()}
    write_floats(store / "m.gguf", "test", tensors)
    check(tensors)


def test_int4_nf4_and_turbo2bit(store, check, monkeypatch):
    for oracle in (oracle_bnb, oracle_personaplex):
        monkeypatch.setattr(oracle, "to_bf16", lambda values: values)
    stored, values = {}, {}
    for tensors, decoded in (
        oracle_personaplex.int4("int4", LARGE),
        oracle_personaplex.int4("ragged", (37, 101), group=33),
        oracle_personaplex.turbo2bit("turbo", LARGE),
        oracle_bnb.quantize("nf4.weight", torch.randn(LARGE) / 50),
        oracle_bnb.quantize("nested.weight", torch.randn(LARGE) / 50, compress_statistics=True),
    ):
        stored |= tensors
        values |= decoded
    save_file(stored, store / "m.safetensors")
    check(values)


@pytest.mark.parametrize(
    "settings",
    [gptq_awq.GPTQ, gptq_awq.GPTQ | {"desc_act": True}, gptq_awq.GPTQ | {"bits": 3}, gptq_awq.AWQ],
    ids=["gptq", "act-order", "3 bits", "awq"],
)
def test_gptq_and_awq(store, check, settings):
    settings = settings | {"group_size": 128}
    stored, weight = gptq_awq.layer(settings, 288, 1024, dtype=torch.float32)
    save_file(stored, store / "m.safetensors")
    (store / "config.json").write_text(json.dumps({"quantization_config": settings}))
    check({"l.weight": weight}, without_negative_zero)


def test_fp8_in_blocks(store, check):
    """Scales put some values among f16's subnormals and some past its end. One code is NaN."""
    codes = (torch.randn(384, 1024) * 100).clamp(-448, 448).to(torch.float8_e4m3fn)
    codes.view(torch.uint8)[5, 7] = 0xFF
    scales = torch.logspace(-8, 3, 24).reshape(3, 8)
    save_file({"l.weight": codes, "l.weight_scale_inv": scales}, store / "m.safetensors")
    settings = {"quant_method": "fp8", "weight_block_size": [128, 128]}
    (store / "config.json").write_text(json.dumps({"quantization_config": settings}))
    check({"l.weight": codes.float() * scales.repeat_interleave(128, 0).repeat_interleave(128, 1)})


def test_transposed_mxfp4(store, check):
    stored = mxfp4.stack(2, 1100, 9)
    stored[mxfp4.SCALES] = stored[mxfp4.SCALES] % 50 + 97
    save_file(stored, store / "m.safetensors")
    write_files(store, mxfp4.CONFIG)
    values = convert_moe_packed_tensors(*stored.values(), dtype=torch.float32)
    check({"e.down_proj": values}, without_negative_zero)


def test_every_convention():
    """The libraries' results were saved as bf16, so they check the f32 view, and that the f16."""
    answers = sorted(FIXTURES.glob("*/*/expected"))
    assert len(answers) > 50
    for answer in answers:
        [model] = answer.parent.glob("model.*[sf]")
        expected = load_file(answer)
        wide, half = (load(exported(model, "--dtype", dtype)) for dtype in ("f32", "f16"))
        floats = {name: wide[name] for name in expected if expected[name].dtype == torch.bfloat16}
        assert {values.dtype for values in floats.values()} == {torch.float32}, answer
        narrowed = wide | {name: to_bf16(values) for name, values in floats.items()}
        assert_same(without_negative_zero(narrowed), without_negative_zero(expected))
        assert_same(half, wide | rounded(floats, "f16"))


@pytest.mark.parametrize("cache_size", ["0", "256K", "8M"])
def test_any_range_equals_the_export(model, mount, dtype, cache_size):
    """A block of f32 takes two of the cache's units."""
    whole = exported(model, "--dtype", dtype)
    view = mount("--dtype", dtype, "--cache-size", cache_size) / names.view("m", dtype)
    with reader(view, "direct") as read:
        for at in range(0, len(whole), 170_003):
            assert read(at, 300_001) == whole[at : at + 300_001]
    assert view.read_bytes() == whole


def test_a_pin_equals_the_export(model, pinning, dtype):
    point = pinning("m-*", "--dtype", dtype)
    assert (point / names.view("m", dtype)).read_bytes() == exported(model, "--dtype", dtype)
    assert status(point)["pinned_bytes"] > 0


def test_names_follow_the_type(store, mount, dtype):
    """Only a model that is of that type already has no view."""
    for name, kind in {"bf16": torch.bfloat16, "f16": torch.float16, "f32": torch.float32}.items():
        save_file({"w": torch.ones(3, dtype=kind)}, store / f"as_{name}.safetensors")
    (store / "bad.gguf").write_bytes(b"GGUF")
    converted = {f"as_{name}" for name in ("bf16", *TYPES) if name != dtype}
    added = {name(label, dtype) for label in converted for name in (names.view, names.folder)}
    point = mount("--dtype", dtype)
    assert set(os.listdir(point)) == {*os.listdir(store), *added, names.error("bad", dtype)}
    assert not (point / names.view("as_bf16")).exists()
    for label in converted:
        view = load_file(point / names.view(label, dtype))
        assert_same(view, rounded({"w": torch.ones(3)}, dtype))


def test_transformers_loads_the_folder_in_that_type(store, mount, dtype):
    model = tiny.model("llama").double()
    for parameter in model.parameters():
        parameter.data.normal_()
    model.save_pretrained(store)
    folder = mount("--dtype", dtype) / names.folder("model", dtype)
    loaded, report = transformers.AutoModelForCausalLM.from_pretrained(
        folder, output_loading_info=True
    )
    assert not any(report.values())
    assert_same(loaded.state_dict(), rounded(model.float().state_dict(), dtype))


def test_norms_that_f16_cannot_hold_stay_f32(store):
    tensors = {"blk.0.q_norm.weight": torch.rand(40), "blk.0.other.weight": torch.rand(40)}
    write_floats(store / "m.gguf", "afmoe", tensors)
    view = load(exported(store / "m.gguf", "--dtype", "f16"))
    assert_same(view, tensors | {"blk.0.other.weight": tensors["blk.0.other.weight"].half()})


def test_ls_and_inspect_describe_that_view(store, model, dtype):
    size = len(exported(model, "--dtype", dtype))
    [listed] = json.loads(qfs("ls", "--json", "--dtype", dtype, store).stdout)
    assert (listed["view"], listed["view_bytes"]) == (names.view("m", dtype), size)
    inspected = json.loads(qfs("inspect", "--json", "--dtype", dtype.upper(), model).stdout)
    assert {tensor["dtype"] for tensor in inspected["tensors"]} == {dtype.upper()}


def test_an_unknown_type_is_wrong_usage(store):
    result = qfs("ls", "--dtype", "f8", store, check=False)
    assert result.returncode == 2
    assert b"--dtype f8: the type is bf16, f16 or f32" in result.stderr
