"""Changes a converted file into one that today's converter would not write."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import gguf
import numpy as np
from numpy.typing import NDArray

from tests.support.oracle_gguf import Blocks
from tests.support.tensors import Tensors


@dataclass
class File:
    architecture: str
    fields: dict[str, Any]
    tensors: dict[str, Blocks]

    def write(self, path: Path) -> Path:
        writer = gguf.GGUFWriter(path, self.architecture)
        for key, value in self.fields.items():
            kind = gguf.GGUFValueType.get_type(value)
            if kind == gguf.GGUFValueType.INT32 and value >= 2**31:
                kind = gguf.GGUFValueType.UINT64
            elif kind == gguf.GGUFValueType.INT32 and value >= 0:
                kind = gguf.GGUFValueType.UINT32  # llama.cpp reads no other
            writer.add_key_value(key, value, kind)
        for name, blocks in self.tensors.items():
            writer.add_tensor(name, blocks.rows, raw_dtype=blocks.kind)
        writer.write_header_to_file()
        writer.write_kv_data_to_file()
        writer.write_tensors_to_file()
        writer.close()
        return path

    def decode(self) -> Tensors:
        return {name: blocks.decode() for name, blocks in self.tensors.items()}


def read(path: Path) -> File:
    reader = gguf.GGUFReader(path)
    fields = {key: field.contents() for key, field in reader.fields.items() if "GGUF." not in key}
    tensors = {
        t.name: Blocks(t.tensor_type, np.array(t.data).view(np.uint8)) for t in reader.tensors
    }
    return File(fields.pop("general.architecture"), fields, tensors)


def floats(values: NDArray[Any] | list[float]) -> Blocks:
    return Blocks(gguf.GGMLQuantizationType.F32, np.array(values, np.float32).view(np.uint8))
