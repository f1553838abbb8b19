"""A model that cannot be mapped for certain keeps GGUF's names, and `qfs ls` says why."""

import json
import math
import os

import gguf
import numpy as np
import pytest
from safetensors.torch import load, load_file

from tests.architectures.editing import File, floats
from tests.architectures.loading import config, note
from tests.support import names
from tests.support.models import exported
from tests.support.mount import qfs
from tests.support.oracle_gguf import Blocks, random_blocks
from tests.support.tensors import assert_same

KEPT = "it keeps GGUF's tensor names and has no config, since "


def assert_kept(file, store, cause):
    view = load(exported(file.write(store / "m.gguf")))
    assert view.keys() == file.tensors.keys()
    assert KEPT in note(store)
    assert cause in note(store)


@pytest.mark.parametrize("architecture", ["unheard-of", "Llama"])
def test_an_unknown_architecture(architecture, converted, store, mount):
    file = converted("qwen3")
    file.architecture = architecture
    file.write(store / "m.gguf")
    (store / "config.json").write_text('{"model_type": "qwen3"}')
    point = mount()
    assert_same(load_file(point / names.view("m")), file.decode())
    assert os.listdir(point / names.folder("m")) == [names.UNLOADABLE]
    assert architecture in (point / names.folder("m") / names.UNLOADABLE).read_text()
    assert os.listdir(mount("--raw-names") / names.folder("m")) == ["model.safetensors"]
    expected = f'{KEPT}its architecture "{architecture}" is unknown'
    assert expected in qfs("ls", store).stdout.decode()
    assert KEPT not in note(store, "--raw-names")


def test_comfyui_records_shapes(store, mount):
    blocks = random_blocks("Q4_K", (45, 256))
    fields = {"comfy.gguf.orig_shape.conv.weight": [40, 32, 3, 3]}
    File("sdxl", fields, {"conv.weight": blocks}).write(store / "m.gguf")
    expected = {"conv.weight": blocks.decode().reshape(40, 32, 3, 3)}
    assert_same(load_file(mount() / names.view("m")), expected)
    assert '"sdxl" is unknown' in note(store)


@pytest.mark.parametrize("shape", [[7, 2], [-2, -4], [1] * 16 + [8], ["8"]], ids=str)
def test_a_recorded_shape_that_cannot_be_is_an_error(shape, store):
    File("sdxl", {"comfy.gguf.orig_shape.w": shape}, {"w": floats([0] * 8)}).write(store / "m.gguf")
    [row] = json.loads(qfs("ls", "--json", store).stdout)
    assert row["error"].startswith('m.gguf: tensor "w": ')


@pytest.mark.parametrize(
    ("case", "key", "value", "cause"),
    [
        ("llama", "block_count", None, '"llama.block_count" is missing'),
        ("llama", "block_count", 0, '"llama.block_count" is missing or 0'),
        ("llama", "block_count", 1, 'tensor "blk.1.'),
        ("llama", "block_count", 1024, 'lacks the tensor "blk.2.attn_norm.weight"'),
        ("llama", "block_count", 2**31 - 1, "more layers than the limit of 1024"),
        ("llama", "block_count", 2**63, "should be a whole number"),
        ("llama", "block_count", -1, "should be a whole number"),
        ("llama", "block_count", 1.5, "should be a whole number"),
        ("llama", "block_count", "2", "should be a whole number"),
        ("llama", "context_length", None, "context_length"),
        ("llama", "embedding_length", 32, "its shape is [101,64] and should be [101,32]"),
        ("llama", "attention.head_count", 0, "head_count"),
        ("llama", "attention.head_count", 2**31 - 2, '"blk.0.attn_q.weight" does not fit'),
        ("llama", "attention.head_count_kv", 3, "do not divide"),
        ("llama", "attention.head_count_kv", [2, 1], "should be a whole number"),
        ("llama", "attention.key_length", None, "should be [64,64]"),
        ("llama", "attention.key_length", 2**31 - 1, "does not fit"),
        ("llama", "attention.causal", False, "not causal"),
        ("llama", "attention.layer_norm_rms_epsilon", None, "epsilon"),
        ("llama", "attention.layer_norm_rms_epsilon", math.nan, "should be a positive number"),
        ("llama", "rope.freq_base", math.inf, "should be a positive number"),
        ("llama", "rope.freq_base", -1.0, "should be a positive number"),
        ("llama", "rope.dimension_count", 12, "turns 12 of the 24 values"),
        ("llama", "rope.scaling.type", "spiral", '"spiral" is unknown'),
        ("llama", "rope.scaling.type", 1, "no string"),
        ("llama", "rope.scaling.type", "longrope", 'lacks the tensor "rope_factors_short.weight"'),
        ("llama-yarn", "rope.scaling.yarn_ext_factor", 0.5, "YaRN"),
        ("llama-3.2", "rope.scaling.factor", 2.0, '"rope_freqs.weight" has no place'),
        ("llama-3.2", "rope.freq_base", 1.0, "no RoPE scaling was found"),
        ("mixtral", "expert_count", None, "expert_count"),
        ("mixtral", "expert_count", 4, "does not fit"),
        ("mixtral", "expert_count", 2**30, "more experts than the limit"),
        ("mixtral", "expert_used_count", 6, "more experts than it has"),
        ("gemma3", "attention.sliding_window", -8, "sliding_window"),
        ("phi3", "rope.dimension_count", 18, "turns 18 of the 16 values"),
        ("phi3", "rope.scaling.factor", 2.0, "not by LongRoPE"),
        ("gpt2", "context_length", 51, '"position_embd.weight" does not fit'),
    ],
)
def test_bad_metadata(case, key, value, cause, converted, store):
    file = converted(case)
    file.fields[f"{file.architecture}.{key}"] = value
    file.fields = {key: value for key, value in file.fields.items() if value is not None}
    assert_kept(file, store, cause)


