"""From transformers through llama.cpp's converter, and back through a mount."""

import gguf
import numpy as np
import pytest
from safetensors.torch import load_file

from tests.architectures import editing, originals
from tests.architectures.converter import convert
from tests.architectures.loading import assert_restored, config
from tests.support import names
from tests.support.oracle_gguf import Blocks, random_blocks
from tests.support.tensors import assert_same


@pytest.mark.parametrize("case", originals.CASES)
def test_a_model_comes_back(case, saved, store, mount):
    original = originals.save(case, saved)
    convert(saved, store / "m.gguf")
    point = mount()
    model = assert_restored(point, saved, original)
    name = type(original).__name__.replace("Mistral", "Llama")
    assert config(point)["architectures"] == [type(model).__name__] == [name]
    for key in (*originals.TOKENS, "max_position_embeddings", "tie_word_embeddings"):
        assert getattr(model.config, key) == getattr(original.config, key)


@pytest.mark.parametrize("file_type", ["ALL_F32", "MOSTLY_F16"])
@pytest.mark.parametrize("case", ["llama-biases", "mixtral", "gpt2"])
def test_other_plain_types(case, file_type, saved, store, mount):
    original = originals.save(case, saved)
    convert(saved, store / "m.gguf", file_type)
    assert_restored(mount(), saved, original)


@pytest.mark.parametrize("case", ["llama-3.2", "qwen3moe"])
def test_split_files(case, saved, store, mount):
    original = originals.save(case, saved)
    convert(saved, store / "m.gguf", split_max_tensors=7, small_first_shard=True)
    assert len(list(store.iterdir())) > 3
    assert_restored(mount(), saved, original)


def fuse_gate_and_up(file):
    """As --fuse-gate-up-exps does, which this converter allows only for later Qwen models."""
    tensors = dict(file.tensors)
    for name in [name for name in tensors if "ffn_gate_exps" in name]:
        gate, up = tensors.pop(name), tensors.pop(name.replace("gate", "up"))
        rows = np.concatenate([gate.rows, up.rows], axis=1)
        tensors[name.replace("gate", "gate_up")] = Blocks(gate.kind, rows)
    return editing.File(file.architecture, file.fields, tensors)


@pytest.mark.parametrize("case", ["qwen2moe", "qwen3moe"])
def test_fused_gate_and_up(case, saved, store, mount):
    original = originals.save(case, saved)
    file = editing.read(convert(saved, saved / "m.gguf"))
    fuse_gate_and_up(file).write(store / "m.gguf")
    assert_restored(mount(), saved, original)


@pytest.mark.parametrize("case", ["llama-biases", "qwen2moe", "gemma3"])
def test_fused_queries_keys_and_values(case, saved, store, mount):
    original = originals.save(case, saved)
    path = convert(saved, store / "m.gguf", fuse_qkv=True)
    assert "blk.0.attn_qkv.weight" in editing.read(path).tensors
    assert_restored(mount(), saved, original)


def test_mixtral_with_a_tensor_for_each_expert(saved, store, mount):
    original = originals.save("mixtral", saved)
    file = editing.read(convert(saved, saved / "m.gguf"))
    for name in [name for name in file.tensors if "_exps" in name]:
        stack = file.tensors.pop(name)
        for expert, rows in enumerate(stack.rows):
            file.tensors[name.replace("_exps", f".{expert}")] = Blocks(stack.kind, rows)
    file.write(store / "m.gguf")
    assert_restored(mount(), saved, original)


def test_an_older_file_with_fewer_fields(saved, store, mount):
    usual = {"head_dim": 16, "num_key_value_heads": 4, "rope_theta": 10000.0}
    original = originals.save("llama-linear", saved, **usual)
    file = editing.read(convert(saved, saved / "m.gguf"))
    newer = (".rope.", "head_count_kv", "key_length", "value_length", "vocab_size")
    file.fields = {k: v for k, v in file.fields.items() if not any(word in k for word in newer)}
    file.fields["llama.rope.scale_linear"] = 2.5
    file.write(store / "m.gguf")
    assert_restored(mount(), saved, original)


def test_a_shared_experts_gate_stored_as_a_vector(saved, store, mount):
    original = originals.save("qwen2moe", saved)
    file = editing.read(convert(saved, saved / "m.gguf"))
    for name, blocks in file.tensors.items():
        if "ffn_gate_inp_shexp" in name:
            file.tensors[name] = Blocks(blocks.kind, blocks.rows.reshape(-1))
    file.write(store / "m.gguf")
    assert_restored(mount(), saved, original)


def test_the_settings_of_llama_3_are_its_own(converted, store, mount):
    converted("llama-3.2").write(store / "m.gguf")
    shown = config(mount())
    assert shown["rope_scaling"] == originals.CASES["llama-3.2"][1]["rope_scaling"]
    assert repr([shown["rope_theta"], shown["rms_norm_eps"]]) == "[500000.0, 0.003]"


# Rows of whole blocks of 256, and tensors of several of qfs's blocks.
WIDE = {"num_hidden_layers": 1, "hidden_size": 768, "intermediate_size": 256, "head_dim": 64}
QUANTIZED = {
    "llama": WIDE,
    "mixtral": WIDE,
    "qwen3moe": WIDE | {"moe_intermediate_size": 256},
    "gpt-oss": WIDE,
    "gpt2": {"n_layer": 1, "n_embd": 512, "n_inner": 768},
}


@pytest.mark.parametrize("type_name", ["Q8_0", "Q4_K", "Q6_K"])
@pytest.mark.parametrize("case", QUANTIZED)
def test_quantized_tensors_convert_to_what_gguf_py_decodes(case, type_name, saved, store, mount):
    options = {"fuse_qkv": case == "mixtral"}
    originals.save(case, saved, **QUANTIZED[case])
    file = editing.read(convert(saved, saved / "m.gguf", "MOSTLY_Q8_0", **options))
    quantized = [name for name, blocks in file.tensors.items() if blocks.kind.name == "Q8_0"]
    assert len(quantized) >= 5
    if type_name != "Q8_0":
        for name in quantized:
            blocks = file.tensors[name]
            shape = gguf.quant_shape_from_byte_shape(blocks.rows.shape, blocks.kind)
            file.tensors[name] = random_blocks(type_name, shape)
    (fuse_gate_and_up(file) if case == "qwen3moe" else file).write(store / "m.gguf")
    again = convert(mount() / names.folder("m"), saved / "again.gguf", "ALL_F32", **options)
    assert_same(editing.read(again).decode(), file.decode())


def test_raw_names_turn_the_mapping_off(converted, store, mount):
    file = converted("llama-3.2")
    file.write(store / "m.gguf")
    point = mount("--raw-names")
    assert_same(load_file(point / names.view("m")), file.decode())
    assert not (point / names.folder("m") / "config.json").exists()
