"""Writes models of any size with real shapes and random codes, a tensor at a time."""

import json
import math
import os
import struct
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from enum import IntEnum
from pathlib import Path
from typing import Any

import gguf
import numpy as np
from numpy.typing import NDArray

Shape = tuple[int, ...]
Shapes = dict[str, Shape]

ITEM_BYTES = {
    "U8": 1,
    "I8": 1,
    "F8_E4M3": 1,
    "F16": 2,
    "BF16": 2,
    "F32": 4,
    "I32": 4,
    "U32": 4,
    "I64": 8,
}
GGUF_BLOCK_TYPES = (
    *("Q1_0", "Q2_0", "Q4_0", "Q4_1", "Q5_0", "Q5_1", "Q8_0", "Q8_1"),
    *("Q2_K", "Q3_K", "Q4_K", "Q5_K", "Q6_K", "Q8_K"),
    *("IQ1_S", "IQ1_M", "IQ2_XXS", "IQ2_XS", "IQ2_S", "IQ3_XXS", "IQ3_S", "IQ4_NL", "IQ4_XS"),
    *("TQ1_0", "TQ2_0", "MXFP4", "NVFP4"),
)
# The 16-bit words of a block that are F16 scales, where that is not just the first.
GGUF_SCALE_WORDS = {
    **dict.fromkeys(("Q4_1", "Q5_1", "Q8_1", "Q4_K", "Q5_K"), slice(0, 2)),
    **dict.fromkeys(("Q3_K", "Q6_K", "TQ1_0", "TQ2_0"), slice(-1, None)),
    "Q2_K": slice(-2, None),
}


class NewerType(IntEnum):
    """What ggml has and gguf-py 0.19 lacks."""

    Q2_0 = 42


def gguf_kind(type_name: str) -> Any:
    return {**NewerType.__members__, **gguf.GGMLQuantizationType.__members__}[type_name]


# gguf-py's writer goes by this table, whose Q8_1 is from when its two scales were F32.
gguf.GGML_QUANT_SIZES.update({gguf_kind("Q8_1"): (32, 36), gguf_kind("Q2_0"): (64, 18)})


def personaplex_shapes(layers: int = 32, steps: int = 16, text: int = 32000) -> Shapes:
    """PersonaPlex 7B with the defaults: 475 tensors and 16.7 GB as bf16."""
    shapes: Shapes = {
        "text_emb.weight": (text + 1, 4096),
        "text_linear.weight": (text, 4096),
        "out_norm.alpha": (1, 1, 4096),
        "depformer_text_emb.weight": (text + 1, 1024),
    }
    for layer in range(layers):
        prefix = f"transformer.layers.{layer}."
        shapes[prefix + "self_attn.in_proj_weight"] = (12288, 4096)
        shapes[prefix + "self_attn.out_proj.weight"] = (4096, 4096)
        shapes[prefix + "gating.linear_in.weight"] = (22528, 4096)
        shapes[prefix + "gating.linear_out.weight"] = (4096, 11264)
        shapes[prefix + "norm1.alpha"] = shapes[prefix + "norm2.alpha"] = (1, 1, 4096)
    for step in range(steps):
        shapes[f"emb.{step}.weight"] = (2049, 4096)
        shapes[f"depformer_in.{step}.weight"] = (1024, 4096)
        shapes[f"linears.{step}.weight"] = (2048, 1024)
        if step > 0:
            shapes[f"depformer_emb.{step - 1}.weight"] = (2049, 1024)
    for layer in range(6):
        prefix = f"depformer.layers.{layer}."
        shapes[prefix + "self_attn.in_proj_weight"] = (3072 * steps, 1024)
        shapes[prefix + "self_attn.out_proj.weight"] = (1024 * steps, 1024)
        shapes[prefix + "norm1.alpha"] = shapes[prefix + "norm2.alpha"] = (1, 1, 1024)
        for step in range(steps):
            shapes[f"{prefix}gating.{step}.linear_in.weight"] = (5632, 1024)
            shapes[f"{prefix}gating.{step}.linear_out.weight"] = (1024, 2816)
    return shapes