def zeros(type_name, *shape):
    kind = gguf.GGMLQuantizationType[type_name]
    return Blocks(kind, np.zeros(gguf.quant_shape_to_byte_shape(shape, kind), np.uint8))


@pytest.mark.parametrize(
    ("case", "name", "blocks", "cause"),
    [
        ("qwen2", "cls.output.weight", zeros("F32", 2, 64), "has no place in Qwen2ForCausalLM"),
        ("qwen2", "blk.1.attn_k.bias", None, 'lacks the tensor "blk.1.attn_k.bias"'),
        ("llama", "blk.1.attn_q.bias", zeros("F32", 96), "has no place"),
        ("llama-biases", "blk.0.attn_output.bias", None, "lacks the tensor"),
        ("llama", "blk.0.attn_qkv.weight", zeros("F32", 192, 64), 'is also "blk.0.attn_q.weight"'),
        ("llama", "blk.0.attn_qkv.bias", zeros("F32", 191), "should have 192 rows"),
        ("gemma2", "blk.0.attn_qkv.bias", zeros("F32", 192), '"blk.0.attn_q.bias" has no place'),
        ("llama", "token_embd.weight", zeros("F32", 0, 64), "it is empty"),
        ("llama", "output.weight", zeros("F32", 100, 64), "should be [101,64]"),
        ("llama", "blk.1.ffn_up.weight", zeros("F32", 64, 96), "should be [96,64]"),
        ("llama", "blk.0.attn_q.weight", zeros("F32", 2, 96, 64), "does not fit"),
        ("llama", "output_norm.weight", zeros("I32", 64), "no type for weights"),
        ("gemma2", "output_norm.weight", zeros("F16", 64), "should be F32"),
        ("llama-3.2", "rope_freqs.weight", floats([1] * 11), "should have 12 values"),
        ("llama-3.2", "rope_freqs.weight", floats([1, 8] * 6), "no RoPE scaling was found"),
        ("llama-3.2", "rope_freqs.weight", floats(range(1, 13)), "no RoPE scaling was found"),
        ("llama-3.2", "rope_freqs.weight", floats([math.nan] * 12), "positive numbers"),
        ("phi3-longrope", "rope_factors_long.weight", floats([0] * 8), "positive numbers"),
        ("phi3-longrope", "rope_factors_long.weight", None, "has no place"),
    ],
)
def test_bad_tensors(case, name, blocks, cause, converted, store):
    file = converted(case)
    file.tensors[name] = blocks
    file.tensors = {name: blocks for name, blocks in file.tensors.items() if blocks}
    assert_kept(file, store, cause)


def test_experts_cannot_multiply_past_the_limit_on_tensors(store):
    experts, layers = 4096, 41
    counts = {"block_count": layers, "context_length": 8, "embedding_length": 1}
    counts |= {"attention.head_count": 1, "attention.key_length": 2}
    counts |= {"expert_count": experts, "expert_used_count": 1}
    layer = {
        "attn_norm": (1,),
        "ffn_norm": (1,),
        "attn_output": (1, 2),
        "ffn_gate_inp": (experts, 1),
    }
    layer |= {f"attn_{part}": (2, 1) for part in "qkv"}
    layer |= {f"ffn_{part}_exps": (experts, 1, 1) for part in ("gate", "up", "down")}
    shapes = {f"blk.{i}.{name}": shape for i in range(layers) for name, shape in layer.items()}
    shapes |= {"token_embd": (1, 1), "output_norm": (1,)}
    fields = {f"llama.{key}": value for key, value in counts.items()}
    tensors = {f"{name}.weight": zeros("F16", *shape) for name, shape in shapes.items()}
    File("llama", fields, tensors).write(store / "m.gguf")
    assert "more tensors than the limit of 500000" in note(store)


def test_token_ids_outside_the_vocabulary_are_null(converted, store, mount):
    file = converted("phi3")
    file.fields |= {"tokenizer.ggml.bos_token_id": 101, "tokenizer.ggml.eos_token_id": -1}
    del file.fields["tokenizer.ggml.padding_token_id"]
    file.write(store / "m.gguf")
    shown = config(mount())
    assert [shown[f"{token}_token_id"] for token in ("bos", "eos", "pad")] == [None] * 3
