"""GGUF files written by gguf-py, and the values that it decodes from them."""

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import gguf
import numpy as np
import torch
from numpy.typing import NDArray

from tests.support.synthetic import Shape, gguf_kind
from tests.support.tensors import EDGE_HALVES, Tensors, to_bf16


def _scale(blocks: NDArray[np.uint8], dtype: str) -> NDArray[np.float32]:
    return blocks[:, : np.dtype(dtype).itemsize].view(dtype).astype(np.float32)


def _fields(blocks: NDArray[np.uint8], bits: int) -> NDArray[np.int8]:
    """The codes that follow an F16 scale, lowest bits first."""
    fields = blocks[:, 2:, None] >> np.arange(0, 8, bits) & (1 << bits) - 1
    return fields.reshape(len(blocks), -1).astype(np.int8)


# What gguf-py cannot decode. The tests hold Q1_0 and Q8_K against ggml's own functions too.
FORMULAS: dict[str, Callable[[NDArray[np.uint8]], NDArray[Any]]] = {
    "Q1_0": lambda blocks: _scale(blocks, "f2") * (2 * _fields(blocks, 1) - 1),
    "Q2_0": lambda blocks: _scale(blocks, "f2") * (_fields(blocks, 2) - 1),
    "Q8_1": lambda blocks: _scale(blocks, "f2") * blocks[:, 4:].view(np.int8),
    "Q8_K": lambda blocks: _scale(blocks, "f4") * blocks[:, 4:260].view(np.int8),
    "F64": lambda blocks: blocks.view(np.float64).astype(np.float32),
}


@dataclass(frozen=True)
class Blocks:
    kind: gguf.GGMLQuantizationType
    rows: NDArray[np.uint8]

    def unrounded(self) -> torch.Tensor:
        with np.errstate(all="ignore"):
            if self.kind.name not in FORMULAS:
                return torch.from_numpy(gguf.dequantize(self.rows, self.kind))
            blocks = self.rows.reshape(-1, gguf.GGML_QUANT_SIZES[self.kind][1])
            values = torch.from_numpy(FORMULAS[self.kind.name](blocks))
            return values.reshape(*self.rows.shape[:-1], -1)

    def decode(self) -> torch.Tensor:
        if self.kind == gguf.GGMLQuantizationType.BF16:
            return torch.from_numpy(self.rows.view(np.int16)).view(torch.bfloat16)
        return to_bf16(self.unrounded())


def random_blocks(type_name: str, shape: Shape) -> Blocks:
    """Any bits at all, with every pair of EDGE_HALVES at both ends of a block, where scales lie."""
    kind = gguf_kind(type_name)
    byte_shape = gguf.quant_shape_to_byte_shape(shape, kind)
    rows = torch.randint(256, (math.prod(byte_shape),), dtype=torch.uint8).numpy()
    block_values, block_bytes = gguf.GGML_QUANT_SIZES[kind]
    if block_values > 1 and block_bytes % 2 == 0:
        pairs = [(first, second) for first in EDGE_HALVES for second in EDGE_HALVES]
        words = rows.view(np.uint16).reshape(-1, block_bytes // 2)[1::2]
        words[:, :2] = words[:, -2:] = np.resize(pairs, (len(words), 2))
    return Blocks(kind, rows.reshape(byte_shape))


def write(
    path: Path,
    tensors: Mapping[str, Blocks],
    *,
    version: int = 3,
    alignment: int | None = None,
    **split: Any,
) -> Tensors:
    """Returns what the view must hold. `split` takes GGUFWriter's options for split files."""
    writer = gguf.GGUFWriter(path, "test", **split)
    writer.add_array("tokenizer.ggml.tokens", [f"token {number}" for number in range(9000)])
    writer.add_array("test.nested", [[1, 2], [3]])
    if alignment:
        writer.add_custom_alignment(alignment)
    for name, blocks in tensors.items():
        writer.add_tensor(name, blocks.rows, raw_dtype=blocks.kind)
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()
    if version != gguf.GGUF_VERSION:
        # Little-endian files of versions 2 and 3 differ in nothing else.
        with path.open("r+b") as file:
            file.seek(4)
            file.write(bytes([version]))
    return {name: blocks.decode() for name, blocks in tensors.items()}
