"""The decoders that differ from Llama in their norms, MLPs and RoPE."""

import json
import re

import gguf
import numpy as np
import pytest
import transformers

from tests.architectures import editing, originals
from tests.architectures.converter import convert
from tests.architectures.loading import assert_restored, config, note
from tests.architectures.originals import TIED, llama3, longrope, rope, yarn
from tests.architectures.round_trip import assert_own_config_fits
from tests.support import names
from tests.support.oracle_gguf import Blocks, random_blocks
from tests.support.tensors import assert_same


def without(settings, *keys):
    return {key: value for key, value in settings.items() if key not in keys}


BIASES = {"attention_bias": True}
DEEP = {"num_hidden_layers": 5}
WINDOWS = DEEP | {"sliding_window": 8}
MIXED = {"layer_types": [f"{kind}_attention" for kind in ("sliding", "full", "full", "sliding")]}
MIXED |= {"num_hidden_layers": 4, "sliding_window": 8}
SQUARE = without(rope(), "head_dim")
LAYER_NORM = without(SQUARE, "rms_norm_eps")
EPSILON = LAYER_NORM | {"layer_norm_eps": 3e-3}
# The converter writes no RoPE base for Phi-2, StableLM, GPT-NeoX or Falcon.
NO_BASE = without(EPSILON, "rope_theta")
LLAMA4 = rope() | DEEP | {"intermediate_size": 32, "intermediate_size_mlp": 96}
LLAMA4 |= {"num_local_experts": 5, "num_experts_per_tok": 2}
MOBILE = {"num_local_experts": 0, "num_experts_per_tok": 0, "interleave_moe_layer_step": 0}
MOBILE |= {"moe_layers": [], "no_rope_layers": [1] * 5, "layer_types": ["full_attention"] * 5}
HUNYUAN_MOE = {"num_experts": 5, "moe_topk": [3, 3], "num_shared_expert": [1, 1]}
HUNYUAN_MOE |= {"moe_intermediate_size": [96, 96]}
PHIMOE = {"num_local_experts": 5, "num_experts_per_tok": 2, "lm_head_bias": True} | BIASES
# The converter works out the gain from the contexts, which are 128 and 16.
GAIN = dict.fromkeys(["short_mscale", "long_mscale"], 1.75**0.5)
PHIMOE_LONG = longrope(8, original=16)
PHIMOE_LONG["rope_scaling"] |= GAIN | {"original_max_position_embeddings": 16}
NEOX = without(NO_BASE, "num_key_value_heads") | {"rotary_pct": 0.75}
FALCON = without(NO_BASE, "num_key_value_heads", "intermediate_size", "layer_norm_eps")
FALCON |= {"layer_norm_epsilon": 3e-3, "ffn_hidden_size": 96, "max_position_embeddings": 2048}
FALCON_40B = FALCON | {"new_decoder_architecture": True, "num_kv_heads": 2}
NEMOTRON = LAYER_NORM | {"norm_eps": 3e-3}
STARCODER2 = LAYER_NORM | {"norm_epsilon": 3e-3, "sliding_window": 4096}

