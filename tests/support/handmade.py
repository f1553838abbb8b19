"""Containers built byte by byte, for files that no library would write."""

import json
import struct
from collections.abc import Sequence
from typing import Any

U32, STRING, ARRAY = 4, 8, 9


def safetensors(header: dict[str, Any] | bytes, data_size: int = 0) -> bytes:
    text = header if isinstance(header, bytes) else json.dumps(header).encode()
    return struct.pack("<Q", len(text)) + text + bytes(data_size)


def entry(dtype: str = "F16", shape: object = (4,), span: object = (0, 8)) -> dict[str, object]:
    return {"dtype": dtype, "shape": shape, "data_offsets": span}


def split_safetensors(content: bytes) -> tuple[dict[str, Any], int]:
    """The header, and where the data starts."""
    start = 8 + int.from_bytes(content[:8], "little")
    return json.loads(content[8:start]), start


def gguf_string(text: bytes) -> bytes:
    return struct.pack("<Q", len(text)) + text


def gguf_field(key: bytes, value: int | bytes, kind: int = U32) -> bytes:
    content = struct.pack("<I", value) if isinstance(value, int) else value
    return gguf_string(key) + struct.pack("<I", kind) + content


def gguf_tensor(
    name: bytes = b"w", dims: Sequence[int] = (8,), kind: int = 0, offset: int = 0
) -> bytes:
    """By default 32 bytes of F32."""
    return gguf_string(name) + struct.pack(f"<I{len(dims)}QIQ", len(dims), *dims, kind, offset)


def gguf(
    *tensors: bytes, fields: Sequence[bytes] = (), version: int = 3, data_size: int = 1024
) -> bytes:
    header = b"GGUF" + struct.pack("<IQQ", version, len(tensors), len(fields))
    header += b"".join((*fields, *tensors))
    return header + bytes(-len(header) % 32 + data_size)
