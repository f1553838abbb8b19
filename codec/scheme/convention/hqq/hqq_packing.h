/*
 * HQQ's packing. The codes, in their order in the tensor, are cut into slabs of equal length, and
 * word i holds code i of every slab, with the first slab in the highest bits.
 */
#pragma once

#include "codec/tensor/derived.h"

struct qfs_hqq_packing {
    struct qfs_place stored;
    uint32_t bits, count; /* of a code; and of slabs */
    uint32_t word_bytes;  /* 1; or 4, for ten slabs of 3 bits */
};

/* Codes in a slab. */
static inline uint64_t qfs_hqq_packing_length(const struct qfs_hqq_packing *packing)
{
    return packing->stored.size / packing->word_bytes;
}

/*
 * Writes `count` codes from number `first` on, each in `width` bits, which is 4 or 8. For 4, both
 * numbers and the slabs' length are even. It reads each word once, however many slabs it serves.
 */
bool qfs_hqq_packing_read(const struct qfs_hqq_packing *packing, uint64_t first, uint64_t count,
                          uint32_t width, uint8_t *codes, GError **error);
