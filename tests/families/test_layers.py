"""GPT-2's Conv1D layers, and the biases that AutoGPTQ adds."""

# ruff: noqa: SIM905 (a literal would take a line for each type)

import bitsandbytes
import pytest
import torch
import transformers
from safetensors.torch import load_file, save_file

from tests.families import tiny
from tests.families.checks import assert_unloadable, save_quantized, write_weights
from tests.schemes.test_gptq_awq import AWQ, GPTQ, layer
from tests.support import names, oracle_bnb
from tests.support.mount import qfs


def conv1d_weights(model):
    modules = model.named_modules()
    return {n: m.weight.data for n, m in modules if isinstance(m, transformers.Conv1D)}


@pytest.mark.parametrize(
    "options",
    [
        {"load_in_8bit": True},
        {"load_in_4bit": True},
        {"load_in_4bit": True, "bnb_4bit_quant_type": "nf4", "bnb_4bit_use_double_quant": True},
        {"load_in_4bit": True, "llm_int8_skip_modules": ["transformer.h.1", "lm_head"]},
    ],
    ids=["int8", "fp4", "nested", "in-part"],
)
def test_gpt2_by_bitsandbytes(store, mount, tmp_path, options):
    model = tiny.model("gpt2", n_embd=96, add_cross_attention=True)
    model.save_pretrained(tmp_path / "original")
    quantized = transformers.AutoModelForCausalLM.from_pretrained(
        tmp_path / "original", quantization_config=transformers.BitsAndBytesConfig(**options)
    )
    quantized.save_pretrained(store)
    for name, weight in conv1d_weights(model).items():
        packed = quantized.get_submodule(name).weight
        if packed.dtype == torch.int8:
            weight.copy_(bitsandbytes.functional.int8_vectorwise_dequant(packed, packed.SCB).T)
        elif packed.dtype == torch.uint8:
            weight.copy_(oracle_bnb.decode(packed.data, packed.quant_state).T)
    tiny.assert_loads_as(mount() / names.folder("model"), model)


@pytest.mark.parametrize("settings", [GPTQ, GPTQ | {"desc_act": True}, AWQ], ids=str)
@pytest.mark.parametrize("inner", [64, 256], ids=["square", "wide"])
def test_gpt2_by_gptq_and_awq(store, mount, settings, inner):
    model, layers = tiny.model("gpt2", n_inner=inner), {}
    for name, weight in conv1d_weights(model).items():
        layers[name], weight.T[:] = layer(settings, *weight.T.shape, name)
    save_quantized(store, model, layers, settings)
    tiny.assert_loads_as(mount() / names.folder("model"), model)


@pytest.mark.parametrize("is_transposed", [False, True])
def test_the_shapes_say_whether_gpt2_is_transposed(store, mount, is_transposed):
    """ModelOpt transposes each Conv1D. A converter that knows nothing of the model does not."""
    model, layers = tiny.model("gpt2"), {}
    for name, weight in conv1d_weights(model).items():
        weight.copy_(weight.to(torch.float8_e4m3fn))
        codes = (weight.T if is_transposed else weight).to(torch.float8_e4m3fn).contiguous()
        layers[name] = {f"{name}.weight": codes, f"{name}.weight_scale": torch.tensor(1.0)}
    save_quantized(store, model, layers, {"quant_method": "modelopt", "quant_algo": "FP8"})
    tiny.assert_loads_as(mount() / names.folder("model"), model)


def test_gpt2_by_qfs_quantize(store, mount, tmp_path):
    """It writes bitsandbytes' layout, but does not transpose."""
    model = tiny.model("gpt2")
    model.save_pretrained(tmp_path / "original")
    qfs("quantize", tmp_path / "original", "--type", "nf4", "-o", store / "model.safetensors")
    tiny.assert_loads_as(mount() / names.folder("model"), model, 0.08)


def pack_as_autogptq(store, kind, **changes):
    """Every Linear layer of the decoder but the routers is packed, and has a bias."""
    tiny.model(kind, **changes).save_pretrained(store)
    plain = {name: t.clone() for name, t in load_file(store / "model.safetensors").items()}
    stored = dict(plain)
    for key, weight in plain.items():
        name = key.removesuffix(".weight")
        is_in_decoder = {"layers", "h", "blocks"} & set(name.split(".")) and "vis" not in name
        if is_in_decoder and weight.ndim == 2 and not name.endswith("gate"):
            del stored[key]
            tensors, weight[:] = layer(GPTQ, *weight.shape, name)
            stored = {f"{name}.bias": torch.zeros(len(weight)).half()} | stored | tensors
    save_file(plain, store / "model.safetensors")
    expected = tiny.load(store)
    write_weights(store, stored, GPTQ)
    return expected, stored


@pytest.mark.parametrize(
    ("kind", "changes"),
    [
        *[
            (kind, {})
            for kind in """
                codegen cohere deepseek_v2 deepseek_v3 falcon gemma gemma2 gemma3 gptj granite
                llama llava mistral mixtral mpt olmo2 phi3 qwen2 qwen2_5_vl qwen2_moe qwen2_vl qwen3
                qwen3_moe stablelm
            """.split()
        ],
        ("llama", {"attention_bias": True}),
        ("llama", {"mlp_bias": True}),
        ("falcon", {"bias": True}),
        ("stablelm", {"use_qkv_bias": True}),
    ],
    ids=str,
)
def test_empty_biases_go_where_the_model_has_none(store, mount, kind, changes):
    expected, _ = pack_as_autogptq(store, kind, **changes)
    tiny.assert_loads_as(mount() / names.folder("model"), expected)


@pytest.mark.parametrize("value", [2**-24, float("nan")])
def test_a_bias_that_has_no_place_must_be_empty(store, mount, value):
    _, stored = pack_as_autogptq(store, "llama")
    name = "model.layers.1.mlp.up_proj.bias"
    stored[name][-1] = value
    save_file(stored, store / "model.safetensors")
    assert_unloadable(store, mount(), f'"{name}" has no place in the model, and is not all zeros')
