"""ggml's own quantizer, from conda-forge's llama.cpp."""

import ctypes

import gguf
import numpy as np
from numpy.typing import NDArray

from tests.support.mount import BUILD

LIBRARY = BUILD / "conda" / "llama.cpp" / "lib" / "libggml-base.so"


def blocks(type_name: str, matrix: NDArray[np.float32]) -> NDArray[np.uint8]:
    """What `ggml_quantize_chunk` makes of a matrix, with no importance matrix."""
    kind = gguf.GGMLQuantizationType[type_name]
    values = np.ascontiguousarray(matrix)
    made = np.zeros(gguf.quant_shape_to_byte_shape(values.shape, kind), np.uint8)
    quantize = ctypes.CDLL(str(LIBRARY)).ggml_quantize_chunk
    pointer, count = ctypes.c_void_p, ctypes.c_int64
    quantize.argtypes = [ctypes.c_int, pointer, pointer, count, count, count, pointer]
    quantize(kind.value, values.ctypes.data, made.ctypes.data, 0, *values.shape, None)
    return made


def round_trip(type_name: str, matrix: NDArray[np.float32]) -> NDArray[np.float32]:
    """The same, decoded again."""
    kind = gguf.GGMLQuantizationType[type_name]
    decoded: NDArray[np.float32] = gguf.dequantize(blocks(type_name, matrix), kind)
    return decoded