CASES = {
    "llama4": ("llama4_text", LLAMA4),
    "llama4-maverick": (
        "llama4_text",
        LLAMA4 | {"num_local_experts": 128, "interleave_moe_layer_step": 2, "use_qk_norm": False},
    ),
    "llama4-scout-rope": ("llama4_text", llama3(16.0, 1.0, 1.0, 40) | LLAMA4),
    "llama4-mobile": ("llama4_text", LLAMA4 | MOBILE | TIED),
    "smollm3": ("smollm3", rope() | DEEP | TIED),
    "smollm3-yarn-biases": ("smollm3", yarn() | DEEP | BIASES | {"mlp_bias": True}),
    "olmo": ("olmo", LAYER_NORM | {"clip_qkv": 1.5}),
    "olmo2": ("olmo2", rope() | BIASES),
    "olmo3": ("olmo3", yarn() | WINDOWS | {"rope_theta": 5e5}),
    "olmo3-other-base": (
        "olmo3",
        without(rope(), "rope_theta")
        | MIXED
        | {
            "rope_parameters": {
                "full_attention": yarn()["rope_scaling"] | {"rope_theta": 700.0},
                "sliding_attention": {"rope_type": "default", "rope_theta": 90.0},
            }
        },
    ),
    # The converter writes this epsilon, whatever the model has.
    "olmoe": ("olmoe", SQUARE | {"num_experts": 5, "num_experts_per_tok": 3, "rms_norm_eps": 1e-5}),
    "exaone4": ("exaone4", llama3(16.0, 1.0, 4.0, 100) | MIXED),
    "exaone4-no-window": (
        "exaone4",
        rope() | TIED | {"sliding_window": None, "layer_types": ["full_attention"] * 2},
    ),
    "command-r": ("cohere", EPSILON | TIED | {"logit_scale": 0.3}),
    "command-r-plus": ("cohere", EPSILON | TIED | {"logit_scale": 0.3, "use_qk_norm": True}),
    "cohere2": ("cohere2", EPSILON | TIED | WINDOWS | {"logit_scale": 0.3, "rotary_pct": 1.0}),
    "hunyuan-dense": ("hunyuan_v1_dense", rope() | TIED | BIASES),
    "hunyuan-moe": ("hunyuan_v1_moe", rope() | HUNYUAN_MOE),
    "seed_oss": ("seed_oss", rope()),
    "seed_oss-other-biases": (
        "seed_oss",
        rope() | {"attention_bias": False, "attention_out_bias": True, "mlp_bias": True},
    ),
    "phi2": ("phi", NO_BASE | {"num_key_value_heads": 4, "partial_rotary_factor": 0.75}),
    "phimoe": ("phimoe", SQUARE | PHIMOE | WINDOWS | {"original_max_position_embeddings": 128}),
    "phimoe-longrope": ("phimoe", PHIMOE_LONG | PHIMOE),
    "stablelm": ("stablelm", NO_BASE | {"use_qkv_bias": True, "partial_rotary_factor": 0.75}),
    "stablelm-parallel": ("stablelm", NO_BASE | {"use_parallel_residual": True}),
    "arcee": ("arcee", yarn() | BIASES | {"mlp_bias": True}),
    "apertus": ("apertus", llama3(8.0, 1.0, 4.0, 100)),
    "nemotron": ("nemotron", NEMOTRON | {"partial_rotary_factor": 0.75, "mlp_bias": True} | BIASES),
    "nemotron-wide-heads": ("nemotron", NEMOTRON | {"head_dim": 24}),
    "starcoder2": ("starcoder2", STARCODER2 | TIED),
    "starcoder2-no-biases": ("starcoder2", STARCODER2 | {"use_bias": False}),
    "gptneox": ("gpt_neox", NEOX),
    "gptneox-in-series": ("gpt_neox", NEOX | {"use_parallel_residual": False}),
    "falcon-7b": ("falcon", FALCON | TIED | {"num_kv_heads": 1}),
    "falcon-11b": ("falcon", FALCON_40B | {"num_ln_in_parallel_attn": 1}),
    "falcon-40b": ("falcon", FALCON_40B),
}


def convert_as_published(folder, target, file_type="MOSTLY_BF16"):
    """The converter needs two spellings that transformers no longer writes."""
    settings = json.loads((folder / "config.json").read_text())
    if settings["architectures"] == ["PhimoeForCausalLM"]:
        settings["architectures"] = ["PhiMoEForCausalLM"]
        (folder / "config.json").write_text(json.dumps(settings))
    if settings["model_type"] == "gpt_neox":
        return convert(folder, target, file_type, hparams={"rotary_pct": 0.75} | settings)
    return convert(folder, target, file_type)


