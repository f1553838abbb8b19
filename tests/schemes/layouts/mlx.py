"""MLX's modes, and gpt-oss's transposed MXFP4."""

import math
from collections.abc import Iterator

from tests.support.synthetic import Layout, Shape, Stored


def byte_scales(name: str, shape: Shape) -> Stored:
    """Random bytes would hold NaN, and make subnormal values."""
    count = math.prod(shape)
    return Stored(name, "U8", shape, (bytes(range(112, 125)) * (count // 13 + 1))[:count])


def mlx(bits: int, group: int, mode: str = "affine") -> Layout:
    def store(name: str, shape: Shape) -> Iterator[Stored]:
        module, (rows, columns) = name.removesuffix("weight"), shape
        yield Stored(name, "U32", (rows, columns * bits // 32))
        if mode == "affine":
            yield Stored(module + "scales", "BF16", (rows, columns // group))
            yield Stored(module + "biases", "BF16", (rows, columns // group))
        else:
            yield byte_scales(module + "scales", (rows, columns // group))

    return Layout(store, {"quantization": {"bits": bits, "group_size": group, "mode": mode}})


def gpt_oss(name: str, shape: Shape) -> Iterator[Stored]:
    stack = name.removesuffix(".weight").removesuffix("_proj") + "_proj"
    yield Stored(stack + "_blocks", "U8", (1, shape[0], shape[1] // 32, 16))
    yield byte_scales(stack + "_scales", (1, shape[0], shape[1] // 32))


LAYOUTS = {f"mlx-q{bits}": mlx(bits, 64) for bits in (2, 3, 4, 5, 6, 8)} | {
    "mlx-mxfp4": mlx(4, 32, "mxfp4"),
    "mlx-mxfp8": mlx(8, 32, "mxfp8"),
    "mlx-nvfp4": mlx(4, 16, "nvfp4"),
    "gpt-oss-mxfp4": Layout(gpt_oss, {"quantization_config": {"quant_method": "mxfp4"}}),
}
