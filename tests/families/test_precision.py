"""F32 tensors that a model needs in f32 stay as they are stored."""

import ast
import json
import re
from pathlib import Path

import gguf
import pytest
import torch
import transformers
from safetensors.torch import load, load_file, save_file

from tests.families import tiny
from tests.schemes.test_gptq_awq import GPTQ, layer
from tests.support import names
from tests.support.models import exported
from tests.support.tensors import assert_same

# The lists of these are for a class that another model_type stands for.
OTHER_TYPES = {"blip_2": "blip-2", "inkling": "inkling_mm_model"}


def listed_by_transformers():
    """Each model's type, and the names in its _keep_in_fp32_modules, strict or not."""
    for file in sorted(Path(transformers.__file__).parent.glob("models/*/modeling_*.py")):
        lists = re.findall(r"_keep_in_fp32_modules\w* = (\[[^]]*\])", file.read_text())
        if words := {word for text in lists for word in ast.literal_eval(text)}:
            yield OTHER_TYPES.get(file.parent.name, file.parent.name), words


def check(store, config, kept, rounded, more=None):
    tensors = {name: 6.817 + torch.rand(40) / 4 for name in [*kept, *rounded]}
    stored, decoded = more or ({}, {})
    save_file(tensors | stored, store / "m.safetensors")
    (store / "config.json").write_text(json.dumps(config))
    expected = tensors | {name: tensors[name].bfloat16() for name in rounded} | decoded
    assert_same(load(exported(store / "m.safetensors")), expected)


def test_all_that_transformers_lists(store):
    listed = dict(listed_by_transformers())
    assert len(listed) > 50
    for kind, words in listed.items():
        kept = [f"model.{word}" for word in words]
        check(store, {"model_type": kind}, kept, ["model.layers.0.mlp.gate_proj.weight"])


@pytest.mark.parametrize(
    ("config", "kept", "rounded"),
    [
        ({}, ["l.gate.e_score_correction_bias", "l.mixer.A_log", "l.mixer.D"], ["l.gate.weight"]),
        ({"model_type": "llama"}, ["l.dt_bias"], ["l.norm.weight", "l.wo.weight", "l.my_dt_bias"]),
        ({"text_config": {"model_type": "deepseek_v3"}}, ["l.gate.weight"], ["l.a_gate.weight"]),
        (
            {"_class_name": "WanTransformer3DModel"},
            ["blocks.0.norm2.weight", "condition_embedder.time_embedder.linear_1.bias"],
            ["blocks.0.attn1.norm_q.weight"],
        ),
    ],
)
def test_names_go_by_the_model(store, config, kept, rounded):
    check(store, config, kept, rounded)


def test_in_a_quantized_model(store):
    stored, weight = layer(GPTQ)
    config = {"model_type": "deepseek_v3", "quantization_config": GPTQ}
    check(store, config, ["l.gate.e_score_correction_bias"], [], (stored, {"l.weight": weight}))


@pytest.mark.parametrize("options", [(), ("--raw-names",)])
def test_in_gguf(store, mount, options):
    kept = [
        "blk.0.exp_probs_b.bias",
        "blk.0.ffn_gate_inp.weight",
        "blk.0.ssm_a",
        "blk.0.ssm_dt.bias",
    ]
    tensors = {name: torch.rand(40) for name in [*kept, "blk.0.attn_norm.weight"]}
    writer = gguf.GGUFWriter(store / "m.gguf", "deepseek2")
    for name, tensor in tensors.items():
        writer.add_tensor(name, tensor.numpy())
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()
    expected = {name: t if name in kept else t.bfloat16() for name, t in tensors.items()}
    assert_same(load_file(mount(*options) / names.view("m")), expected)


def test_transformers_gets_the_same_bits_as_from_the_source(store, mount):
    model = tiny.model("deepseek_v3").float()
    gate = model.model.layers[1].mlp.gate
    gate.e_score_correction_bias.uniform_(6.8, 7)
    gate.weight.data.normal_()
    model.save_pretrained(store)
    folder = mount() / names.folder("model")
    loaded = transformers.AutoModelForCausalLM.from_pretrained(folder)
    assert loaded.dtype == torch.bfloat16
    assert_same(loaded.model.layers[1].mlp.gate.state_dict(), gate.state_dict())
