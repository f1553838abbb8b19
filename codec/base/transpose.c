#include "codec/base/transpose.h"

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

static inline void transpose_square(const char *from, size_t from_stride, char *to,
                                    size_t to_stride)
{
    for (size_t column = 0; column < LINE; column += TILE) {
        for (size_t row = 0; row < LINE; row += TILE)
            transpose_tile(from + row * from_stride + 4 * column, from_stride,
                           to + column * to_stride + 4 * row, to_stride);
    }
}

void qfs_transpose_words(const void *from, size_t rows, size_t columns, void *to)
{
    size_t whole_rows = rows / LINE * LINE;
    size_t whole_columns = columns / LINE * LINE;
    const char *in = from;
    char *out = to;

    for (size_t column = 0; column < whole_columns; column += LINE) {
        for (size_t row = 0; row < whole_rows; row += LINE)
            transpose_square(in + 4 * (row * columns + column), 4 * columns,
                             out + 4 * (column * rows + row), 4 * rows);
    }
    for (size_t row = 0; row < rows; row++) {
        for (size_t column = row < whole_rows ? whole_columns : 0; column < columns; column++)
            memcpy(out + 4 * (column * rows + row), in + 4 * (row * columns + column), 4);
    }
}
