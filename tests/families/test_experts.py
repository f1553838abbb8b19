"""Experts that a quantizer stores apart, or in stacks of its own, load in transformers."""

# ruff: noqa: SIM905 (a literal would take a line for each type)

import itertools
import json
import math
import struct
import time

import pytest
import torch
from safetensors.torch import load, load_file, save_file

from tests.families import tiny, writers
from tests.families.checks import assert_unloadable, note, write_weights
from tests.families.settings import TEXT
from tests.schemes.test_gptq_awq import AWQ, GPTQ, layer
from tests.support import names, oracle_bnb
from tests.support.models import exported

FUSED = """
    gemma4 gemma4_text gpt_oss granitemoe granitemoehybrid granitemoeshared llama4 llama4_text
    mistral4 qwen3_vl_moe
""".split()
# transformers joins the experts of these by itself.
APART = """
    afmoe deepseek_v3 glm4_moe glm4v_moe lfm2_moe minimax_m2 mixtral nemotron_h phimoe qwen3_5_moe
    qwen3_moe qwen3_next kimi_linear laguna jamba ernie4_5_moe
""".split()
# The usual difference between two weights is 0.33.
TOLERANCES = {"FP8_DYNAMIC": 0.03, "W4A16": 0.07, None: 0}


@pytest.mark.parametrize(
    ("kind", "preset"),
    [(kind, preset) for kind in FUSED for preset in TOLERANCES]
    + [(kind, "FP8_DYNAMIC") for kind in APART],
)
def test_llm_compressor(write, store, mount, kind, preset):
    write(writers.with_llm_compressor, kind, store, preset)
    assert any(".experts.3." in name for name in load_file(store / "model.safetensors"))
    tiny.assert_loads_as(mount() / names.folder("model"), tiny.model(kind), TOLERANCES[preset])


@pytest.mark.parametrize(
    "kind", "gemma4 granitemoe mixtral nemotron_h qwen3_5_moe qwen3_moe qwen3_vl_moe".split()
)
def test_llm_compressor_repacked(write, store, mount, kind):
    write(writers.with_llm_compressor, kind, store, "MXFP4A16", repack=True)
    tiny.assert_loads_as(mount() / names.folder("model"), tiny.model(kind), 0.13)


def test_repacked_scales_that_are_not_applied(write, store, mount):
    write(writers.with_llm_compressor, "gemma4_text", store, "FP8_DYNAMIC", repack=True)
    assert not list((mount() / names.folder("model")).glob("*.safetensors"))


@pytest.mark.parametrize("width", [32, 64])
def test_square_stacks_of_qwen3_vl(write, store, mount, width):
    text = tiny.settings_for("qwen3_vl_moe_text", TEXT) | {"moe_intermediate_size": width}
    write(writers.with_llm_compressor, "qwen3_vl_moe", store, None, text_config=text)
    original = tiny.model("qwen3_vl_moe", text_config=text)
    tiny.assert_loads_as(mount() / names.folder("model"), original)


def gptq(settings):
    return lambda name, weight: layer(settings, *weight.shape, name)


def nf4(name, weight):
    stored, decoded = oracle_bnb.quantize(
        f"{name}.weight", weight.contiguous(), quant_type="nf4", compress_statistics=True
    )
    return stored, decoded[f"{name}.weight"]


QUANTIZERS = {
    "gptq": (GPTQ, gptq(GPTQ)),
    "gptq-act-order": (GPTQ | {"desc_act": True}, gptq(GPTQ | {"desc_act": True})),
    "awq": (AWQ, gptq(AWQ)),
    "nf4": ({"quant_method": "bitsandbytes", "load_in_4bit": True}, nf4),
}
ALL, EVEN, ODD = slice(None), slice(0, None, 2), slice(1, None, 2)
# A type, and for each layer of an expert: its name, its stack, and the columns that it has of that.
LAYOUTS = {
    "gptqmodel-llama4": (
        "llama4_text",
        [
            ("{}.gate_proj", "gate_up_proj", slice(192)),
            ("{}.up_proj", "gate_up_proj", slice(192, None)),
            ("{}.down_proj", "down_proj", ALL),
        ],
    ),
    "gptqmodel-gpt-oss": (
        "gpt_oss",
        [
            ("{}.gate_proj", "gate_up_proj", EVEN),
            ("{}.up_proj", "gate_up_proj", ODD),
            ("{}.down_proj", "down_proj", ALL),
        ],
    ),
    "old-gptqmodel-gpt-oss": (
        "gpt_oss",
        [("gate_up.{}", "gate_up_proj", ALL), ("down.{}", "down_proj", ALL)],
    ),
    "unsloth-gpt-oss": (
        "gpt_oss",
        [("gate_up_projs.{}", "gate_up_proj", ALL), ("down_projs.{}", "down_proj", ALL)],
    ),
}


