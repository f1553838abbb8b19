"""Every setting is honoured, harmless or refused, wherever it stands."""

import json
from dataclasses import replace

import pytest
import torch

from tests.schemes.small_layers import ANNOUNCED, COMFY, K_PROJ, Model, layer_of, text

GPTQ, AWQ, FP8, MLX = (ANNOUNCED[name] for name in ("gptq", "awq", "fp8", "mlx"))
HARMLESS = {
    "transformers_version": "5.1",
    "format_version": "1.0",
    "package": "tool",
    "producer": {"name": "hadamard-labs", "packing": 2},
    "calibration": {"packing": True, "transform": "center_crop", "offset": 100},
    "kv_cache_scheme": {"rotation": "hadamard", "layout": "paged"},
    "activation_scale_layout": "swizzled",
    "modules_to_not_convert": ["hadamard", "cls.predictions.transform.dense"],
    "per_layer": {"cls.transform.dense": {"bits": 8}, "attn.lora_a": 4},
    "packed_modules_mapping": {"qkv": ["q", "k", "v"]},
    "meta": {"pack_impl": "cpu", "processing_order": "forward"},
    "description": "Made with no Hadamard rotation",
    "logging": {"format": "text"},
    "smoothquant_alpha": 0.5,
    "partial_rotary_factor": 0.5,
    "scale_fmt": "ue8m0",
    "rotation": None,
    "hadamard": {"enabled": False, "size": 32},
    "swizzle": False,
    "lora_rank": 0,
    "transforms": [],
    "weight_format": "",
    "permutation": "none",
}
DOUBTFUL = {
    "nibble_order": "high_first",
    "low_nibble_first": False,
    "scalesSwizzled": True,
    "tile_size": [16, 16],
    "weight_layout": "v2",
    "packing": "bitplanes",
    "online_rotation": True,
    "HADAMARD_GROUP_SIZE": 32,
    "rotated_layers": [0],
    "input_transform": {"kind": "learned"},
    "column_permutation": "sorted",
    "scale_fmt": "log2",
    "scales_file": "elsewhere.safetensors",
    "scale_dtype": "e5m3",
    "signed_codes": True,
    "zero_offset": 1,
    "zero_point": 7,
    "low_rank": 32,
    "adapter": {"name": "lora", "rank": 8},
    "preprocessing": "hadamard",
}


@pytest.mark.parametrize("method", ANNOUNCED)
def test_ordinary_keys_are_harmless(store, method):
    ANNOUNCED[method].configured(**HARMLESS).assert_decoded(store)


@pytest.mark.parametrize("method", ANNOUNCED)
def test_doubtful_keys_are_named(store, method):
    for key, value in DOUBTFUL.items():
        ANNOUNCED[method].configured(**{key: value}).assert_refused(store, f'"{key.lower()}"')


TURNED = {"quant_method": "fp8", "rotation": "hadamard"}
PLACES = {
    "a layer's own": FP8.configured(layers={"a.b": {"bits": 8}, "a.c": {"rotation": "x"}}),
    "a nested config": FP8.beside({"config.json": {"a": [{"b": {"quantization_config": TURNED}}]}}),
    "quantize_config.json": FP8.beside({"quantize_config.json": TURNED}),
    "quantization_config.json": FP8.beside({"quantization_config.json": TURNED}),
    "hf_quant_config.json": FP8.beside({"hf_quant_config.json": {"quantization": TURNED}}),
    "params.json": FP8.beside({"params.json": {"quantization": TURNED}}),
    "settings in the header": FP8.marked(quantization_config=json.dumps(TURNED)),
    "a config in the header": FP8.marked(config=json.dumps({"quantization_config": TURNED})),
    "a field of the header": FP8.marked(rotation="hadamard"),
    "ComfyUI's list": FP8.marked(_quantization_metadata=json.dumps({"layers": {"l": TURNED}})),
    "comfy_quant": FP8.plus({"l.comfy_quant": text({"format": "float8_e4m3fn"} | TURNED)}),
    "quant_state": Model(
        {"w.quant_state.bitsandbytes__nf4": text({"quant_type": "nf4"} | TURNED)}, {}
    ),
    "torchao's description": Model(
        {"l._weight_qdata": torch.zeros(2, 2, dtype=torch.int8)},
        {},
        metadata={"l.weight": json.dumps({"_type": "Int8Tensor", "_data": TURNED})},
    ),
}


@pytest.mark.parametrize("place", PLACES)
def test_every_place_is_read(store, place):
    PLACES[place].assert_refused(store, 'the setting "rotation"')


def test_a_model_has_words_of_its_own(store):
    own = {"config": '{"rotation": "rope"}', "lora_scale": "0.8", "noise_offset": "0.1"}
    own |= {"modelspec.title": "hadamard", "ss_weight_layout": "x", "weight_format": "fp8_e4m3fn"}
    codec = {"vq": {"quantization": {"codebook_size": 1024}}, "patch_layout": "tiled"}
    files = {"config.json": FP8.files["config.json"] | codec, "params.json": [1, 2]}
    FP8.marked(**own).beside(files).assert_decoded(store)


