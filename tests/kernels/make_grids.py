"""Writes codec/kernel/grid/ from gguf-py's tables: `python -m tests.kernels.make_grids`."""

from pathlib import Path

from gguf import quants

FOLDER = Path(__file__).parents[2] / "codec" / "kernel" / "grid"
GRIDS = {
    "iq1": {"iq1": quants.IQ1_S},
    "iq2": {"iq2_xxs": quants.IQ2_XXS, "iq2_xs": quants.IQ2_XS, "iq2_s": quants.IQ2_S},
    "iq3": {"iq3_xxs": quants.IQ3_XXS, "iq3_s": quants.IQ3_S},
}
HEAD = """/*
 * {}
 *
 * The values are ggml's, under the MIT licence, whose text is in LICENSE in this folder.
 * Written by tests/kernels/make_grids.py.
 */
#pragma once

#include "codec/kernel/isa/isa.h"
"""


def table(name, rows):
    """A row's first number is the lowest nibble of its word."""
    words = ["0x" + "".join(f"{number:X}" for number in reversed(row)) for row in rows]
    step = 96 // (len(words[0]) + 2)
    lines = "".join(f"    {', '.join(words[i : i + step])},\n" for i in range(0, len(words), step))
    return f"\nCONSTANT uint{4 * len(rows[0])}_t {name}[{len(rows)}] = {{\n{lines}}};\n"


def points(kind):
    kind.init_grid()
    rows = kind.grid.reshape(kind.grid_shape)
    return [[kind.grid_map.index(value) for value in row] for row in rows]


def main():
    for family, grids in GRIDS.items():
        about = f"{family.upper()}'s points. Each nibble, lowest first, picks a coordinate's level."
        tables = [table(f"{name}_grid", points(kind)) for name, kind in grids.items()]
        (FOLDER / f"{family}.h").write_text(HEAD.format(about) + "".join(tables))
    about = "Seven signs and the eighth that makes their sum even, one to a nibble, lowest first."
    signs = [[byte >> bit & 1 for bit in range(8)] for byte in quants.IQ2_XXS.ksigns]
    (FOLDER / "signs.h").write_text(HEAD.format(about) + table("even_signs", signs))


if __name__ == "__main__":
    main()
