#include "codec/tensor/transpose/transpose.h"

#include "codec/tensor/transpose/avx2.h"

#include <glib.h>
#include <stdbool.h>
#include <stdint.h>
#include <string.h>

#define INLINE static inline __attribute__((always_inline))

enum {
    VEC_SQUARES = 1,
    VEC_WORDS = 4,
    /*
     * Target rows that are a multiple of this apart evict each other before their lines are full.
     * So pieces are transposed to a *stage* in the nearest cache, and copied on a row at a time.
     */
    STAGED_STRIDE = 1024,
    STAGE_ROWS = 32,
    STAGE_ROW_BYTES = 256,
};

/* Every 64-bit processor has vectors of this size. */
typedef uint32_t vec __attribute__((vector_size(16)));
typedef uint16_t halves __attribute__((vector_size(16)));

INLINE vec vec_load(const char *from, size_t apart)
{
    vec words;

    memcpy(&words, from, sizeof words);
    return words;
}

/* Compilers know each of these as one instruction. */
INLINE vec vec_zip(vec a, vec b, size_t size, bool high)
{
    halves x = (halves)a;
    halves y = (halves)b;

    if (size == 2)
        return (vec)(high ? (halves){x[4], y[4], x[5], y[5], x[6], y[6], x[7], y[7]}
                          : (halves){x[0], y[0], x[1], y[1], x[2], y[2], x[3], y[3]});
    if (size == 4)
        return high ? (vec){a[2], b[2], a[3], b[3]} : (vec){a[0], b[0], a[1], b[1]};
    return high ? (vec){a[2], a[3], b[2], b[3]} : (vec){a[0], a[1], b[0], b[1]};
}

#include "codec/tensor/transpose/squares.h"

/* Moves the values that lie outside the first `rows` by `columns`. */
INLINE void transpose_edges(struct qfs_transposition what, size_t rows, size_t columns, size_t size)
{
    for (size_t row = columns == what.columns ? rows : 0; row < what.rows; row++) {
        const char *from = qfs_transposition_row(&what, row);

        for (size_t column = row < rows ? columns : 0; column < what.columns; column++)
            memcpy((char *)what.to + column * what.to_stride + row * size, from + column * size,
                   size);
    }
}

void qfs_transpose(const struct qfs_transposition *what)
{
    size_t rows = transpose_squares(what, qfs_transpose_avx2(what));
    size_t columns = what->columns - what->columns % (SQUARE_BYTES / what->size);

    if (what->size == 2)
        transpose_edges(*what, rows, columns, 2);
    else
        transpose_edges(*what, rows, columns, 4);
}

static void transpose_staged(const struct qfs_transposition *what)
{
    _Alignas(LINE_BYTES) char stage[STAGE_ROWS][STAGE_ROW_BYTES];
    struct qfs_transposition piece = *what;
    size_t height = STAGE_ROW_BYTES / what->size;

    piece.to = stage;
    piece.to_stride = sizeof stage[0];
    for (size_t top = 0; top < what->rows; top += height) {
        for (size_t left = 0; left < what->columns; left += STAGE_ROWS) {
            char *to = (char *)what->to + left * what->to_stride + top * what->size;

            piece.from = qfs_transposition_row(what, top) + left * what->size;
            piece.rows = MIN(height, what->rows - top);
            piece.columns = MIN(STAGE_ROWS, what->columns - left);
            qfs_transpose(&piece);
            for (size_t row = 0; row < piece.columns; row++)
                memcpy(to + row * what->to_stride, stage[row], piece.rows * what->size);
        }
    }
}

void qfs_transpose_into_band(const struct qfs_transposition *what)
{
    if (what->to_stride % STAGED_STRIDE == 0)
        transpose_staged(what);
    else
        qfs_transpose(what);
}

void qfs_transpose_words(const void *from, size_t rows, size_t columns, void *to)
{
    qfs_transpose(&(struct qfs_transposition){4, rows, columns, from, 4 * columns, to, 4 * rows});
}

/* Exchanges the two off-diagonal quarters of each square whose side is twice `step`. */
static inline void swap_quarters(vec *rows, unsigned step, uint32_t mask)
{
    UNROLL
    for (unsigned pair = 0; pair < 4; pair++) {
        unsigned i = pair / step * 2 * step + pair % step;
        vec difference = (rows[i] >> 4 * step ^ rows[i + step]) & mask;

        rows[i + step] ^= difference;
        rows[i] ^= difference << 4 * step;
    }
}

static inline void transpose_nibbles(const char *from, size_t from_stride, char *to,
                                     size_t to_stride, size_t size)
{
    vec rows[8] = {0};

    UNROLL
    for (size_t i = 0; i < 8; i++)
        memcpy(&rows[i], from + i * from_stride, size);
    swap_quarters(rows, 4, 0x0000FFFF);
    swap_quarters(rows, 2, 0x00FF00FF);
    swap_quarters(rows, 1, 0x0F0F0F0F);
    UNROLL
    for (size_t i = 0; i < 8; i++)
        memcpy(to + i * to_stride, &rows[i], size);
}

void qfs_transpose_nibbles(const void *from, size_t from_stride, size_t columns, void *to)
{
    size_t column = 0;

    for (; column + VEC_WORDS <= columns; column += VEC_WORDS)
        transpose_nibbles((const char *)from + 4 * column, from_stride, (char *)to + 4 * column,
                          4 * columns, sizeof(vec));
    for (; column < columns; column++)
        transpose_nibbles((const char *)from + 4 * column, from_stride, (char *)to + 4 * column,
                          4 * columns, 4);
}