def made(case, saved, file_type="MOSTLY_BF16", **changes):
    """The original, and its converted file to edit."""
    model_type, settings = CASES[case]
    original = originals.make(model_type, settings | changes, saved)
    return original, editing.read(convert_as_published(saved, saved / "m.gguf", file_type))


@pytest.fixture(autouse=True)
def no_warnings_that_every_config_gets(monkeypatch):
    """transformers suggests a CUDA kernel for xIELU, and warns of two keys that PhiMoE requires."""
    pattern = r"CUDA-fused xIELU|Unrecognized keys .*: \{('(long|short)_mscale'(, )?){2}\}"
    for module in (transformers.activations, transformers.modeling_rope_utils):
        filters = [lambda record: not re.match(pattern, record.getMessage())]
        monkeypatch.setattr(module.logger, "filters", filters)


@pytest.mark.parametrize("case", CASES)
def test_a_model_comes_back(case, saved, store, mount):
    original = originals.make(*CASES[case], saved).float()
    convert_as_published(saved, store / "m.gguf")
    point = mount()
    assert type(assert_restored(point, saved, original)) is type(original)
    theirs = json.loads((saved / "config.json").read_text())
    assert config(point)["architectures"] == theirs["architectures"]
    assert_own_config_fits(saved, store)


def test_hunyuans_dynamic_rope_comes_back_as_a_base(saved, store, mount):
    dynamic = rope("dynamic", alpha=1000.0, factor=1.0) | {"rope_theta": 10000.0}
    original, file = made("hunyuan-dense", saved, **dynamic | {"max_position_embeddings": 32768})
    file.write(store / "m.gguf")
    assert_restored(mount(), saved, original)


def test_stablelm_with_a_norm_for_each_head(saved, store, mount):
    """Published files have these, which today's converter fails on."""
    model_type, settings = CASES["stablelm-parallel"]
    original = originals.make(model_type, settings | {"qk_layernorm": True}, saved)
    rest = {name: t for name, t in original.state_dict().items() if ".norms." not in name}
    original.save_pretrained(saved / "rest", state_dict=rest)
    file = editing.read(convert(saved / "rest", saved / "m.gguf"))
    for number, layer in enumerate(original.model.layers):
        for side in "qk":
            norms = getattr(layer.self_attn, f"{side}_layernorm").norms
            stack = np.stack([norm.weight.detach().numpy() for norm in norms])
            file.tensors[f"blk.{number}.attn_{side}_norm.weight"] = editing.floats(stack)
    file.write(store / "m.gguf")
    assert_restored(mount(), saved, original)


def test_phi2_with_one_matrix_for_queries_keys_and_values(saved, store, mount):
    original = originals.make(*CASES["phi2"], saved)
    path = convert(saved, store / "m.gguf", fuse_qkv=True)
    assert "blk.0.attn_qkv.bias" in editing.read(path).tensors
    assert_restored(mount(), saved, original)


def test_llama4_beyond_its_first_chunk(saved, store, mount):
    """No short text shows these, so they are held to the defaults of its class."""
    original, file = made("llama4", saved)
    file.write(store / "m.gguf")
    shown = config(mount())
    for key in ("attention_chunk_size", "attn_temperature_tuning", "floor_scale", "attn_scale"):
        assert shown[key] == getattr(original.config, key)
    assert shown["layer_types"] == original.config.layer_types


WIDE = {"num_hidden_layers": 1, "hidden_size": 512, "intermediate_size": 256}
QUANTIZED = {
    "llama4": WIDE | {"head_dim": 64},
    "gptneox": WIDE,
    "falcon-40b": WIDE | {"ffn_hidden_size": 256},
}


