/*
 * Keeps what kernels read, where making a little of it costs nearly as much as making a lot: rows
 * of derived operands, and the inputs of bands. Each is made once for all threads, and its memory
 * is reused as soon as all of it has been read. Thread-safe.
 */
#pragma once

#include "cache/cache.h"
#include "codec/tensor/band.h"

struct qfs_operand_cache {
    struct qfs_cache *cache;
    struct qfs_derived_cache derived; /* for qfs_recipe_fetch() */
};

/* It must then stay where it is. */
void qfs_operand_cache_init(struct qfs_operand_cache *operands, uint64_t capacity);
void qfs_operand_cache_clear(struct qfs_operand_cache *operands);

/*
 * Points `*input` at a band's input, which lasts until `*slot` is released. Both are NULL if there
 * is no room for it.
 */
bool qfs_operand_cache_hold_band(struct qfs_operand_cache *operands, const struct qfs_band *band,
                                 const void **input, struct qfs_slot **slot, GError **error);
