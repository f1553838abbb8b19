"""What mlx-lm and mlx-vlm write loads in transformers as the model that they were given."""

# ruff: noqa: SIM905 (a literal would take a line for each type)

import json

import pytest
import torch
from safetensors.torch import load_file, save_file

from tests.families import tiny, writers
from tests.families.checks import assert_unloadable, note
from tests.support import names
from tests.support.tensors import assert_same

# More than the error of 8 bits, and a thirtieth of the usual difference between two weights.
TOLERANCE = 0.01

LANGUAGE_MODELS = """
    afmoe apertus cohere2 deepseek_v2 deepseek_v3 deepseek_v32 dots1 exaone exaone4 exaone_moe
    falcon_mamba gemma2 gemma3_text gemma4_text glm4 glm4_moe glm4_moe_lite glm_moe_dsa gpt2
    gpt_bigcode gpt_neox gptj granite granitemoe granitemoehybrid jamba kimi_linear laguna lfm2
    lfm2_moe llama longcat_flash mamba mamba2 mellum mimo_v2_flash minicpm3 minimax_m2 mistral4
    mixtral nemotron_h olmo3 olmo_hybrid olmoe phi3 phimoe qwen2_moe qwen3 qwen3_moe qwen3_next
    recurrent_gemma solar_open
""".split()
# Of these, mlx-lm keeps only the language model.
WITHOUT_TOWERS = "gemma3 gemma4 kimi_k25 llama4 mistral3 qwen3_5 qwen3_5_moe".split()
MULTIMODAL = """
    aya_vision gemma3 gemma4 glm4v glm4v_moe idefics2 idefics3 lfm2_vl llama4 llava llava_next
    mistral3 mllama paligemma qwen2_5_vl qwen2_vl qwen3_5 qwen3_5_moe qwen3_vl qwen3_vl_moe smolvlm
""".split()
# mlx-vlm also converts language models, and gives them a prefix.
WITH_PREFIX = "cohere2_moe deepseek_v3 llama qwen3_moe".split()


@pytest.fixture
def original(tmp_path):
    """original(kind) gives a tiny model, and the folder in which it is saved."""

    def make(kind, **changes):
        model = tiny.model(kind, **changes)
        tiny.save(model, tmp_path / "original")
        return model, tmp_path / "original"

    return make


@pytest.fixture
def convert(write, original, store, mount):
    """Converts a model with and without quantizing it, and checks both views."""

    def check(writer, kind, **changes):
        model, saved = original(kind, **changes)
        write(writer, saved, store / "q8", 8)
        write(writer, saved, store / "f16", None, "float16")
        point = mount()
        tiny.assert_loads_as(point / "q8" / names.folder("model"), model, TOLERANCE)
        tiny.assert_loads_as(point / "f16" / names.folder("model"), model)
        return point

    return check


@pytest.mark.parametrize("kind", LANGUAGE_MODELS + WITHOUT_TOWERS)
def test_mlx_lm(convert, kind):
    convert(writers.with_mlx_lm, kind)


@pytest.mark.parametrize("kind", MULTIMODAL + WITH_PREFIX)
def test_mlx_vlm(convert, kind):
    convert(writers.with_mlx_vlm, kind)


def test_granite_hybrid_without_experts(convert):
    convert(
        writers.with_mlx_lm,
        "granitemoehybrid",
        num_local_experts=0,
        num_experts_per_tok=0,
        shared_intermediate_size=192,
    )


@pytest.mark.parametrize("dtype", ["bfloat16", "float32"])
@pytest.mark.parametrize("kind", ["deepseek_v3", "nemotron_h", "qwen3_next", "qwen3_vl_moe"])
def test_the_view_is_the_published_checkpoint(write, original, store, mount, kind, dtype):
    """Loaders other than transformers know only that layout."""
    _, saved = original(kind)
    writer = writers.with_mlx_vlm if "_vl" in kind else writers.with_mlx_lm
    write(writer, saved, store, None, dtype)
    view = load_file(mount() / names.view("model"))
    tiny.assert_close(view, load_file(saved / "model.safetensors"), 0)


def test_a_bf16_model_in_the_same_layout_needs_no_view(write, original, store, mount):
    write(writers.with_mlx_lm, original("llama")[1], store, None)
    assert not (mount() / names.view("model")).exists()


def test_raw_names_keep_the_stored_layout(write, original, store, mount):
    write(writers.with_mlx_lm, original("qwen3_next")[1], store, None, "float16")
    stored = {name: t.bfloat16() for name, t in load_file(store / "model.safetensors").items()}
    assert_same(load_file(mount("--raw-names") / names.view("model")), stored)


def test_gpt_oss(write, store, mount, tmp_path):
    """MLX takes only its MXFP4 release, so the experts are given weights that MXFP4 holds."""
    levels = torch.tensor([0, 0.5, 1, 1.5, 2, 3, 4, 6])
    model, saved = tiny.model("gpt_oss"), tmp_path / "original"
    tiny.save(model, saved)
    tensors = {name: t.clone() for name, t in load_file(saved / "model.safetensors").items()}
    for name, weight in model.state_dict().items():
        if name.endswith("_proj"):
            codes = torch.randint(16, tensors.pop(name).mT.shape, dtype=torch.uint8)
            weight.copy_(torch.cat([levels, -levels])[codes.long()].mT / 16)
            blocks = (codes[..., ::2] | codes[..., 1::2] << 4).unflatten(-1, (-1, 16))
            tensors[f"{name}_blocks"] = blocks
            tensors[f"{name}_scales"] = torch.full(blocks.shape[:-1], 123, dtype=torch.uint8)
    save_file(tensors, saved / "model.safetensors", {"format": "pt"})
    config = json.loads((saved / "config.json").read_text())
    config["quantization_config"] = {"quant_method": "mxfp4"}
    (saved / "config.json").write_text(json.dumps(config))
    write(writers.with_mlx_lm, saved, store, None)
    tiny.assert_loads_as(mount() / names.folder("model"), model)


@pytest.mark.parametrize(
    ("writer", "kind", "cause"),
    [
        (writers.with_mlx_lm, "ernie4_5_moe", "drops the bias of its routers"),
        (writers.with_mlx_lm, "falcon_h1", "multiplies its weights"),
        (writers.with_mlx_lm, "qwen2_vl", "has dropped its vision tower"),
        (writers.with_mlx_lm, "qwen3_vl", "has dropped its vision tower"),
        (writers.with_mlx_vlm, "ergo", "stacks matrices"),
        (writers.with_mlx_vlm, "lfm3", "has a convolution's channels last"),
    ],
)
def test_what_cannot_be_undone_is_not_loadable(write, original, store, mount, writer, kind, cause):
    write(writer, original(kind)[1], store, 8)
    assert_unloadable(store, mount(), cause)
    assert not note(store, "--raw-names")


@pytest.mark.parametrize(
    ("kind", "cause"),
    [("qwen3_vl", 'a model of type "novel" is unknown'), ("qwen3_moe", "stacks matrices")],
)
def test_an_unknown_type_is_not_loadable(write, original, store, mount, kind, cause):
    write(writers.with_mlx_vlm, original(kind)[1], store, 8)
    config = json.loads((store / "config.json").read_text())
    (store / "config.json").write_text(json.dumps(config | {"model_type": "novel"}))
    assert_unloadable(store, mount(), cause)