def llama_shapes(layers: int, hidden: int, feed_forward: int, vocabulary: int) -> Shapes:
    shapes: Shapes = {
        "model.embed_tokens.weight": (vocabulary, hidden),
        "model.norm.weight": (hidden,),
        "lm_head.weight": (vocabulary, hidden),
    }
    for layer in range(layers):
        prefix = f"model.layers.{layer}."
        shapes[prefix + "input_layernorm.weight"] = (hidden,)
        for name, rows in (("q", hidden), ("k", hidden // 4), ("v", hidden // 4), ("o", hidden)):
            shapes[f"{prefix}self_attn.{name}_proj.weight"] = (rows, hidden)
        shapes[prefix + "post_attention_layernorm.weight"] = (hidden,)
        shapes[prefix + "mlp.gate_proj.weight"] = (feed_forward, hidden)
        shapes[prefix + "mlp.up_proj.weight"] = (feed_forward, hidden)
        shapes[prefix + "mlp.down_proj.weight"] = (hidden, feed_forward)
    return shapes


def is_matrix(shape: Shape) -> bool:
    return math.prod(shape[:-1]) > 1


@dataclass(frozen=True)
class Stored:
    """A tensor of a safetensors file. Without `data`, its content is random."""

    name: str
    dtype: str
    shape: Shape
    data: bytes | None = None

    @property
    def size(self) -> int:
        return math.prod(self.shape) * ITEM_BYTES[self.dtype]


def _random_bytes(rng: np.random.Generator, size: int) -> NDArray[np.uint8]:
    return rng.integers(0, 1 << 64, -(-size // 8), dtype=np.uint64).view(np.uint8)[:size]


def _random_content(rng: np.random.Generator, dtype: str, size: int) -> NDArray[np.uint8]:
    """Floats are small and normal, as real scales are."""
    content = _random_bytes(rng, size)
    if dtype == "F8_E4M3":
        content &= 0xF7
    if dtype in ("F16", "BF16", "F32"):
        top = content.view(np.uint16)[ITEM_BYTES[dtype] // 2 - 1 :: ITEM_BYTES[dtype] // 2]
        top &= 0x0FFF if dtype == "F16" else 0x01FF
        top |= 0x2000 if dtype == "F16" else 0x3C00
    return content


def _record(name: str, *numbers: int) -> Stored:
    return Stored(name, "I64", (len(numbers),), struct.pack(f"<{len(numbers)}q", *numbers))


def _int4(name: str, shape: Shape) -> Iterator[Stored]:
    groups = -(-math.prod(shape) // 64)
    yield Stored(name, "U8", (groups * 32,))
    yield Stored(name + ".__scales__", "F16", (groups,))
    yield _record(name + ".__shape__", *shape)
    yield _record(name + ".__numel__", math.prod(shape))


def _turbo2bit(name: str, shape: Shape) -> Iterator[Stored]:
    groups = -(-math.prod(shape) // 128)
    yield Stored(name + ".packed", "U8", (groups * 32,))
    yield Stored(name + ".scales", "F16", (groups,))
    yield _record(name + ".gs", 128)
    yield _record(name + ".np2", 128)
    yield _record(name + ".shape", *shape)
    yield _record(name + ".numel", math.prod(shape))


def _nf4(name: str, shape: Shape) -> Iterator[Stored]:
    settings = {"quant_type": "nf4", "blocksize": 64, "dtype": "bfloat16", "shape": shape}
    state = json.dumps(settings).encode()
    yield Stored(name, "U8", (-(-math.prod(shape) // 2), 1))
    yield Stored(name + ".absmax", "F32", (-(-math.prod(shape) // 64),))
    yield Stored(name + ".quant_map", "F32", (16,))
    yield Stored(name + ".quant_state.bitsandbytes__nf4", "U8", (len(state),), state)


LAYOUTS: dict[str, Callable[[str, Shape], Iterator[Stored]]] = {
    "int4": _int4,
    "turbo2bit": _turbo2bit,
    "nf4": _nf4,
}


@dataclass(frozen=True)
class Layout:
    """How a convention stores a matrix, and what it needs in config.json and in the metadata."""

    store: Callable[[str, Shape], Iterator[Stored]]
    config: Mapping[str, object] | None = None
    metadata: Callable[[Shapes], dict[str, str]] | None = None  # given the matrices


def write_safetensors(
    path: Path, layout: str | Layout, shapes: Shapes, seed: int = 0, hollow: bool = False
) -> None:
    """Matrices are stored in the layout, and the rest as F16. If hollow, they are holes."""
    chosen = Layout(LAYOUTS[layout]) if isinstance(layout, str) else layout
    stored: list[Stored] = []
    for name, shape in shapes.items():
        stored += chosen.store(name, shape) if is_matrix(shape) else [Stored(name, "F16", shape)]
    stored.sort(key=lambda tensor: (-ITEM_BYTES[tensor.dtype], tensor.name))

    table: dict[str, object] = {}
    if chosen.metadata:
        table["__metadata__"] = chosen.metadata({n: s for n, s in shapes.items() if is_matrix(s)})
    if chosen.config:
        path.with_name("config.json").write_text(json.dumps(chosen.config))
    at = 0
    for tensor in stored:
        span = [at, at + tensor.size]
        table[tensor.name] = {"dtype": tensor.dtype, "shape": tensor.shape, "data_offsets": span}
        at += tensor.size
    header = json.dumps(table, separators=(",", ":")).encode()
    header += b" " * (-len(header) % 8)

    rng = np.random.default_rng(seed)
    with path.open("wb") as file:
        file.write(struct.pack("<Q", len(header)) + header)
        for tensor in stored:
            if hollow and not tensor.data:
                file.seek(tensor.size, os.SEEK_CUR)
            else:
                file.write(tensor.data or _random_content(rng, tensor.dtype, tensor.size).data)
        file.truncate()


def random_gguf_data(rng: np.random.Generator, type_name: str, values: int) -> NDArray[np.uint8]:
    """Random blocks whose scales are small and normal."""
    block_values, block_bytes = gguf.GGML_QUANT_SIZES[gguf_kind(type_name)]
    size = values // block_values * block_bytes
    if block_values == 1:
        return _random_content(rng, type_name, size)
    content = _random_bytes(rng, size)
    blocks = content.reshape(-1, block_bytes)
    if type_name == "MXFP4":
        blocks[:, 0] = blocks[:, 0] & 0x07 | 0x78
    elif type_name == "NVFP4":
        blocks[:, :4] = blocks[:, :4] & 0x0F | 0x10
    elif type_name == "Q8_K":
        blocks[:, 3] = 0x39
    elif type_name == "IQ1_M":
        blocks[:, -1] = blocks[:, -1] & 0x0F | 0x10
    else:
        scales = blocks.view(np.uint16)[:, GGUF_SCALE_WORDS.get(type_name, slice(0, 1))]
        scales[:] = scales & 0x0FFF | 0x1000
    return content


def _gguf_type(mix: str, name: str, shape: Shape) -> str:
    if not is_matrix(shape):
        return "F32"
    if mix != "Q4_K_M":
        return mix
    layer = next((int(part) for part in name.split(".") if part.isdigit()), 0)
    sensitive = any(role in name for role in ("v_proj", "down_proj", "linear_out", "lm_head"))
    return "Q6_K" if sensitive and layer % 2 == 0 else "Q4_K"


def write_gguf(
    path: Path,
    mix: str,
    shapes: Shapes,
    seed: int = 0,
    *,
    architecture: str = "synthetic",
    fields: Mapping[str, float] | None = None,
) -> None:
    """`mix` is Q4_K_M, or the one type of every matrix."""
    writer = gguf.GGUFWriter(path, architecture)
    for key, value in (fields or {}).items():
        stored = gguf.GGUFValueType.UINT32 if isinstance(value, int) else gguf.GGUFValueType.FLOAT32
        writer.add_key_value(f"{architecture}.{key}", value, stored)
    types = {name: _gguf_type(mix, name, shape) for name, shape in shapes.items()}
    for name, shape in shapes.items():
        kind = gguf_kind(types[name])
        block_values, block_bytes = gguf.GGML_QUANT_SIZES[kind]
        size = math.prod(shape) // block_values * block_bytes
        writer.add_tensor_info(name, shape, np.dtype(np.float32), size, kind)
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_ti_data_to_file()
    rng = np.random.default_rng(seed)
    for name, shape in shapes.items():
        writer.write_tensor_data(random_gguf_data(rng, types[name], math.prod(shape)))
    writer.close()


def write_model(folder: Path, stem: str, format_name: str, shapes: Shapes, seed: int = 0) -> Path:
    """Writes one of LAYOUTS as safetensors, and any other format as GGUF."""
    if format_name in LAYOUTS:
        path = folder / f"{stem}.safetensors"
        write_safetensors(path, format_name, shapes, seed)
    else:
        path = folder / f"{stem}.gguf"
        write_gguf(path, format_name, shapes, seed)
    return path
