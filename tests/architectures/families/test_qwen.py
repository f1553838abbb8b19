"""Qwen's models with linear attention, and the text halves of those that see."""

import importlib
import json
import shutil

import peft
import pytest
import torch
import transformers
from safetensors.torch import load_file, save_file

from tests.architectures import converter, editing, originals, vision
from tests.architectures.converter import convert
from tests.architectures.loading import as_shown, assert_restored, config, load_quietly, note
from tests.architectures.originals import DECODER, EXPERTS, TIED
from tests.architectures.round_trip import assert_comes_back
from tests.architectures.test_adapters import assert_adapts
from tests.support import names
from tests.support.oracle_gguf import random_blocks
from tests.support.tensors import assert_same

LINEAR, FULL = "linear_attention", "full_attention"
ROPE = {"rope_type": "default", "rope_theta": 700.0, "partial_rotary_factor": 0.5}
SECTIONS = {"mrope_section": [3, 2, 1], "mrope_interleaved": True}
YARN = {"rope_type": "yarn", "factor": 4.0, "original_max_position_embeddings": 32}
HYBRID = DECODER | {
    "num_hidden_layers": 3,
    "layer_types": [LINEAR, FULL, LINEAR],
    "linear_conv_kernel_dim": 3,
    "linear_num_key_heads": 2,
    "linear_key_head_dim": 12,
    "linear_num_value_heads": 6,
    "linear_value_head_dim": 10,
    "rope_parameters": ROPE | SECTIONS,
}
SPARSE = HYBRID | EXPERTS | {"shared_expert_intermediate_size": 160}
CASES = {
    "qwen35": ("qwen3_5_text", HYBRID),
    "qwen35-equal-heads-biases-yarn-tied": (
        "qwen3_5_text",
        HYBRID
        | TIED
        | {"linear_num_value_heads": 2, "attention_bias": True}
        | {"rope_parameters": ROPE | SECTIONS | YARN},
    ),
    "qwen35moe": ("qwen3_5_moe_text", SPARSE),
    "qwen3next": ("qwen3_next", SPARSE | {"rope_parameters": ROPE}),
}


@pytest.fixture
def no_drafting(monkeypatch):
    """The converter's --no-mtp."""
    if not converter.SOURCE.exists():
        pytest.skip(f"llama.cpp's converter is not in {converter.SOURCE}")
    with converter.its_own_gguf():
        monkeypatch.setattr(importlib.import_module("conversion.base").ModelBase, "no_mtp", True)


@pytest.mark.parametrize("case", CASES)
def test_a_model_comes_back(case, no_drafting, saved, store, mount):
    assert_comes_back(CASES[case], saved, store, mount)


@pytest.mark.parametrize("case", ["qwen35moe", "qwen3next"])
def test_with_fused_tensors(case, no_drafting, saved, store, mount):
    assert_comes_back(CASES[case], saved, store, mount, fuse_qkv=True, fuse_gate_up_exps=True)
    stored = editing.read(store / "m.gguf").tensors
    assert {"blk.1.attn_qkv.weight", "blk.1.ffn_gate_up_exps.weight"} <= stored.keys()


@pytest.mark.parametrize("case", ["qwen35", "qwen35moe", "qwen3next"])
def test_a_block_for_drafting_is_left_out(case, saved, tmp_path, store, mount):
    original = originals.make(*CASES[case], saved)
    weights = load_file(saved / "model.safetensors")
    for name in [name for name in weights if ".layers.1." in name]:
        weights["mtp.layers.0." + name.partition(".layers.1.")[2]] = weights[name].clone()
    for norm in ("norm", "pre_fc_norm_embedding", "pre_fc_norm_hidden"):
        weights[f"mtp.{norm}.weight"] = torch.randn(64)
    weights["mtp.fc.weight"] = torch.randn(64, 128)
    source = shutil.copytree(saved, tmp_path / "drafting")
    save_file(weights, source / "model.safetensors")
    assert "blk.3.nextn.eh_proj.weight" in editing.read(convert(source, store / "m.gguf")).tensors
    assert "multi-token prediction" in note(store)
    assert_restored(mount(), saved, original)


