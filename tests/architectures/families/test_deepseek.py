"""DeepSeek, and the others with its latent attention."""

import gguf
import pytest
import torch
from safetensors.torch import load, load_file

from tests.architectures import editing, originals
from tests.architectures.converter import convert
from tests.architectures.loading import assert_restored, config, note
from tests.architectures.round_trip import assert_comes_back
from tests.architectures.test_unmapped import assert_kept
from tests.support import names
from tests.support.models import exported
from tests.support.oracle_gguf import Blocks, random_blocks
from tests.support.tensors import assert_same

LATENT = {key: value for key, value in originals.rope().items() if key != "head_dim"} | {
    "num_key_value_heads": 4,
    "q_lora_rank": 40,
    "kv_lora_rank": 32,
    "qk_nope_head_dim": 20,
    "qk_rope_head_dim": 8,
    "v_head_dim": 12,
}
EXPERTS = {
    "num_hidden_layers": 3,
    "first_k_dense_replace": 1,
    "n_routed_experts": 12,
    "n_shared_experts": 3,
    "num_experts_per_tok": 3,
    "moe_intermediate_size": 16,
    "n_group": 4,
    "topk_group": 2,
    "routed_scaling_factor": 1.7,
    "norm_topk_prob": True,
}
ONE_GROUP = {"n_group": 1, "topk_group": 1}
V3 = LATENT | EXPERTS | {"num_nextn_predict_layers": 0}
V2 = V3 | {"norm_topk_prob": False, "topk_method": "group_limited_greedy"}
INDEXED = V3 | {"index_n_heads": 6, "index_head_dim": 16, "index_topk": 10}
SIGMOID = {"scoring_func": "sigmoid"}


def yarn(mscale=None):
    gains = {"mscale": mscale, "mscale_all_dim": mscale} if mscale else {}
    return {"rope_scaling": originals.yarn(beta_fast=3.0, beta_slow=0.5, **gains)["rope_scaling"]}


CASES = {
    "v2": ("deepseek_v2", V2 | yarn(0.707)),
    "v2-lite": ("deepseek_v2", V2 | ONE_GROUP | {"q_lora_rank": None, "topk_method": "greedy"}),
    "v3": ("deepseek_v3", V3 | SIGMOID | yarn(1.0)),
    "v3-biases-plain-yarn": (
        "deepseek_v3",
        V3 | ONE_GROUP | yarn() | {"attention_bias": True, "norm_topk_prob": False},
    ),
    "glm-4.7-flash": (
        "glm4_moe_lite",
        V3 | originals.TIED | {"vocab_size": 154880, "hidden_size": 16},
    ),
    "youtu": ("youtu", LATENT | originals.TIED),
    "v3.2": ("deepseek_v32", INDEXED | SIGMOID | yarn(1.0)),
    "glm-5": ("glm_moe_dsa", INDEXED),
    "glm-5.2": ("glm_moe_dsa", INDEXED | {"indexer_types": ["full", "shared", "full"]}),
}


@pytest.mark.parametrize("case", CASES)
def test_a_model_comes_back(case, saved, store, mount):
    model = assert_comes_back(CASES[case], saved, store, mount)
    assert model.config.model_type == CASES[case][0]


def converted(case, saved, **changes):
    model_type, settings = CASES[case]
    original = originals.make(model_type, settings | changes, saved)
    return original, editing.read(convert(saved, saved / "m.gguf"))


def shape_of(blocks):
    return gguf.quant_shape_from_byte_shape(blocks.rows.shape, blocks.kind)


@pytest.mark.parametrize(
    ("of_keys", "of_values"), [("Q8_0", "Q8_0"), ("Q5_0", "Q4_K"), ("IQ4_NL", "Q6_K")]
)
def test_quantized_halves_are_joined(of_keys, of_values, saved, store, mount):
    """A head has its published sizes, which leave keys too short for the k-quants."""
    sizes = {"kv_lora_rank": 512, "qk_nope_head_dim": 192, "v_head_dim": 128}
    _, file = converted("youtu", saved, **sizes)
    halves = {"blk.1.attn_k_b.weight": of_keys, "blk.1.attn_v_b.weight": of_values}
    for name, type_name in halves.items():
        file.tensors[name] = random_blocks(type_name, shape_of(file.tensors[name]))
    file.write(store / "m.gguf")
    again = convert(mount() / names.folder("m"), saved / "again.gguf", "ALL_F32")
    assert_same(editing.read(again).decode(), file.decode())


@pytest.mark.parametrize("keeps_halves", [False, True])
def test_older_files_have_the_matrix_whole(keeps_halves, saved, store, mount):
    original, file = converted("v3", saved)
    weights = load_file(saved / "model.safetensors")
    for layer in range(3):
        whole = weights[f"model.layers.{layer}.self_attn.kv_b_proj.weight"]
        file.tensors[f"blk.{layer}.attn_kv_b.weight"] = editing.floats(whole.numpy())
        for name in (f"blk.{layer}.attn_k_b.weight", f"blk.{layer}.attn_v_b.weight"):
            half = file.tensors.pop(name)
            if keeps_halves:
                file.tensors[name] = Blocks(half.kind, half.rows.reshape(-1, half.rows.shape[-1]))
    for key in ("deepseek2.attention.key_length", "deepseek2.attention.value_length"):
        file.fields[key] = file.fields.pop(f"{key}_mla")
    file.fields["deepseek2.attention.head_count_kv"] = 4
    file.write(store / "m.gguf")
    assert_restored(mount(), saved, original)


