"""Layouts that are put in order as they are read, at sizes that take many blocks.

Each is a fixture's layer, repeated, so the expected values are still those of its own library.
"""

import pytest

from tests.schemes.small_layers import K_PROJ, Model, layer_of

V_PROJ = K_PROJ.replace("k_proj", "v_proj")


def repeated(model, times, names=None):
    """`times` gives how often to repeat each dimension, for the view and then for each tensor."""
    stored = {
        name: part.repeat(times[name][: part.ndim]) if name in times else part
        for name, part in model.stored.items()
        if not names or name in names
    }
    [(name, weight)] = model.expected.items()
    return Model(stored, {name: weight.repeat(times["view"])}, model.files)


PARTS = ("l.weight", "l.weight_scale", "l.weight_zero_point", "l.weight_scale_inv")
CASES = {
    "ConvRot": (
        layer_of("comfy-kitchen/convrot", "usual"),
        {"view": (61, 3), "l.weight": (61, 3), "l.weight_scale": (61, 1)},
    ),
    "FP8 that divides": (
        layer_of("gptqmodel-fp8/block", "a"),
        dict.fromkeys(("view", *PARTS), (13, 7)),
    ),
    "Quark's INT8 in groups": (
        layer_of("quark/int4-rows", V_PROJ),
        {"view": (21, 11)} | dict.fromkeys(PARTS, (11, 21)),
    ),
    "Quark's INT4 in rows": (
        layer_of("quark/int4-rows", K_PROJ),
        dict.fromkeys(("view", *PARTS), (21, 11)),
    ),
    "Quark's INT4 in order": (
        layer_of("quark/uint4-in-order", K_PROJ),
        {"view": (21, 11)} | dict.fromkeys(PARTS, (11, 21)),
    ),
}


@pytest.mark.parametrize("case", CASES)
def test_many_blocks(store, case):
    repeated(*CASES[case]).assert_decoded(store)


def test_experts_that_are_packed_down_their_columns(store):
    model, name = layer_of("modelopt/fused-experts", "a"), "l.gate_up_proj"
    times = dict.fromkeys(("view", name, f"{name}_weight_scale"), (2, 7, 37))
    times[f"{name}_weight_scale_2"] = (2,)
    experts = Model(model.stored, {name: model.expected[name]}, model.files)
    repeated(experts, times, times).assert_decoded(store)