def test_an_older_file_with_joint_inputs_and_no_list_of_layers(no_drafting, saved, store, mount):
    layers = {"num_hidden_layers": 4, "layer_types": [LINEAR, LINEAR, LINEAR, FULL]}
    original = originals.make("qwen3_next", CASES["qwen3next"][1] | layers, saved)
    file = editing.read(convert(saved, saved / "m.gguf"))
    for key in ("attention.recurrent_layers", "full_attention_interval"):
        del file.fields[f"qwen3next.{key}"]
    for i, layer in enumerate(original.model.layers[:3]):
        del file.tensors[f"blk.{i}.attn_qkv.weight"], file.tensors[f"blk.{i}.attn_gate.weight"]
        joint = layer.linear_attn.in_proj_qkvz.weight.detach().numpy()
        file.tensors[f"blk.{i}.ssm_in.weight"] = editing.floats(joint)
    file.write(store / "m.gguf")
    assert_restored(mount(), saved, original)


@pytest.mark.parametrize(
    ("key", "value", "cause"),
    [
        ("ssm.group_count", 4, "do not divide among its heads"),
        ("ssm.time_step_rank", 2**31 - 2, "do not divide among its heads"),
        ("ssm.state_size", 2**30, '"blk.0.ssm_conv1d.weight" does not fit'),
        ("attention.recurrent_layers", [True, False], "has too few items"),
        ("attention.recurrent_layers", [True] * 3, 'lacks the tensor "blk.1.ssm_a"'),
        ("rope.dimension_sections", [3, 2], "has too few items"),
    ],
)
def test_keys_that_do_not_fit(key, value, cause, no_drafting, saved, store):
    originals.make(*CASES["qwen35"], saved)
    file = editing.read(convert(saved, saved / "m.gguf"))
    file.fields[f"qwen35.{key}"] = value
    file.write(store / "m.gguf")
    assert cause in note(store)


def test_an_adapter_of_linear_attention(no_drafting, saved, store, mount):
    settings = peft.LoraConfig(task_type="CAUSAL_LM", r=4, target_modules="all-linear")
    model = peft.get_peft_model(originals.make(*CASES["qwen35"], saved), settings)
    for name, weight in model.named_parameters():
        if "lora_" in name:
            weight.data.copy_((torch.randn(weight.shape) / 9).bfloat16())
    model.save_pretrained(saved / "lora", save_embedding_layers=False)
    converter.convert_adapter(saved / "lora", saved, store / "m.gguf")
    assert "config.json is not beside it" in note(store)
    shutil.copy(saved / "config.json", store)
    assert_adapts(mount(), saved, model.eval())


# Heads as in the published models, so that each is half a k-quant's block.
WIDE = {
    "num_hidden_layers": 2,
    "layer_types": [LINEAR, FULL],
    "linear_key_head_dim": 128,
    "linear_value_head_dim": 128,
}


# With the wider, a head's rows are longer than a job.
@pytest.mark.parametrize(
    ("case", "hidden", "type_name"),
    [
        ("qwen35", 256, "Q8_0"),
        ("qwen35", 256, "Q5_K"),
        ("qwen35", 256, "Q6_K"),
        ("qwen35", 256, "IQ3_S"),
        ("qwen35", 1024, "Q4_K"),
        ("qwen3next", 256, "Q4_K"),
    ],
)
def test_quantized_heads_move_whole(case, hidden, type_name, no_drafting, saved, store, mount):
    model_type, settings = CASES[case]
    originals.make(model_type, settings | WIDE | {"hidden_size": hidden}, saved)
    file = editing.read(convert(saved, saved / "m.gguf", "ALL_F32"))
    matrices = ("attn_qkv", "attn_gate", "ssm_alpha", "ssm_beta", "ssm_ba", "ssm_out")
    quantized = [name for name in file.tensors if name.split(".")[-2] in matrices]
    for name in quantized:
        # One tensor of the view may be made of two types.
        kind = "Q6_K" if "attn_gate" in name else type_name
        file.tensors[name] = random_blocks(kind, tuple(file.tensors[name].decode().shape))
    file.write(store / "m.gguf")
    again = editing.read(convert(mount() / names.folder("m"), saved / "again.gguf", "ALL_F32"))
    assert len(quantized) >= 4
    assert_same(again.decode(), file.decode())


