#include "codec/tensor/transpose.h"

#include <stdint.h>
#include <string.h>

enum {
    TILE = 4,
    /* Words in a cache line: a square of them is read and written in whole lines. */
    LINE = 16,
};

typedef uint32_t lane __attribute__((vector_size(TILE * sizeof(uint32_t))));

/* Two perfect shuffles of four rows transpose them. */
static inline void transpose_tile(const char *from, size_t from_stride, char *to, size_t to_stride)
{
    lane rows[TILE];

    for (size_t i = 0; i < TILE; i++)
        memcpy(&rows[i], from + i * from_stride, sizeof *rows);
    for (int round = 0; round < 2; round++) {
        lane mixed[TILE];

        for (size_t i = 0; i < TILE / 2; i++) {
            lane a = rows[i];
            lane b = rows[i + TILE / 2];

            mixed[2 * i] = (lane){a[0], b[0], a[1], b[1]};
            mixed[2 * i + 1] = (lane){a[2], b[2], a[3], b[3]};
        }
        memcpy(rows, mixed, sizeof rows);
    }
    for (size_t i = 0; i < TILE; i++)
        memcpy(to + i * to_stride, &rows[i], sizeof *rows);
}

/* Rows are often a power of two apart, and evict each other, so each line is touched only once. */
static inline void transpose_square(const char *from, size_t from_stride, char *to,
                                    size_t to_stride)
{
    char lines[LINE][4 * LINE];

    for (size_t row = 0; row < LINE; row++)
        memcpy(lines[row], from + row * from_stride, sizeof *lines);
    for (size_t column = 0; column < LINE; column += TILE) {
        for (size_t row = 0; row < LINE; row += TILE)
            transpose_tile(&lines[row][4 * column], sizeof *lines,
                           to + column * to_stride + 4 * row, to_stride);
    }
}

/* No processor foresees writes to so many rows at once. */
static inline void prefetch_square(char *to, size_t to_stride)
{
    for (size_t row = 0; row < LINE; row++)
        __builtin_prefetch(to + row * to_stride, 1, 2);
}

void qfs_transpose_words_apart(const void *from, size_t from_stride, size_t rows, size_t columns,
                               void *to, size_t to_stride)
{
    size_t whole_rows = rows / LINE * LINE;
    size_t whole_columns = columns / LINE * LINE;
    const char *in = from;
    char *out = to;

    for (size_t column = 0; column < whole_columns; column += LINE) {
        for (size_t row = 0; row < whole_rows; row += LINE) {
            if (column + LINE < whole_columns)
                prefetch_square(out + (column + LINE) * to_stride + 4 * row, to_stride);
            transpose_square(in + row * from_stride + 4 * column, from_stride,
                             out + column * to_stride + 4 * row, to_stride);
        }
    }
    for (size_t row = 0; row < rows; row++) {
        for (size_t column = row < whole_rows ? whole_columns : 0; column < columns; column++)
            memcpy(out + column * to_stride + 4 * row, in + row * from_stride + 4 * column, 4);
    }
}

void qfs_transpose_words(const void *from, size_t rows, size_t columns, void *to)
{
    qfs_transpose_words_apart(from, 4 * columns, rows, columns, to, 4 * rows);
}

/* Exchanges the two off-diagonal quarters of each square whose side is twice `step`. */
static inline void swap_quarters(lane *rows, unsigned step, uint32_t mask)
{
#pragma GCC unroll 4
    for (unsigned pair = 0; pair < 4; pair++) {
        unsigned i = pair / step * 2 * step + pair % step;
        lane difference = (rows[i] >> 4 * step ^ rows[i + step]) & mask;

        rows[i + step] ^= difference;
        rows[i] ^= difference << 4 * step;
    }
}

static inline void transpose_nibbles(char *words, size_t stride, size_t size)
{
    lane rows[8] = {0};

#pragma GCC unroll 8
    for (size_t i = 0; i < 8; i++)
        memcpy(&rows[i], words + i * stride, size);
    swap_quarters(rows, 4, 0x0000FFFF);
    swap_quarters(rows, 2, 0x00FF00FF);
    swap_quarters(rows, 1, 0x0F0F0F0F);
#pragma GCC unroll 8
    for (size_t i = 0; i < 8; i++)
        memcpy(words + i * stride, &rows[i], size);
}

void qfs_transpose_nibbles(void *words, size_t columns)
{
    size_t column = 0;

    for (; column + TILE <= columns; column += TILE)
        transpose_nibbles((char *)words + 4 * column, 4 * columns, sizeof(lane));
    for (; column < columns; column++)
        transpose_nibbles((char *)words + 4 * column, 4 * columns, 4);
}
