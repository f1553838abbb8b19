"""GPTQ and AWQ."""

import numpy as np

from tests.support.synthetic import Layout, Stored

GROUP = 128


def _layout(method: str, bits: int, desc_act: bool = False) -> Layout:
    def store(name, shape):
        layer, (rows, columns) = name.removesuffix(".weight"), shape
        groups = -(-columns // GROUP)
        packed = (columns, rows // 8) if method == "awq" else (columns * bits // 32, rows)
        yield Stored(f"{layer}.qweight", "I32", packed)
        yield Stored(f"{layer}.qzeros", "I32", (groups, rows * bits // 32))
        yield Stored(f"{layer}.scales", "F16", (groups, rows))
        if method == "gptq":
            order = np.random.default_rng(0).permutation(columns) if desc_act else range(columns)
            indexes = np.array(order, "<i4") // GROUP
            yield Stored(f"{layer}.g_idx", "I32", (columns,), indexes.tobytes())

    settings = {"quant_method": method, "bits": bits, "group_size": GROUP, "desc_act": desc_act}
    return Layout(store, {"quantization_config": settings})


LAYOUTS = {f"gptq{bits}": _layout("gptq", bits) for bits in (2, 3, 4, 8)} | {
    "gptq4-act-order": _layout("gptq", 4, desc_act=True),
    "awq4": _layout("awq", 4),
}