SPECIAL = {
    "image_token_id": "<|image_pad|>",
    "video_token_id": "<|video_pad|>",
    "vision_start_token_id": "<|vision_start|>",
    "vision_end_token_id": "<|vision_end|>",
}
TOWER = {"depth": 4, "num_heads": 2, "patch_size": 14, "spatial_merge_size": 2}
WIDTHS = TOWER | {"hidden_size": 32, "intermediate_size": 160, "out_hidden_size": 64}
QWEN3_TOWER = WIDTHS | {"patch_size": 12, "spatial_merge_size": 3, "num_position_embeddings": 25}
DEEP = QWEN3_TOWER | {"deepstack_visual_indexes": [1, 3]}
TURNING = {"rope_type": "default", "rope_theta": 700.0}
QWEN2_TEXT = {key: value for key, value in vision.TEXT.items() if key != "head_dim"}
QWEN2_TEXT |= {"rope_parameters": TURNING | {"mrope_section": [1, 3, 4]}}
QWEN3_TEXT = vision.TEXT | {"rope_parameters": TURNING | SECTIONS | {"mrope_section": [7, 3, 2]}}
SEEING_HYBRID = vision.TEXT | {
    key: HYBRID[key] for key in HYBRID if "linear" in key or "layer" in key
}
# The class of its tokenizer adds tokens of its own.
SEEING_HYBRID |= {"vocab_size": 352, "rope_parameters": ROPE | SECTIONS}
# An expert's matrices are not square, so that a transposed one shows.
ROUTED = EXPERTS | {"moe_intermediate_size": 48}
FRAMES = {"shortest_edge": 4096, "longest_edge": 25165824}


def seeing(model_type, text, tower, **settings):
    """Its processor has the published limits on pixels, which GGUF does not record."""
    is_older = model_type.startswith("qwen2")
    least, most = (3136, 12845056) if is_older else (65536, 16777216)
    kind = {"qwen2_vl": "Qwen2VL", "qwen2_5_vl": "Qwen2_5_VL"}.get(model_type, "Qwen3VL")
    videos = transformers.Qwen2VLVideoProcessor if is_older else transformers.Qwen3VLVideoProcessor
    patches = {"patch_size": tower["patch_size"], "merge_size": tower["spatial_merge_size"]}
    patches |= vision.COLOURS

    def processor(**text):
        size = {"shortest_edge": least, "longest_edge": most}
        images = transformers.Qwen2VLImageProcessor(size=size, **patches)
        whole = getattr(transformers, f"{kind}Processor")
        return whole(
            images, video_processor=videos(size=size if is_older else FRAMES, **patches), **text
        )

    settings |= {key: vision.FIRST_SPECIAL + i for i, key in enumerate(SPECIAL)}
    settings |= {"text_config": text, "vision_config": tower}
    marker = "<|vision_start|><|image_pad|><|vision_end|>"
    return vision.Case(model_type, settings, processor, list(SPECIAL.values()), marker)


