"""Described tensors against their formulas in PyTorch. fixtures/described has the packed codes."""

import functools
import json
import subprocess
import sys
from pathlib import Path

import pytest
import torch
from safetensors.torch import load, load_file, save, save_file

from tests.schemes import described as d
from tests.support.mount import qfs
from tests.support.tensors import assert_same, without_negative_zero

SMALL = (5, 24)
# Two blocks each. In the second, a row is longer than what is derived at once.
SHAPES = ((150, 960), (2, 66240))
INDEX_TYPES = (torch.int8, torch.int16, torch.int32, torch.int64, torch.uint16, torch.uint32)


def weights_of(shape):
    rows, columns = shape
    return {
        "int": d.integers(shape).scaled(64),
        "int_per_tensor": d.integers(shape).scaled(),
        "int_per_head": d.integers(shape).per_head(96),
        "int_partial_group": d.integers(shape).scaled(50, "scale_fp8"),
        "binary": d.integers(shape, "binary").scaled("row"),
        "ternary": d.integers(shape, "ternary").scaled(32, "scale_e8m0").cut(rows, columns - 5),
        "fp8": d.fp8(shape, "fp8_e5m2").scaled(128),
        "fp8_scales_for_padding": d.fp8(shape, "fp8_e4m3").scaled(16).cut(rows, columns - 41),
        "binned": d.binned(shape, 64, 4),
        "binned_padded": d.binned(shape, 50, 100).cut(rows, columns - 3),
        "binned_scales_for_padding": d.binned((rows, columns + 5), 96, 3).cut(rows, columns),
        "binned_many": d.binned(shape, 96, 40),
        "codebook_16": d.codebook(shape, 11).scaled(32, "scale_e8m0"),
        "codebook_256": d.codebook(shape, 256).scaled(20, "scale_fp8").cut(rows, columns - 7),
        "codebook_200": d.codebook(shape, 200).scaled(64),
        "residual_three": d.residual(shape, (5, 8, 3), torch.int16).scaled().cut(rows, columns - 3),
        "codebook_large": d.codebook(shape, 5000, torch.int16).scaled(),
        "residual": d.residual(shape, (16, 5, 9)).scaled("row").cut(rows, columns - 1),
        "residual_small": d.residual(shape, (16, 7)).scaled(64),
        **{f"vq_{v}": d.vectors(shape, 200, v).scaled(64) for v in (1, 2, 4, 8)},
        "vq_padded": d.vectors(shape, 300, 5, torch.int32).scaled(1).cut(rows, columns - 2),
        "outlier": d.integers(shape).scaled(32).cut(rows, columns - 9).with_outliers(5000),
        "outlier_i32": d.integers(shape).scaled("row").with_outliers(3, torch.int32),
        "prune": d.pruned(shape).cut(rows, columns - 1),
        "none": d.plain(shape),
    }


@functools.cache
def every_kind():
    weights = {f"{name}.{shape[0]}": w for shape in SHAPES for name, w in weights_of(shape).items()}
    weights |= {str(dtype): d.codebook(SMALL, 100, dtype).scaled(8) for dtype in INDEX_TYPES}
    weights |= {
        "rank_1": d.integers((1, 100)).scaled(32).cut(99),
        "rank_4": d.codebook((6, 36), 4).scaled("row").cut(6, 4, 3, 3),
        "one_column": d.residual((70000, 1), (3, 3)).scaled(),
        "no_outliers": d.integers(SMALL).scaled().with_outliers(0),
        "only_outliers": d.integers(SMALL).scaled().with_outliers(120),
        "long_padding": d.integers((3, 6000)).scaled("row").cut(3, 10),
        "rotated_in_two_stages": d.integers((15001, 72)).scaled(32).cut(15001, 70).rotated(),
        "rotated_outliers": d.integers(SMALL).scaled().with_outliers(9).rotated(),
    }
    return d.file_of(weights), without_negative_zero(d.expected_of(weights))


