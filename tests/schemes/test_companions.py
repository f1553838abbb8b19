"""Tensors beside a layer, scales in other places, and fused experts."""

import pytest
import torch
from safetensors.torch import load_file, save_file

from tests.schemes.small_layers import ANNOUNCED, Model, layer_of
from tests.support import names
from tests.support.tensors import assert_same

VECTOR = torch.ones(4, dtype=torch.bfloat16)
LEFT_OVER = {
    "l.lora_A.weight": "low-rank",
    "l.svdquant_lora_a": "low-rank",
    "l.input_rotation": "rotates",
    "l.input_transform.weight": "rotates",
    "model.hadamard_signs": "rotates",
    "l.pre_quant_scale": "scales the layer's input",
    "l.smooth": "scales the layer's input",
    "l.bias_scale": "may change the values",
    "l.unheard_of": "may change the values",
}


@pytest.mark.parametrize("method", ANNOUNCED)
def test_what_changes_a_layer_is_refused(store, method):
    for name, cause in LEFT_OVER.items():
        ANNOUNCED[method].plus({name: VECTOR}).assert_refused(store, cause)


@pytest.mark.parametrize("method", ANNOUNCED)
def test_the_models_own_tensors_stay(store, method):
    own = ("l.bias", "l.norm.weight", "l.low_rank.weight", "l_lora.weight", "other.transform.bias")
    model = ANNOUNCED[method].plus(dict.fromkeys(own, VECTOR), shown=True)
    model.plus({"l.input_scale": VECTOR, "l.input_quantizer._amax": VECTOR}).assert_decoded(store)


def test_a_router_has_parameters_of_its_own(store):
    model = layer_of("modelopt/mixed-precision", "b")
    stored = {name.replace("l.", "mlp.gate.", 1): part for name, part in model.stored.items()}
    router = Model(stored, {"mlp.gate.weight": model.expected["l.weight"]}, model.files)
    router.plus({"mlp.gate.tid2eid": torch.arange(4)}, shown=True).assert_decoded(store)


def codes(*shape):
    return (torch.randn(shape) * 64).to(torch.float8_e4m3fn)


def fp8(name, weight, scales, spread, method="fp8", **settings):
    config = {"quantization_config": {"quant_method": method, **settings}}
    expected = {name: (weight.float() * spread).bfloat16()}
    return Model({name: weight} | scales, expected, {"config.json": config})


GRID = torch.rand(3, 8, 8)
PER_TENSOR = {"global_quant_config": {"weight": {"dtype": "fp8_e4m3", "qscheme": "per_tensor"}}}
# The name's end and its scales' suffix; those scales, and the same for each value; the settings.
EXPERTS = {
    "each expert": (
        "gate_up_proj",
        "_weight_scale",
        GRID[:, 0, 0],
        GRID[:, :1, :1],
        "modelopt",
        {},
    ),
    "Quark's": ("down_proj", "_scale", GRID[:, 0, 0], GRID[:, :1, :1], "quark", PER_TENSOR),
    "columns": ("gate_up_proj", "_scale", GRID[:, :1], GRID[:, :1], "fbgemm_fp8", {}),
    "columns, upright": ("down_proj", "_scale", GRID[:, :1].mT, GRID[:, :1], "fbgemm_fp8", {}),
    "gate and up": (
        *("gate_up_proj", "_scale_inv", GRID[:, :2, :1]),
        *(GRID[:, :2, :1].repeat_interleave(4, 1), "fp8", {}),
    ),
    "blocks": (
        *("down_proj", "_scale_inv", GRID[:, :2, :4]),
        GRID[:, :2, :4].repeat_interleave(4, 1).repeat_interleave(2, 2),
        *("fp8", {"weight_block_size": [4, 2]}),
    ),
}


@pytest.mark.parametrize("case", EXPERTS)
def test_fused_experts(store, case):
    leaf, suffix, scales, spread, method, settings = EXPERTS[case]
    name = f"experts.{leaf}"
    parts = {name + suffix: scales, f"{name}_input_scale": VECTOR}
    model = fp8(name, codes(3, 8, 8), parts, spread, method, **settings)
    model.plus({f"{name}_bias": VECTOR}, shown=True).assert_decoded(store)
    model.plus({f"{name}_weight_scale_2": VECTOR}).assert_refused(store, "may change the values")


def test_nvfp4_experts_in_an_fp8_model(store):
    blocks, experts = ANNOUNCED["fp8"], layer_of("modelopt/nvfp4", "a")
    stored, expected = (
        {f"e.{k}": v for k, v in t.items()} for t in (experts.stored, experts.expected)
    )
    both = Model(blocks.stored | stored, blocks.expected | expected, blocks.files)
    both.configured(moe_quant_algo="NVFP4").assert_decoded(store)
    both.beside(experts.files).assert_decoded(store)
    both.assert_refused(store, "e.l.weight_scale")


def test_shards_of_a_table_share_one_scale(store):
    scale = torch.tensor([0.01])
    shards = {f"table.shard_{i}.weight": codes(5, 8) for i in range(3)}
    expected = {name: (shard.float() * scale).bfloat16() for name, shard in shards.items()}
    model = Model(shards | {"table.weight_scale": scale}, expected)
    model.assert_decoded(store)
    model.plus({"table.weight_scale": torch.ones(15, 1)}).assert_refused(store, "weight_scale")


WEIGHT, SCALE = codes(5, 8), torch.tensor(0.01)
SPLIT = Model({"l.weight": WEIGHT}, {"l.weight": (WEIGHT.float() * SCALE).bfloat16()})


@pytest.mark.parametrize(("ending", "key"), [("_scale", "l"), (".scales", "l.weight_scale")])
def test_scales_in_another_file(store, mount, ending, key):
    save_file({key: SCALE}, store / f"m{ending}.safetensors")
    SPLIT.write(store)
    point = mount()
    assert_same(load_file(point / names.view("m")), SPLIT.expected)
    assert "the scales of m.safetensors" in (point / names.error(f"m{ending}")).read_text()


@pytest.mark.parametrize(
    ("scales", "cause"),
    [
        ({"prefix.l": SCALE}, "its scale is missing from m_scale.safetensors"),
        ({"l": 1 / SCALE}, "may be meant to divide"),
        ({"l": SCALE, "plain": SCALE.clone()}, "so it should be FP8"),
        ({"l": torch.rand(5)}, "should be one number"),
    ],
)
def test_doubtful_scales_in_another_file(store, scales, cause):
    save_file(scales, store / "m_scale.safetensors")
    SPLIT.plus({"plain.weight": torch.ones(2, 2)}).assert_refused(store, cause)


@pytest.mark.parametrize("file", ["m_map.pt", "m_scale.safetensors"])
def test_scales_that_cannot_be_read(store, file):
    (store / file).write_bytes(b"PK")
    SPLIT.assert_refused(store, file)


def test_another_release_is_no_file_of_scales(store):
    save_file({"l.weight": WEIGHT, "l.weight_scale": SCALE}, store / "m_scale.safetensors")
    Model(SPLIT.stored, {"l.weight": WEIGHT.bfloat16()}).assert_decoded(store)