@pytest.mark.parametrize("method", ANNOUNCED)
def test_settings_at_any_depth_and_in_any_case(store, method):
    model = ANNOUNCED[method]
    [key] = model.files["config.json"]
    loud = {name.upper(): value for name, value in model.settings.items()}
    config = {"thinker_config": {"text_config": {key: loud}}}
    model.beside({"config.json": config}).assert_decoded(store)


def test_a_rotation_with_no_quantized_layer(store):
    transforms = {"config_groups": {"r": {"apply": [{"location": "input"}]}}}
    plain = Model({"l.weight": torch.ones(2, 2)}, {}, ANNOUNCED["compressed-tensors"].files)
    plain.configured(transform_config=transforms).assert_refused(store, "at run time")


def test_too_many_places(store):
    config = {f"part{i}": FP8.files["config.json"] for i in range(33)}
    FP8.beside({"config.json": config}).assert_refused(store, "more places than the limit of 32")


V2 = layer_of("gptqmodel/v2", "bits4")
DECIDED = {
    "a format in one place only": V2.configured(checkpoint_format=None).beside(
        {"quantize_config.json": V2.settings}
    ),
    "AutoRound, relabelled": layer_of("auto-round/gptqmodel", K_PROJ).configured(
        quant_method="gptq"
    ),
    "group sizes": AWQ.beside({"quant_config.json": {"w_bit": 4, "q_group_size": 128}}),
    "GPTQ, also called AWQ": GPTQ.beside({"quant_config.json": AWQ.settings}),
    "AWQ, also called GPTQ": AWQ.beside({"quantize_config.json": GPTQ.settings}),
    "block sizes": FP8.beside({"params.json": {"quantization": FP8.settings}}).configured(
        weight_block_size=[128, 128]
    ),
    "what MLX converted from": MLX.beside(
        {"config.json": MLX.files["config.json"] | {"text_config": FP8.files["config.json"]}}
    ),
}


@pytest.mark.parametrize("case", DECIDED)
def test_the_tensors_settle_a_disagreement(store, case):
    DECIDED[case].assert_decoded(store)


