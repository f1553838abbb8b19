/* A view: tensors laid out as one safetensors file, and the way from an offset in it to a block. */
#pragma once

#include "codec/scheme/recipe.h"

struct qfs_range {
    uint64_t offset, size;
};

/* The bytes of one recipe. */
struct qfs_extent {
    uint64_t offset, size;
    size_t first_block;
    const struct qfs_tensor *tensor;
    const struct qfs_recipe *recipe;
};

/* Never changes once made, so any number of threads may use it. */
struct qfs_view {
    GPtrArray *tensors; /* of struct qfs_tensor, in the order of their bytes */
    GBytes *header;
    GArray *extents; /* of struct qfs_extent; none is empty */
    size_t block_count;
    uint64_t size;
};

/*
 * Sorts `tensors` and keeps a reference to them: wider types first, so that every value is aligned,
 * and then by name, with layer 2 before layer 10.
 */
struct qfs_view *qfs_view_new(GPtrArray *tensors, GHashTable *metadata, GError **error);

void qfs_view_free(struct qfs_view *view);

/* The extent that holds a byte between the header and the end. */
const struct qfs_extent *qfs_view_find(const struct qfs_view *view, uint64_t offset);

typedef struct qfs_view qfs_view;
G_DEFINE_AUTOPTR_CLEANUP_FUNC(qfs_view, qfs_view_free)