def test_a_drafting_layer_and_an_idle_indexer_are_left_out(saved, store, mount):
    original, file = converted("glm-5.2", saved)
    for name, blocks in list(file.tensors.items()):
        if name.startswith("blk.2."):
            file.tensors[name.replace("blk.2.", "blk.3.")] = blocks
        if name.startswith("blk.2.indexer."):
            file.tensors[name.replace("blk.2.", "blk.1.")] = blocks
    file.fields |= {"glm-dsa.block_count": 4, "glm-dsa.nextn_predict_layers": 1}
    file.write(store / "m.gguf")
    assert_restored(mount(), saved, original)


@pytest.mark.parametrize(("context", "frequency"), [(202752, 1), (1048576, 4)])
def test_unlisted_indexers(context, frequency, saved, store, mount):
    pattern = {"index_topk_freq": frequency, "index_skip_topk_offset": 3}
    sizes = {"num_hidden_layers": 7, "max_position_embeddings": context}
    original, file = converted("glm-5", saved, **pattern, **sizes)
    del file.fields["glm-dsa.attention.indexer.types"]
    file.write(store / "m.gguf")
    assert_restored(mount(), saved, original)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("case", "hidden", "experts", "groups", "beta_fast"),
    [
        ("v2", 5120, 160, (8, 3), None),
        ("v3", 7168, 256, (8, 4), None),
        ("v3", 7168, 384, (1, 1), 1),
    ],
)
def test_published_models_are_known_by_their_sizes(
    case, hidden, experts, groups, beta_fast, saved, store, mount
):
    sizes = {"hidden_size": hidden, "n_routed_experts": experts, "moe_intermediate_size": 1}
    _, file = converted(case, saved, num_hidden_layers=1, first_k_dense_replace=0, **sizes)
    for key in ("expert_group_count", "expert_group_used_count", "rope.scaling.yarn_beta_fast"):
        del file.fields[f"deepseek2.{key}"]
    file.write(store / "m.gguf")
    found = config(mount())
    assert (found["n_group"], found["topk_group"]) == groups
    assert found["rope_scaling"].get("beta_fast") == beta_fast


@pytest.mark.parametrize(
    ("case", "faults"),
    [
        (
            "v2",
            [
                ("expert_weights_norm", True, "which DeepseekV2ForCausalLM ignores"),
                ("expert_gating_func", 2, "is not the softmax"),
                ("expert_group_count", 5, "groups of experts"),
                ("expert_group_used_count", 5, "groups of experts"),
                ("leading_dense_block_count", 3, "none of its layers has experts"),
                ("attention.head_count_kv", 2, "neither 1 nor"),
                ("attention.key_length", 28, "not those of its latent"),
                ("attention.value_length_mla", 13, "does not fit"),
                ("attention.temperature_scale", 0.1, "temperature_scale"),
                ("rope.dimension_count", 28, "leaves nothing of a head"),
                ("rope.scaling.attn_factor", 2.0, "attn_factor"),
                ("rope.scaling.type", "linear", "yarn_log_multiplier"),
                ("rope.scaling.yarn_log_multiplier", 1e38, "is too large"),
            ],
        ),
        (
            "glm-5.2",
            [
                ("expert_gating_func", 1, "is not the sigmoid"),
                ("attention.indexer.types", [False, True, True], "first layer has no indexer"),
                ("attention.indexer.types", [True], "too few items"),
                ("attention.indexer.types", [True] * 3, "lacks the tensor"),
                ("attention.indexer.key_length", 4, "indexer does not fit"),
            ],
        ),
    ],
)
def test_what_cannot_be_expressed(case, faults, saved, store):
    _, file = converted(case, saved)
    for key, value, cause in faults:
        fields = file.fields | {f"{file.architecture}.{key}": value}
        assert_kept(editing.File(file.architecture, fields, file.tensors), store, cause)


def test_a_config_may_give_mscale_but_not_change_what_is_recorded(saved, store, mount):
    scaling = yarn(0.707)["rope_scaling"] | {"mscale": 1.3}
    original, file = converted("v2", saved, rope_scaling=scaling)
    file.write(store / "m.gguf")
    text = (saved / "config.json").read_text()
    (store / "config.json").write_text(text.replace("0.707", "0.9"))
    assert "its RoPE scaling differs" in note(store)
    (store / "config.json").write_text(text)
    assert_restored(mount(), saved, original)


def test_the_routers_bias_is_not_rounded(saved, store):
    _, file = converted("v3", saved)
    bias = torch.rand(12) + 7
    file.tensors["blk.1.exp_probs_b.bias"] = editing.floats(bias.numpy())
    view = load(exported(file.write(store / "m.gguf")))
    assert torch.equal(view["model.layers.1.mlp.gate.e_score_correction_bias"], bias)