def take_apart(store, layout, quantizer):
    """These writers need a GPU, so their names are imitated. The model gets the decoded weights."""
    (kind, layers), (settings, quantize) = LAYOUTS[layout], QUANTIZERS[quantizer]
    model = tiny.model(kind)
    weights = model.state_dict()
    stored = {name: t.clone() for name, t in weights.items() if ".experts." not in name}
    if layout.startswith("unsloth"):
        stored = {name.replace(".router.", ".router.linear."): t for name, t in stored.items()}
    for stem in [
        name.removesuffix("down_proj") for name in weights if name.endswith("s.down_proj")
    ]:
        for expert in range(4):
            for pattern, stack, columns in layers:
                name, matrix = stem + pattern.format(expert), weights[stem + stack][expert].T
                tensors, matrix[columns] = quantize(name, matrix[columns])
                stored |= tensors
                if kind == "gpt_oss":
                    stored[f"{name}.bias"] = weights[f"{stem}{stack}_bias"][expert, columns].half()
    model.save_pretrained(store)
    write_weights(store, stored, settings)
    return model, stored


@pytest.mark.parametrize("quantizer", QUANTIZERS)
@pytest.mark.parametrize("layout", LAYOUTS)
def test_gptqmodel_and_unsloth(store, mount, layout, quantizer):
    model, _ = take_apart(store, layout, quantizer)
    tiny.assert_loads_as(mount() / names.folder("model"), model)
    assert not note(store)


EXPERTS = "model.layers.1.feed_forward.experts."


@pytest.mark.parametrize(
    ("removed", "added", "cause"),
    [
        ("1.up_proj.", {}, f'"{EXPERTS}1.up_proj.weight" is missing'),
        ("3.", {}, f'"{EXPERTS}3.up_proj.weight" is missing'),
        ("2.up_proj.", {"2.up_proj.weight": (8, 64)}, "differ in shape"),
        ("none", {"02.up_proj.weight": (192, 64)}, "too many"),
        ("none", {f"{2**70}.up_proj.weight": (192, 64)}, "is missing"),
        ("none", {"down_proj": (4, 192, 64)}, "two tensors would be called"),
    ],
)
def test_experts_that_make_no_stack(store, mount, removed, added, cause):
    _, stored = take_apart(store, "gptqmodel-llama4", "gptq")
    stored = {name: t for name, t in stored.items() if not name.startswith(EXPERTS + removed)}
    stored |= {EXPERTS + name: torch.ones(shape).half() for name, shape in added.items()}
    save_file(stored, store / "model.safetensors")
    assert_unloadable(store, mount(), cause)


@pytest.mark.parametrize("shape", [(), (8,), (0, 8), (8, 0), (2, 8, 8), (1,) * 16], ids=str)
@pytest.mark.parametrize("kind", ["gemma4_text", "gpt_oss", "llama4_text", "qwen3_moe"])
def test_experts_of_odd_shapes_lose_no_value(store, shape, kind):
    (store / "config.json").write_text(json.dumps({"model_type": kind}))
    modules = ("experts", "experts.0", "switch_mlp")
    for module, dtype in itertools.product(modules, (torch.float16, torch.float32)):
        keys = [f"m.{module}.{part}_proj.weight" for part in ("gate", "up", "down")]
        save_file({key: torch.ones(shape, dtype=dtype) for key in keys}, store / "m.safetensors")
        view = load(exported(store / "m.safetensors"))
        assert sum(t.sum() for t in view.values()) == 3 * math.prod(shape)


def test_time_grows_with_the_number_of_experts(store):
    """Twelve layers of as many experts as a stack may have."""
    experts = itertools.product(range(12), range(4096), ("gate", "up", "down"))
    entry = {"dtype": "F16", "shape": [2, 2]}
    header = {
        f"layers.{layer}.experts.{expert}.{part}_proj.weight": entry
        | {"data_offsets": [8 * i, 8 * i + 8]}
        for i, (layer, expert, part) in enumerate(experts)
    }
    text = json.dumps(header).encode()
    (store / "m.safetensors").write_bytes(
        struct.pack("<Q", len(text)) + text + bytes(8 * len(header))
    )
    (store / "config.json").write_text('{"model_type": "llama4_text"}')
    started = time.monotonic()
    view = load(exported(store / "m.safetensors"))
    assert time.monotonic() - started < 30
    assert view["layers.11.experts.gate_up_proj"].shape == (4096, 2, 4)
