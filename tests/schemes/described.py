"""Random described weights, each with the values that the layout's formula gives in PyTorch."""

import json
import math
from dataclasses import dataclass

import torch
from safetensors.torch import save

from tests.support.tensors import Tensors, to_bf16

INTEGERS = {"int": (-128, 128), "binary": (-1, 2), "ternary": (-1, 2)}
FP8 = {"fp8_e4m3": torch.float8_e4m3fn, "fp8_e5m2": torch.float8_e5m2}


@dataclass
class Weight:
    """`values` is the f32 matrix so far. Its rows are as long as the stored ones."""

    settings: dict
    buffers: Tensors
    values: torch.Tensor

    def scaled(self, group=None, kind="scale"):
        """`group` is a number of columns, "row", or None for one scale in all."""
        rows, columns = self.values.shape
        shape = {None: (1,), "row": (rows,)}.get(group) or (rows, -(-columns // group))
        if kind == "scale":
            stored = scale = torch.rand(shape) + 0.01
        elif kind == "scale_e8m0":
            stored = torch.randint(110, 135, shape, dtype=torch.uint8)
            scale = stored.view(torch.float8_e8m0fnu).float()
        else:
            stored = torch.randint(0x7F, shape, dtype=torch.uint8)
            self.buffers["weight_scale_2"] = torch.rand(1)
            scale = stored.view(torch.float8_e4m3fn).float() * self.buffers["weight_scale_2"]
        self.buffers[kind] = stored
        if len(shape) == 2:
            self.settings["group_size"] = group
            scale = scale.repeat_interleave(group, 1)[:, :columns]
        self.values = self.values * scale.reshape(shape[0], -1)
        return self

    def per_head(self, head_dim):
        self.scaled(head_dim)
        self.settings |= {"scale_mode": "per-head", "head_dim": head_dim, "group_size": 7}
        return self

    def cut(self, *shape):
        """The stored rows become padded ones, of a weight of this shape."""
        self.values = self.values[:, : math.prod(shape) // len(self.values)].reshape(shape)
        return self

    def with_outliers(self, count, dtype=torch.int64):
        positions = torch.randperm(self.values.numel())[:count].sort().values
        outliers = (torch.randn(count) * 1000).half()
        self.settings["value_repr"] = "outlier"
        self.buffers["dense_int"] = self.buffers.pop("weight_int")
        self.buffers |= {"outlier_indices": positions.to(dtype), "outlier_values": outliers}
        self.values = self.values.contiguous().put(positions, outliers.float())
        return self

    def rotated(self):
        """Sums in the documented order, so that every bit can be compared."""
        length = self.values.shape[1]
        rotation = torch.linalg.qr(torch.randn(length, length)).Q
        self.settings["has_rotation"] = True
        self.buffers["rotation_Q"] = rotation
        total = torch.zeros(self.values.shape)
        for k in range(length):
            total += self.values[:, k, None] * rotation[:, k]
        self.values = total
        return self


def integers(shape, name="int"):
    codes = torch.randint(*INTEGERS[name], shape, dtype=torch.int8)
    codes = codes | 1 if name == "binary" else codes
    return Weight({"value_repr": name}, {f"weight_{name}": codes}, codes.float())


def binned(shape, group, bins):
    weight = integers(shape)
    indices = torch.randint(bins, shape)
    scales = torch.rand(shape[0], -(-shape[1] // group), bins)
    weight.settings |= {"group_mode": "magnitude-binned", "group_size": group}
    weight.buffers |= {"bin_idx": indices.to(torch.int8), "bin_scales": scales}
    weight.values *= scales.flatten(1).gather(1, torch.arange(shape[1]) // group * bins + indices)
    return weight


def packed(shape, name, levels):
    """`levels` has the value of every code."""
    bits = len(levels).bit_length() - 1
    codes = torch.randint(len(levels), shape)
    stream = (codes[..., None] >> torch.arange(bits) & 1).flatten(1)
    stream = torch.nn.functional.pad(stream, (0, -stream.shape[1] % 8)).unflatten(1, (-1, 8))
    stored = (stream << torch.arange(8)).sum(2).byte()
    return Weight({"value_repr": name}, {"weight_packed": stored}, levels[codes])


def fp8(shape, name):
    return packed(shape, name, torch.arange(256).byte().view(FP8[name]).float())


def codebook(shape, size, dtype=torch.uint8):
    book, indices = torch.randn(size), torch.randint(size, shape)
    buffers = {"indices": indices.to(dtype), "codebook": book}
    return Weight({"value_repr": "codebook"}, buffers, book[indices])


def residual(shape, sizes, dtype=torch.uint8):
    books = torch.randn(len(sizes), max(sizes))
    indices = torch.stack([torch.randint(size, shape) for size in sizes])
    buffers = {
        "indices_per_level": indices.to(dtype),
        "codebooks": books,
        "codebook_sizes": torch.tensor(sizes),
    }
    values = sum(book[level] for book, level in zip(books, indices, strict=True))
    return Weight({"value_repr": "codebook", "residual_levels": len(sizes)}, buffers, values)


def vectors(shape, size, length, dtype=torch.uint8):
    book, indices = torch.randn(size, length), torch.randint(size, (shape[0], shape[1] // length))
    settings = {"value_repr": "codebook", "codebook_source": "vq"}
    buffers = {"indices": indices.to(dtype), "codebook": book}
    return Weight(settings, buffers, book[indices].flatten(1))


def pruned(shape):
    values, mask = torch.randn(shape), torch.randint(2, shape, dtype=torch.uint8)
    return Weight({"value_repr": "prune"}, {"weight_pruned": values, "mask": mask}, values * mask)


def plain(shape):
    values = torch.randn(shape)
    return Weight({"value_repr": "none"}, {"weight_fp": values}, values)


def buffers_of(weights):
    return {
        f"{name}.{key}": buffer.contiguous()
        for name, weight in weights.items()
        for key, buffer in weight.buffers.items()
    }


def metadata_of(weights):
    settings = {
        name: {"original_shape": list(weight.values.shape), **weight.settings}
        for name, weight in weights.items()
    }
    return {"qfs.described": json.dumps({"version": 1, "tensors": settings})}


def file_of(weights):
    return save(buffers_of(weights), metadata_of(weights))


def expected_of(weights):
    return {name: to_bf16(weight.values).contiguous() for name, weight in weights.items()}
