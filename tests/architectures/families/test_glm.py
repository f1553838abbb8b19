"""GLM, and the others that have DeepSeek's router with plain attention."""

import json
import shutil

import pytest
import torch
import transformers

from tests.architectures import editing, originals
from tests.architectures.converter import convert
from tests.architectures.families.test_deepseek import EXPERTS, ONE_GROUP
from tests.architectures.loading import assert_restored
from tests.architectures.originals import TIED, rope, yarn
from tests.architectures.round_trip import assert_comes_back
from tests.support import names
from tests.support.oracle_gguf import random_blocks
from tests.support.tensors import assert_same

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


def with_sections(source, folder):
    """Its config becomes that of a vision model's text."""
    settings = json.loads((shutil.copytree(source, folder) / "config.json").read_text())
    settings["rope_parameters"]["mrope_section"] = [2, 1, 1]
    (folder / "config.json").write_text(json.dumps(settings))
    return folder


def test_the_text_of_a_vision_model(saved, store, mount):
    original = originals.make("glm4", CASES["glm4"][1] | {"head_dim": 16}, saved)
    source = with_sections(saved, saved.with_name("vision"))
    convert(source, store / "m.gguf")
    model = assert_restored(mount(), saved, original)
    text = transformers.Glm4vTextModel(
        transformers.Glm4vTextConfig.from_json_file(source / "config.json")
    )
    text.load_state_dict(original.model.state_dict())
    ids = torch.randint(originals.VOCABULARY, (2, 30))
    outputs = [each(ids).last_hidden_state for each in (model.model, text)]
    torch.testing.assert_close(*outputs, rtol=0, atol=2e-4)


def test_quantized_rows_of_a_vision_model_move_whole(saved, store, mount):
    originals.make("glm4", CASES["glm4"][1] | {"head_dim": 16, "hidden_size": 256}, saved)
    source = with_sections(saved, saved.with_name("vision"))
    file = editing.read(convert(source, saved / "m.gguf"))
    file.tensors["blk.1.attn_q.weight"] = random_blocks("Q4_K", (64, 256))
    file.tensors["blk.1.attn_k.weight"] = random_blocks("Q6_K", (32, 256))
    file.write(store / "m.gguf")
    shutil.copyfile(mount() / names.view("m"), source / "model.safetensors")
    again = convert(source, saved / "again.gguf", "ALL_F32")
    assert_same(editing.read(again).decode(), file.decode())
