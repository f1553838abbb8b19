#include "codec/tensor/strips.h"

#include "codec/base/size.h"
#include "codec/tensor/fetch.h"

#include <string.h>

enum {
    /* The stored rows that are dealt out together stay in the processor's cache. */
    DEAL_BYTES = 256 << 10,
    CHUNK = 16,
};

/* Most pieces are a line or less, for which a call would cost more than the copy. */
static void copy_pieces(const char *from, size_t stride, size_t size, size_t count, char *to)
{
    if (size % CHUNK != 0) {
        for (size_t i = 0; i < count; i++)
            memcpy(to + i * size, from + i * stride, size);
        return;
    }
    for (size_t i = 0; i < count; i++, from += stride) {
        for (size_t at = 0; at < size; at += CHUNK, to += CHUNK)
            memcpy(to, from + at, CHUNK);
    }
}

static bool derive(const struct qfs_derived *derived, uint64_t first, uint64_t count, void *rows,
                   GError **error)
{
    const struct qfs_strips *strips = (const struct qfs_strips *)derived;
    struct qfs_recipe part = *strips->recipe;
    struct qfs_rate rate = part.method.rates[strips->operand];
    uint64_t columns = part.transposed_from;
    uint64_t height = part.values / columns;

    part.first += first * strips->width;
    part.rows =
        (struct qfs_rows){MIN(count * strips->width, columns - first * strips->width), columns};

    size_t length = qfs_rate_offset(rate, part.rows.length);
    size_t piece = qfs_rate_offset(rate, strips->width);
    size_t step = CLAMP(DEAL_BYTES / length, 1, height);
    g_autofree char *stored = g_malloc(step * length);

    for (size_t top = 0; top < height; top += step) {
        size_t taken = MIN(step, height - top);

        if (!qfs_recipe_read_operand(&part, strips->operand, top * part.rows.length, stored,
                                     taken * length, error))
            return false;
        for (size_t at = 0; at < length; at += piece) {
            size_t size = MIN(piece, length - at);

            copy_pieces(stored + at, length, size, taken, (char *)rows + at * height + top * size);
        }
    }
    return true;
}

struct qfs_strips qfs_strips_make(const struct qfs_recipe *recipe, int operand, uint64_t width,
                                  uint64_t serial)
{
    uint64_t height = recipe->values / recipe->transposed_from;
    struct qfs_derived derived = {
        .derive = derive,
        .stored.source = recipe->operands[operand].source,
        .rows = qfs_size_divide_up(recipe->transposed_from, width),
        .row_bytes = height * qfs_rate_offset(recipe->method.rates[operand], width),
        .is_staged = true,
        .is_bulky = operand == 0,
        .serial = serial,
    };

    return (struct qfs_strips){derived, recipe, operand, width};
}