def exported(path):
    return load(qfs("export", path, "-o", "-").stdout)


def test_every_kind(store, served):
    content, expected = every_kind()
    (store / "m.safetensors").write_bytes(content)
    assert_same(without_negative_zero(served()), expected)


def test_rotation_is_within_a_step_of_a_matrix_product(store):
    weight = d.plain((40, 515)).rotated()
    (store / "m.safetensors").write_bytes(d.file_of({"w": weight}))
    product = weight.buffers["weight_fp"] @ weight.buffers["rotation_Q"].T
    step = 2 ** (product.abs().amax(1, keepdim=True).log2().floor() - 7)
    assert ((exported(store / "m.safetensors")["w"] - product).abs() <= step).all()


def test_buffers_may_lie_in_several_shards(store):
    weights = {"a": d.residual(SMALL, (4, 4)).scaled(8).rotated(), "b": d.binned(SMALL, 8, 2)}
    others = {"a.bias": torch.randn(5), "norm": torch.randn(3).bfloat16()}
    tensors = list((d.buffers_of(weights) | others).items())
    for part in range(3):
        path = store / f"m-0000{part + 1}-of-00003.safetensors"
        save_file(dict(tensors[part::3]), path, d.metadata_of(weights))
    assert_same(exported(store / "m-00001-of-00003.safetensors"), d.expected_of(weights) | others)


def test_example(store, tmp_path):
    example = Path(__file__).parents[2] / "examples" / "write_described.py"
    source = {"w": torch.randn(7, 100), "conv": torch.randn(4, 3, 5), "bias": torch.randn(7)}
    save_file(source, tmp_path / "source.safetensors")
    target = store / "m.safetensors"
    subprocess.run([sys.executable, example, tmp_path / "source.safetensors", target], check=True)
    stored, view = load_file(target), exported(target)
    values = stored["w.codebook"][stored["w.indices"].long()]
    values *= stored["w.scale"].repeat_interleave(64, 1)
    assert torch.equal(view["w"], values[:, :100].bfloat16())
    assert sorted(view) == sorted(source)
    assert all(
        (view[name] - tensor).norm() < 0.3 * tensor.norm() for name, tensor in source.items()
    )


def changed(weight, settings=None, **buffers):
    """A buffer of None is removed, and a number takes the place of the buffer's last."""
    weight.settings |= settings or {}
    for key, buffer in buffers.items():
        if buffer is None:
            del weight.buffers[key]
        elif isinstance(buffer, int):
            weight.buffers[key].view(-1)[-1] = buffer
        else:
            weight.buffers[key] = buffer
    return weight