HALVED = {"bits": MLX.settings["bits"] * 2, "group_size": MLX.settings["group_size"] // 2}
UNDECIDED = {
    "two formats": V2.beside({"quantize_config.json": GPTQ.settings}),
    "two group sizes": AWQ.beside({"quant_config.json": {"w_bit": 4, "q_group_size": 48}}),
    "two block sizes": FP8.beside({"quant_config.json": {"weight_block_size": [16, 48]}}),
    "in two places": MLX.beside({"quantization_config.json": HALVED}),
    '"vptq" in quantize_config.json': GPTQ.beside(
        {"quantize_config.json": {"quant_method": "vptq"}}
    ),
    "announce FNUZ": FP8.configured(fmt="e4m3fnuz"),
    "is below 1": FP8.configured(weight_scale_semantics="inverse"),
    "holds 0": AWQ.configured(zero_point=False).plus({"l.qzeros": AWQ.stored["l.qzeros"] * 0}),
    "is all zeros": GPTQ.plus({"l.g_idx": GPTQ.stored["l.g_idx"] * 0}),
    '"l.weight_g_idx" is missing': ANNOUNCED["compressed-tensors"].configured(
        config_groups={"g": {"weights": {"num_bits": 4, "group_size": 128, "actorder": "group"}}}
    ),
}


@pytest.mark.parametrize("cause", UNDECIDED)
def test_a_disagreement_is_refused(store, cause):
    UNDECIDED[cause].assert_refused(store, cause)


def symmetric(bits, version):
    """GPTQModel's layer, with zero points as either version stores them."""
    model = layer_of("gptqmodel/v1-symmetric", f"bits{bits}")
    stream = sum((1 << bits - 1) << bits * i for i in range(32)).to_bytes(4 * bits, "little")
    row = torch.frombuffer(bytearray(stream), dtype=torch.int32)
    return model.plus({"l.qzeros": row.repeat(3, 1)}) if version == 2 else model


@pytest.mark.parametrize("bits", [2, 3, 4, 8])
@pytest.mark.parametrize("version", [1, 2])
def test_symmetric_zeros_show_their_version(store, bits, version):
    for label in ("gptq", "gptq_v2", None):
        symmetric(bits, version).configured(checkpoint_format=label).assert_decoded(store)
    symmetric(bits, version).configured(format="gptq_v2").assert_decoded(store)


def test_zeros_that_contradict_their_symmetry(store):
    model = symmetric(4, 2)
    model.plus({"l.qzeros": model.stored["l.qzeros"] * 0}).assert_refused(store, "symmetric")
    wide = {name: part.repeat(1, 64) for name, part in model.stored.items() if part.ndim == 2}
    model.plus(wide).configured(sym=False).assert_refused(store, "the other version")


def modelopt(case, **settings):
    """A layer whose scales fill whole tiles, so that its shapes tell nothing."""
    config = {"quantization_config": {"quant_method": "modelopt", **settings}}
    return layer_of(f"modelopt/{case}", "fills_tiles").beside({"config.json": config})


HEADER = {"quantization_config": '{"quant_method": "modelopt", "quant_algo": "NVFP4"}'}


@pytest.mark.parametrize(("case", "layout"), [("listed", "linear"), ("swizzled", "swizzled")])
def test_modelopt_swizzling_must_be_known(store, case, layout):
    modelopt(case).marked(**HEADER).assert_refused(store, "may be swizzled")
    modelopt(case, checkpoint_weight_scale_layout=layout).marked(**HEADER).assert_decoded(store)


def test_modelopt_with_swapped_nibbles(store):
    model = modelopt("listed", swap_weight_nibbles=True, checkpoint_weight_scale_layout="linear")
    codes = model.stored["l.weight"]
    model = model.plus({"l.weight": codes << 4 | codes >> 4})
    model.assert_decoded(store)
    other = {"hf_quant_config.json": {"swap_weight_nibbles": False}}
    model.beside(other).assert_refused(store, "disagrees")


def test_comfyuis_list_beside_modelopts_config(store):
    listed = json.dumps({"layers": {"l": {"format": "nvfp4"}}})
    modelopt("listed").marked(_quantization_metadata=listed).assert_refused(store, "ModelOpt")


INT8 = layer_of("comfy-kitchen/convrot", "usual")
NVFP4 = layer_of("comfy-kitchen/comfy-quant", f"{COMFY}b")
ROTATED = {"format": "int8_tensorwise", "convrot": True}


@pytest.mark.parametrize(
    ("model", "settings", "cause"),
    [
        (INT8, ROTATED | {"convrot_groupsize": 32}, "a power of 4"),
        (INT8, ROTATED | {"convrot_groupsize": 1024}, "do not fit a rotation"),
        (INT8, ROTATED | {"convrot_groupsize": "16"}, "positive whole number"),
        (INT8, ROTATED | {"hadamard_type": "sylvester"}, '"hadamard_type"'),
        (NVFP4, {"format": "nvfp4", "convrot": True}, '"convrot"'),
        (NVFP4, {"format": "nvfp4", "is_swizzled": False}, '"is_swizzled"'),
    ],
)
def test_comfyui_refusals(store, model, settings, cause):
    model.plus({"l.comfy_quant": text(settings)}).assert_refused(store, cause)


def test_comfyui_may_spell_out_its_layout(store):
    settings = {"format": "nvfp4", "swizzled": True, "full_precision_matrix_mult": True}
    NVFP4.plus({"l.comfy_quant": text(settings)}).assert_decoded(store)


def test_comfyuis_two_descriptions(store):
    def listing(settings):
        return INT8.marked(_quantization_metadata=json.dumps({"layers": {"l": settings}}))

    listing(ROTATED).plus({"l.comfy_quant": None}).assert_decoded(store)
    listing(ROTATED | {"convrot": False}).assert_refused(store, "disagrees")


def quark(**weight):
    model = ANNOUNCED["quark"]
    spec = model.settings["global_quant_config"]["weight"] | weight
    return model.configured(global_quant_config={"weight": spec})


ROTATION = {"name": "rotation", "r1": True, "r2": True, "rotation_size": 64}
REFUSED = {
    'dtype "int3"': quark(dtype="int3"),
    "two of the configs": quark(dtype="uint4"),
    "ch_axis 0": quark(ch_axis=0),
    '"scale_format"': quark(scale_format="e5m3"),
    '"weight_format"': quark().configured(export={"weight_format": "fake_quantized"}),
    '"r4"': quark().configured(algo_config=[ROTATION | {"r4": True}]),
    '"online_r1_rotation"': quark().configured(algo_config=[{"online_r1_rotation": True}]),
    '"svd_rank"': quark().configured(algo_config=[{"name": "svdquant", "svd_rank": 32}]),
    "such codes and zero points": quark().plus({"l.weight_zero_point": None}),
    '"mx_int"': layer_of("auto-round/mxfp4", K_PROJ).configured(data_type="mx_int"),
    '"auto_round:marlin"': ANNOUNCED["auto-round"].configured(packing_format="auto_round:marlin"),
    "two formats open": replace(V2, files=ANNOUNCED["auto-round"].files).configured(
        packing_format="auto_round:exllamav2"
    ),
}


@pytest.mark.parametrize("cause", REFUSED)
def test_quark_and_auto_round_refusals(store, cause):
    REFUSED[cause].assert_refused(store, cause)


def test_rotations_that_quark_has_folded_in(store):
    quark().configured(algo_config=[ROTATION | {"r4": False}]).assert_decoded(store)
