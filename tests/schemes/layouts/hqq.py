import struct

from tests.support.synthetic import Layout, Stored

GROUP = 64


def _layout(bits: int, axis: int) -> Layout:
    packing, dtype, slabs = ("32", "I32", 10) if bits == 3 else ("u8", "U8", 8 // bits)
    text = f"{bits}bit_{packing}".encode()

    def store(name, shape):
        layer, groups = name.removesuffix(".weight"), shape[0] * shape[1] // GROUP
        rows, columns = (groups, GROUP) if axis else (GROUP, groups)
        yield Stored(f"{layer}.W_q", dtype, (-(-rows // slabs), columns))
        for part in ("scale", "zero"):
            yield Stored(f"{layer}.{part}", "F16", (groups, 1) if axis else (1, groups))
        yield Stored(f"{layer}.shape", "I64", (2,), struct.pack("<2q", *shape))
        yield Stored(f"{layer}.axis", "I32", (), struct.pack("<i", axis))
        yield Stored(f"{layer}.packing", "U8", (len(text),), text)

    return Layout(store)


LAYOUTS = {"hqq3": _layout(3, 1), "hqq4": _layout(4, 1), "hqq4-axis0": _layout(4, 0)}