def refusals():
    def ints():
        return d.integers(SMALL).scaled(8)

    def levels():
        return d.residual(SMALL, (8, 3)).scaled()

    def outliers():
        return ints().with_outliers(10)

    return [
        (changed(ints(), {"value_repr": "q4_k"}), 'the value_repr "q4_k" is not supported'),
        (changed(ints(), {"value_repr": None}), "it has no value_repr"),
        (changed(ints(), {"original_shape": None}), "original_shape: "),
        (changed(ints(), {"original_shape": [0, 4]}), "its original_shape is empty"),
        (changed(ints(), {"original_shape": [1 << 40] * 2}), "its original_shape is empty, or"),
        (changed(ints(), {"original_shape": [24, 5]}), "its sizes disagree"),
        (changed(ints(), {"original_shape": [5, 25]}), "its sizes disagree"),
        (changed(ints(), {"group_size": 0}), "it has several scales for a row"),
        (changed(ints(), {"group_size": 12}), "its sizes disagree: rows of 24"),
        (changed(ints(), {"group_size": 6}), "its sizes disagree: rows of 24"),
        (changed(ints(), weight_int=None), 'its companion "w.weight_int" is missing'),
        (changed(ints(), weight_int=torch.zeros(SMALL)), '"w.weight_int" is F32'),
        (changed(ints(), scale=None), "it needs one of the buffers scale"),
        (ints().scaled(8, "scale_e8m0"), "it needs one of the buffers scale"),
        (changed(ints(), scale=torch.ones(3, 5)), 'its sizes disagree: "w.scale"'),
        (changed(ints(), zero_point=torch.ones(5)), 'its settings have no use for "w.zero_point"'),
        (changed(ints().rotated(), {"has_rotation": False}), "its settings have no use for"),
        (changed(ints().rotated(), {"has_rotation": "yes"}), "its has_rotation is neither"),
        (changed(ints().rotated(), rotation_Q=torch.eye(5)), 'its sizes disagree: "w.rotation_Q"'),
        (changed(d.plain((1, 32769)), {"has_rotation": True}), "its rows are longer than"),
        (changed(d.binned(SMALL, 8, 4), bin_idx=4), "an index is out of the range 0 to 3"),
        (d.binned(SMALL, 8, 257), "it has more bins than the limit"),
        (changed(d.codebook((300, 300), 16).scaled(), indices=16), "an index is out of the range"),
        (changed(d.codebook(SMALL, 256, torch.int8).scaled(), indices=-1), "an index is out of"),
        (changed(d.codebook(SMALL, 4, torch.int64).scaled(), indices=1 << 32), "an index is out"),
        (changed(d.vectors(SMALL, 9, 4).scaled(), indices=9), "an index is out of the range"),
        (changed(d.vectors(SMALL, 9, 4), codebook=torch.ones(9, 0)), '"w.codebook" is empty'),
        (changed(d.vectors(SMALL, 9, 4), {"residual_levels": 2}), "a vector codebook cannot"),
        (changed(d.vectors(SMALL, 9, 4), {"codebook_source": "kmeans"}), "its sizes disagree"),
        (changed(levels(), indices_per_level=3), "an index is out of the range 0 to 2"),
        (changed(levels(), codebook_sizes=9), '"w.codebook_sizes" should be from 1 to 8'),
        (changed(levels(), {"residual_levels": 3}), 'its sizes disagree: "w.codebooks"'),
        (changed(levels(), {"residual_levels": 17}), "its residual_levels is not"),
        (changed(outliers(), outlier_indices=120), "the outlier index 120 is out of range"),
        (changed(outliers(), outlier_indices=-1), "the outlier index -1 is out of range"),
        (changed(outliers(), outlier_indices=0), "its outlier indices are not ascending"),
        (changed(outliers(), outlier_values=torch.ones(9)), "its sizes disagree"),
    ]


def test_wrong_weights_are_refused(store):
    cases = refusals()
    for number, (weight, _) in enumerate(cases):
        (store / f"{number:02}.safetensors").write_bytes(d.file_of({"w": weight}))
    listed = json.loads(qfs("ls", "--json", store).stdout)
    for number, (model, (_, cause)) in enumerate(zip(listed, cases, strict=True)):
        assert model["error"].startswith(f'{number:02}.safetensors: described tensor "w": {cause}')


TWICE = ", ".join(['"w": {"value_repr": "ternary", "original_shape": [5, 24]}'] * 2)


@pytest.mark.parametrize(
    ("description", "cause"),
    [
        ('{"version": 2, "tensors": {}}', "version 2 is not supported: this qfs reads version 1"),
        ('{"tensors": {}}', 'metadata "qfs.described": it has no version'),
        ('{"version": 1, "tensors": []}', '"tensors" is not an object'),
        ('{"version": 1', "the JSON is malformed"),
        ('{"version": 1, "tensors": {' + TWICE + "}}", "it is described twice"),
        ('{"version": 1, "tensors": {}}', 'the metadata "qfs.described" does not list'),
        (None, 'the metadata "qfs.described" does not list'),
    ],
)
def test_wrong_descriptions_are_refused(refused, description, cause):
    buffers = d.buffers_of({"w": d.integers(SMALL, "ternary").scaled()})
    metadata = {"qfs.described": description} if description else None
    refused({"bad.safetensors": save(buffers, metadata)}, cause)
