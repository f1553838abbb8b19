"""GLM, and the others that have DeepSeek's router with plain attention."""

import pytest

from tests.architectures import editing, originals
from tests.architectures.converter import convert
from tests.architectures.families.test_deepseek import EXPERTS, ONE_GROUP
from tests.architectures.loading import assert_restored
from tests.architectures.originals import TIED, rope, yarn
from tests.architectures.round_trip import assert_comes_back
from tests.architectures.test_unmapped import assert_kept

BIASES = {"attention_bias": True}
GLM_MOE = rope() | EXPERTS | {"num_nextn_predict_layers": 0}
MINIMAX = {"num_local_experts": 5, "num_experts_per_tok": 3, "rotary_dim": 18}
ERNIE_MOE = rope() | {"num_hidden_layers": 4, "moe_intermediate_size": 16}
ERNIE_MOE |= {"moe_num_experts": 5, "moe_k": 3, "moe_num_shared_experts": 3}

CASES = {
    "glm4": ("glm4", rope() | BIASES),
    "glm4-yarn": ("glm4", yarn() | {"attention_bias": False, "partial_rotary_factor": 0.75}),
    "glm4moe": ("glm4_moe", GLM_MOE | BIASES | {"use_qk_norm": True}),
    "glm4moe-plain": (
        "glm4_moe",
        GLM_MOE | ONE_GROUP | {"norm_topk_prob": False, "partial_rotary_factor": 0.25},
    ),
    "solar-open": (
        "solar_open",
        GLM_MOE | {"first_k_dense_replace": 0, "partial_rotary_factor": 1.0},
    ),
    "dots1": ("dots1", rope() | EXPERTS | {"sliding_window": None}),
    "dots1-biases": ("dots1", rope() | EXPERTS | BIASES | {"sliding_window": None}),
    "minimax-m2": ("minimax_m2", rope() | MINIMAX | {"scoring_func": "sigmoid"}),
    "ernie4_5": ("ernie4_5", rope() | TIED),
    "ernie4_5-biases": ("ernie4_5", rope() | {"use_bias": True}),
    "ernie4_5-moe": ("ernie4_5_moe", ERNIE_MOE | TIED),
    "ernie4_5-moe-spaced": (
        "ernie4_5_moe",
        ERNIE_MOE
        | {"moe_num_shared_experts": 0, "moe_layer_start_index": 2, "moe_layer_interval": 2},
    ),
}


@pytest.mark.parametrize("case", CASES)
def test_a_model_comes_back(case, saved, store, mount):
    assert_comes_back(CASES[case], saved, store, mount)


def test_the_first_files_of_glm4_do_not_say_how_much_is_turned(saved, store, mount):
    original = originals.make(*CASES["glm4"], saved)
    file = editing.read(convert(saved, saved / "m.gguf"))
    del file.fields["glm4.rope.dimension_count"]
    file.write(store / "m.gguf")
    assert_restored(mount(), saved, original)


def test_the_text_of_a_glm4_vision_model_is_refused(saved, store):
    originals.make(*CASES["glm4"], saved)
    file = editing.read(convert(saved, saved / "m.gguf"))
    file.fields["glm4.rope.dimension_sections"] = [2, 2, 2, 0]
    assert_kept(file, store, "reordered for a multimodal RoPE")