SEEING = {
    "qwen2vl": seeing(
        "qwen2_vl", QWEN2_TEXT, TOWER | {"embed_dim": 32, "hidden_size": 64, "mlp_ratio": 3}, **TIED
    ),
    "qwen2.5vl": seeing("qwen2_5_vl", QWEN2_TEXT, WIDTHS | {"fullatt_block_indexes": [1, 3]}),
    "qwen3vl": seeing("qwen3_vl", QWEN3_TEXT, DEEP, **TIED),
    "qwen3vlmoe": seeing(
        "qwen3_vl_moe", QWEN3_TEXT | ROUTED | {"tie_word_embeddings": False}, DEEP
    ),
    "qwen35": seeing("qwen3_5", SEEING_HYBRID, QWEN3_TOWER),
    "qwen35moe": seeing(
        "qwen3_5_moe", SEEING_HYBRID | ROUTED | {"shared_expert_intermediate_size": 40}, QWEN3_TOWER
    ),
}


def save_as_published(case, saved):
    original, processor = vision.save(SEEING[case], saved)
    if case == "qwen3vlmoe":
        weights = {
            name: (weight.mT if ".experts." in name else weight).contiguous()
            for name, weight in original.state_dict().items()
        }
        save_file(weights, saved / "model.safetensors", {"format": "pt"})
    return original, processor


@pytest.mark.parametrize("case", SEEING)
def test_a_model_comes_back_alone_and_with_its_tower(case, no_drafting, saved, store, mount):
    original, processor = save_as_published(case, saved)
    (store / "alone").mkdir()
    shutil.copy(vision.convert(saved, store / "m.gguf"), store / "alone")
    vision.convert(saved, store / vision.PROJECTOR)
    point = mount()

    # Qwen3-VL's experts stay as transformers has them in memory.
    weights = (
        original.state_dict() if case == "qwen3vlmoe" else load_file(saved / "model.safetensors")
    )
    assert_same(load_file(point / names.view("m")), as_shown(weights, original))
    vision.assert_computes_the_same(point / names.folder("m"), original, processor)

    rebuilt = transformers.AutoProcessor.from_pretrained(point / names.folder("m"))
    assert rebuilt.video_processor.to_dict() == processor.video_processor.to_dict()

    text = load_quietly(point / "alone" / names.folder("m"))
    ids = torch.randint(vision.FIRST_SPECIAL, (2, 48))
    with torch.no_grad():
        torch.testing.assert_close(text(ids).logits, original(ids).logits, rtol=0, atol=2e-4)


@pytest.mark.parametrize("case", ["qwen2.5vl", "qwen35moe"])
def test_the_published_config_beside_both_files(case, no_drafting, saved, store, mount):
    original, processor = vision.convert_both(SEEING[case], saved, store)
    given = json.loads((saved / "config.json").read_text()) | {"mine": True}
    if case == "qwen2.5vl":
        # It has the text's settings at the top, as transformers 4 wrote them.
        given = given.pop("text_config") | given
        sections = given.pop("rope_parameters")["mrope_section"]
        given |= {"rope_theta": 700.0, "rope_scaling": {"type": "mrope", "mrope_section": sections}}
    (store / "config.json").write_text(json.dumps(given))
    point = mount()
    assert config(point)["mine"]
    vision.assert_computes_the_same(point / names.folder("m"), original, processor)


def test_an_older_projector(saved, store, mount):
    original, processor = save_as_published("qwen2vl", saved)
    vision.convert(saved, store / "m.gguf")
    file = editing.read(vision.convert(saved, saved / vision.PROJECTOR, "ALL_F32"))
    other = {"ffn_up": "ffn_down", "ffn_down": "ffn_up"}
    file.tensors = {
        ".".join(other.get(word, word) for word in name.split(".")): blocks
        for name, blocks in file.tensors.items()
    }
    file.tensors["v.position_embd.weight"] = editing.floats(torch.zeros(10, 10).numpy())
    file.fields |= {"clip.has_qwen2vl_merger": True, "clip.vision.feed_forward_length": 0}
    file.fields |= dict.fromkeys(["clip.has_text_encoder", "clip.use_gelu", "clip.use_silu"], False)
    file.write(store / vision.PROJECTOR)
    vision.assert_computes_the_same(mount() / names.folder("m"), original, processor)
