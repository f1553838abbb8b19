"""Described tensors. Rotation stands apart: it is a matrix product, and far slower."""

import json
import math

import numpy as np

from tests.support.synthetic import Layout, Stored

GROUP = 32


def _indices(name, shape, count):
    data = np.random.default_rng(0).integers(count, size=shape, dtype=np.uint8).tobytes()
    return Stored(name, "U8", shape, data)


def _numbers(name, numbers):
    return Stored(name, "I64", (len(numbers),), np.asarray(numbers, np.int64).tobytes())


def _scale(name, rows, columns):
    return Stored(name + ".scale", "F32", (rows, -(-columns // 128)))


def _int(name, rows, columns):
    return Stored(name + ".weight_int", "I8", (rows, columns)), _scale(name, rows, columns)


def _binned(name, rows, columns):
    yield Stored(name + ".weight_int", "I8", (rows, columns))
    yield _indices(name + ".bin_idx", (rows, columns), 4)
    yield Stored(name + ".bin_scales", "F32", (rows, -(-columns // 128), 4))


def _microscaled(bits):
    def store(name, rows, columns):
        shape = (rows, -(-columns // GROUP))
        yield Stored(name + ".weight_packed", "U8", (rows, -(-columns * bits // 8)))
        yield Stored(name + ".scale_e8m0", "U8", shape, bytes([120]) * math.prod(shape))

    return store


def _codebook(size):
    def store(name, rows, columns):
        yield _indices(name + ".indices", (rows, columns), size)
        yield Stored(name + ".codebook", "F32", (size,))
        yield _scale(name, rows, columns)

    return store


def _residual(name, rows, columns):
    yield _indices(name + ".indices_per_level", (2, rows, columns), 16)
    yield Stored(name + ".codebooks", "F32", (2, 16))
    yield _numbers(name + ".codebook_sizes", [16, 16])
    yield _scale(name, rows, columns)


def _vectors(name, rows, columns):
    yield Stored(name + ".indices", "U8", (rows, -(-columns // 4)))
    yield Stored(name + ".codebook", "F32", (256, 4))
    yield _scale(name, rows, columns)


def _outliers(name, rows, columns):
    positions = np.arange(0, rows * columns, 199)
    yield Stored(name + ".dense_int", "I8", (rows, columns))
    yield _numbers(name + ".outlier_indices", positions)
    yield Stored(name + ".outlier_values", "F16", positions.shape)
    yield _scale(name, rows, columns)


def _pruned(name, rows, columns):
    yield Stored(name + ".weight_pruned", "F32", (rows, columns))
    yield _indices(name + ".mask", (rows, columns), 2)


def _rotated(name, rows, columns):
    yield from _int(name, rows, columns)
    yield Stored(name + ".rotation_Q", "F32", (columns, columns))


def _layout(store, value_repr, **more):
    def metadata(shapes):
        settings = {"value_repr": value_repr, "group_size": 128, **more}
        tensors = {name: {"original_shape": shape, **settings} for name, shape in shapes.items()}
        return {"qfs.described": json.dumps({"version": 1, "tensors": tensors})}

    return Layout(
        lambda name, shape: iter(store(name, shape[0], math.prod(shape[1:]))), metadata=metadata
    )


LAYOUTS = {
    "described-int": _layout(_int, "int"),
    "described-binned": _layout(_binned, "int", group_mode="magnitude-binned"),
    "described-fp6": _layout(_microscaled(6), "fp6_e3m2", group_size=GROUP),
    "described-codebook16": _layout(_codebook(16), "codebook"),
    "described-codebook256": _layout(_codebook(256), "codebook"),
    "described-residual": _layout(_residual, "codebook", residual_levels=2),
    "described-vq": _layout(_vectors, "codebook", codebook_source="vq"),
    "described-outlier": _layout(_outliers, "outlier"),
    "described-prune": _layout(_pruned, "prune"),
}
ROTATED = _layout(_rotated, "int", has_rotation=True)
