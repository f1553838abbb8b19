/* AWQ's packing, which Quark shares in several variants. */
#pragma once

#include "codec/scheme/convention/gptq_awq/qweight.h"

struct qfs_awq_packing {
    bool has_plain_order; /* the nibbles of a word are rows 0 to 7 */
    bool is_signed;       /* codes and zero points are two's complement */
};

/* Which nibble of its word holds a row. */
static inline uint32_t qfs_awq_nibble_of(uint64_t row, bool has_plain_order)
{
    return (uint32_t)(has_plain_order ? row % 8 : row % 2 * 4 + row % 8 / 2);
}

/* How to read zero points that are packed so. The caller checks that there is a word for each 8. */
struct qfs_grid qfs_awq_zeros(const struct qfs_stored *zeros, struct qfs_awq_packing packing);

/* Fails unless the tensors, which are matrices, have the shapes of this packing. */
bool qfs_awq_check_shapes(const struct qfs_qweight *qweight, GError **error);

/* Adds the weight of a layer that is claimed and checked, with groups of `group` columns. */
bool qfs_awq_add(struct qfs_plan *plan, const struct qfs_qweight *qweight, const char *format,
                 uint64_t group, struct qfs_awq_packing packing, GError **error);
