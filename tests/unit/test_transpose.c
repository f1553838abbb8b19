#include "codec/tensor/transpose/transpose.h"
#include "tests/unit/support.h"

/* Both buffers have just their size, so that AddressSanitizer sees any stray access. */
static bool is_right(void (*transpose)(const struct qfs_transposition *), size_t size, size_t rows,
                     size_t columns, size_t to_stride, bool has_halves)
{
    size_t stride = columns * size;
    g_autofree char *from = g_malloc(rows * stride);
    g_autofree char *to = g_malloc0((columns - 1) * to_stride + rows * size);
    size_t evens = (rows + 1) / 2;
    bool ok = true;

    for (size_t i = 0; i < rows * stride; i++)
        from[i] = (char)g_random_int();
    transpose(&(struct qfs_transposition){size, rows, columns, from, stride, to, to_stride,
                                          has_halves ? evens * stride : 0});
    for (size_t row = 0; row < rows; row++) {
        size_t stored = has_halves ? row % 2 * evens + row / 2 : row;

        for (size_t column = 0; column < columns; column++)
            ok &= memcmp(to + column * to_stride + row * size,
                         from + stored * stride + column * size, size) == 0;
    }
    return ok;
}

/* These leave work for every height of a pass, for both widths of a vector, and for the edges. */
static void every_shape_is_transposed(void **state)
{
    static const size_t sides[] = {1, 3, 4, 8, 13, 16, 31, 64, 127, 141, 256};

    for (size_t i = 0; i < G_N_ELEMENTS(sides); i++) {
        for (size_t j = 0; j < G_N_ELEMENTS(sides); j++) {
            for (size_t way = 0; way < 4; way++) {
                size_t size = way < 2 ? 2 : 4;

                assert_true(
                    is_right(qfs_transpose, size, sides[i], sides[j], sides[i] * size, way % 2));
                assert_true(
                    is_right(qfs_transpose_into_band, size, sides[i], sides[j], 2048, way % 2));
            }
        }
    }
}

static void squares_of_nibbles_are_transposed(void **state)
{
    enum {
        COLUMNS = 7,
        STRIDE = 9,
    };
    uint32_t from[8][STRIDE];
    uint32_t to[8][COLUMNS];

    for (size_t i = 0; i < (size_t)8 * STRIDE; i++)
        from[i / STRIDE][i % STRIDE] = g_random_int();
    qfs_transpose_nibbles(from, sizeof *from, COLUMNS, to);
    for (size_t column = 0; column < COLUMNS; column++) {
        for (size_t i = 0; i < 64; i++)
            assert_int_equal(to[i / 8][column] >> i % 8 * 4 & 15,
                             from[i % 8][column] >> i / 8 * 4 & 15);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_shape_is_transposed),
        cmocka_unit_test(squares_of_nibbles_are_transposed),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