@pytest.mark.parametrize("type_name", ["Q5_0", "Q4_K"])
@pytest.mark.parametrize("case", QUANTIZED)
def test_quantized_tensors_convert_to_what_gguf_py_decodes(case, type_name, saved, store, mount):
    _, file = made(case, saved, "MOSTLY_Q8_0", **QUANTIZED[case])
    quantized = [name for name, blocks in file.tensors.items() if blocks.kind.name == "Q8_0"]
    assert len(quantized) >= 5
    for name in quantized:
        blocks = file.tensors[name]
        shape = gguf.quant_shape_from_byte_shape(blocks.rows.shape, blocks.kind)
        file.tensors[name] = random_blocks(type_name, shape)
    file.write(store / "m.gguf")
    again = convert_as_published(mount() / names.folder("m"), saved / "again.gguf", "ALL_F32")
    assert_same(editing.read(again).decode(), file.decode())


@pytest.mark.parametrize(
    ("case", "key", "value", "cause"),
    [
        ("llama4", "llama4.interleave_moe_layer_step", 2, "does not give the layers"),
        ("llama4", "llama4.expert_used_count", 0, "is missing or 0"),
        ("cohere2", "cohere2.attention.sliding_window", 0, "is missing or 0"),
        ("gptneox", "gptneox.attention.head_count_kv", 2, "fewer key heads"),
        ("falcon-40b", "falcon.attention.key_length", 8, "do not add up"),
        ("stablelm-parallel", "stablelm.use_parallel_residual", False, "no norm of its own"),
        ("apertus", "xielu.beta", [0.5], '"xielu.beta" has too few items'),
        ("apertus", "xielu.eps", [1, 1], '"xielu.eps" should hold f32 numbers'),
    ],
)
def test_keys_that_contradict_the_tensors(case, key, value, cause, saved, store):
    _, file = made(case, saved)
    file.fields[key] = value
    file.write(store / "m.gguf")
    assert cause in note(store)


def widen(file, hidden):
    """Leaves one layer of zeros with 32 heads and 8 key heads, as wide as a published model's."""
    head = hidden // 32
    # No other size of these tiny models is one of these: hidden, keys, and all three together.
    sizes = {64: hidden, 32: 8 * head, 128: 48 * head}
    keys = {"block_count": 1, "embedding_length": hidden, "rope.dimension_count": head}
    keys |= {"attention.head_count": 32, "attention.head_count_kv": 8}
    file.fields |= {f"{file.architecture}.{key}": value for key, value in keys.items()}
    for name, blocks in list(file.tensors.items()):
        if name.startswith("rope_factors"):
            file.tensors[name] = editing.floats(np.ones(head // 2))
        elif name.startswith("blk.") and not name.startswith("blk.0."):
            del file.tensors[name]
        else:
            *rows, columns = [sizes.get(size, size) for size in blocks.decode().shape]
            zeros = np.zeros([*rows, 2 * columns], np.uint8)
            file.tensors[name] = Blocks(gguf.GGMLQuantizationType.F16, zeros)


@pytest.mark.parametrize(
    ("case", "hidden", "context", "base"),
    [
        ("falcon-11b", 4096, 2048, 500042),
        ("stablelm", 2560, 16384, 1e6),
        ("stablelm", 2560, 4096, 1e4),
    ],
)
def test_a_published_base_is_known_by_the_sizes(case, hidden, context, base, saved, store, mount):
    _, file = made(case, saved)
    widen(file, hidden)
    file.fields[f"{file.architecture}.context_length"] = context
    file.write(store / "m.gguf")
    assert config(mount())["rope_theta"] == base


def test_phi_35_moe_has_its_published_gain(saved, store, mount):
    contexts = {"max_position_embeddings": 131072, "original_max_position_embeddings": 4096}
    scaling = PHIMOE_LONG["rope_scaling"] | {"original_max_position_embeddings": 4096}
    _, file = made("phimoe-longrope", saved, rope_scaling=scaling, **contexts)
    widen(file, 4096)
    file.write(store / "m.gguf")
    shown = config(mount())["rope_scaling"]
    assert [shown["short_mscale"], shown["long_mscale"]] == pytest.approx([1.2431631] * 2)
