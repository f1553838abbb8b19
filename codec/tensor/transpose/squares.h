/*
 * The inner loops of transposing, written once over the vectors of the file that includes this.
 * A *square* is 16 bytes of as many rows as that has values. The includer defines:
 *
 *   INLINE                       for every function
 *   vec, VEC_SQUARES             a vector, which holds one row each of so many squares
 *   vec_load(p, apart)           16 bytes for each square, from places so far apart
 *   vec_zip(a, b, size, high)    within each square, one half of both, `size` bytes of each in turn
 */
#pragma once

#include "codec/tensor/transpose/transposition.h"

#include <stdbool.h>
#include <string.h>

#define UNROLL _Pragma("GCC unroll 8")

enum {
    SQUARE_BYTES = 16,
    SIDE_MAX = 8,
    LINE_BYTES = 64,
    /* A taller pass stores longer runs. */
    TALL_PASS = 64,
    /* Rows that are a multiple of this apart share so few cache sets that no tall pass fits. */
    CROWDED_STRIDE = 512,
    PREFETCH_DISTANCE = 8, /* in rows */
};

/* Transposes squares that lie below each other. Each round doubles the runs that are in order. */
INLINE void transpose_tile(const char *even, const char *odd, size_t pair_stride, char *to,
                           size_t to_stride, size_t size)
{
    size_t side = SQUARE_BYTES / size;
    vec rows[SIDE_MAX];

    UNROLL
    for (size_t i = 0; i < side; i++)
        rows[i] = vec_load((i % 2 ? odd : even) + i / 2 * pair_stride, side / 2 * pair_stride);
    UNROLL
    for (size_t run = 1; run < side; run *= 2) {
        vec zipped[SIDE_MAX];

        UNROLL
        for (size_t i = 0; i < side; i++) {
            size_t first = i / (2 * run) * 2 * run + i % (2 * run) / 2;

            zipped[i] = vec_zip(rows[first], rows[first + run], run * size, i % 2);
        }
        UNROLL
        for (size_t i = 0; i < side; i++)
            rows[i] = zipped[i];
    }
    UNROLL
    for (size_t i = 0; i < side; i++)
        memcpy(to + i * to_stride, &rows[i], sizeof(vec));
}

/* No processor foresees stores to so many rows at once. */
INLINE void prefetch_rows(char *to, size_t to_stride, size_t rows, size_t size)
{
    for (size_t at = 0; at < size; at += LINE_BYTES) {
        UNROLL
        for (size_t row = 0; row < rows; row++)
            __builtin_prefetch(to + row * to_stride + at, 1, 2);
    }
}

/* Goes across `height` rows at a time, from row `top` on, and returns where that has to stop. */
INLINE size_t transpose_passes(struct qfs_transposition what, size_t top, size_t height,
                               size_t size)
{
    size_t side = SQUARE_BYTES / size;
    size_t step = VEC_SQUARES * side;
    size_t pair_stride = what.odd_offset ? what.from_stride : 2 * what.from_stride;
    size_t odd_offset = what.odd_offset ? what.odd_offset : what.from_stride;

    for (; top + height <= what.rows; top += height) {
        const char *from = (const char *)what.from + top / 2 * pair_stride;
        char *to = (char *)what.to + top * size;

        for (size_t left = what.columns / side; left > 0; left--) {
            /*
             * For 16 bits that is the next pass's place, since a pass has few columns. Words have
             * thousands, so there it is a place a little further on in this pass.
             */
            prefetch_rows(to + (size == 2 ? height * size : PREFETCH_DISTANCE * what.to_stride),
                          what.to_stride, side, height * size);
            UNROLL
            for (size_t row = 0; row < height; row += step) {
                const char *even = from + row / 2 * pair_stride;

                transpose_tile(even, even + odd_offset, pair_stride, to + row * size,
                               what.to_stride, size);
            }
            from += SQUARE_BYTES;
            to += side * what.to_stride;
        }
    }
    return top;
}

INLINE size_t transpose_sized(struct qfs_transposition what, size_t top, size_t size)
{
    if (what.from_stride % CROWDED_STRIDE != 0)
        top = transpose_passes(what, top, TALL_PASS, size);
    top = transpose_passes(what, top, LINE_BYTES / size, size);
    return transpose_passes(what, top, sizeof(vec) / size, size);
}

/*
 * Transposes the rows from `first_row` on, as far as they make whole vectors, and returns where
 * that is. It leaves out the columns that make no whole square.
 */
INLINE size_t transpose_squares(const struct qfs_transposition *what, size_t first_row)
{
    return what->size == 2 ? transpose_sized(*what, first_row, 2)
                           : transpose_sized(*what, first_row, 4);
}
