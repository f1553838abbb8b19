"""GGUF files written by gguf-py, and the values that it decodes from them."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import gguf
import numpy as np
import torch
from numpy.typing import NDArray

from tests.support.synthetic import Shape
from tests.support.tensors import EDGE_HALVES, Tensors, to_bf16


@dataclass(frozen=True)
class Blocks:
    kind: gguf.GGMLQuantizationType
    rows: NDArray[np.uint8]

    def decode(self) -> torch.Tensor:
        if self.kind == gguf.GGMLQuantizationType.BF16:
            return torch.from_numpy(self.rows.view(np.int16)).view(torch.bfloat16)
        with np.errstate(all="ignore"):
            return to_bf16(torch.from_numpy(gguf.dequantize(self.rows, self.kind)))


def random_blocks(type_name: str, shape: Shape) -> Blocks:
    """Any bits at all, with every pair of EDGE_HALVES at both ends of a block, where scales lie."""
    kind = gguf.GGMLQuantizationType[type_name]
    byte_shape = gguf.quant_shape_to_byte_shape(shape, kind)
    rows = torch.randint(256, (math.prod(byte_shape),), dtype=torch.uint8).numpy()
    block_values, block_bytes = gguf.GGML_QUANT_SIZES[kind]
    if block_values > 1:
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
