/* A view: tensors laid out as one safetensors file, and the way from an offset in it to a block. */
#pragma once

#include "codec/tensor/recipe.h"

struct qfs_range {
    uint64_t offset, size;
};

/* The bytes of one recipe, or of a pair. */
struct qfs_extent {
    uint64_t offset, size;
    size_t first_block;
    const struct qfs_tensor *tensor;
    const struct qfs_recipe *recipe;
};

/* Otherwise its bytes are copied, or are made in bands. */
static inline bool qfs_extent_has_blocks(const struct qfs_extent *extent)
{
    return !extent->recipe->verbatim && !extent->recipe->transposed_from;
}

/* Never changes once made, so any number of threads may use it. */
struct qfs_view {
    GPtrArray *tensors; /* of struct qfs_tensor, in the order of their bytes */
    GBytes *header;
    GArray *extents; /* of struct qfs_extent; none is empty */
    size_t block_count;
    uint64_t size;
};

/* Wider types first, so that every value is aligned; then by name, with layer 2 before layer 10. */
void qfs_view_sort(GPtrArray *tensors);

/* Sorts `tensors` so, and keeps a reference to them. */
struct qfs_view *qfs_view_new(GPtrArray *tensors, GHashTable *metadata, GError **error);

void qfs_view_free(struct qfs_view *view);

/* The extent that holds a byte between the header and the end. */
const struct qfs_extent *qfs_view_find(const struct qfs_view *view, uint64_t offset);

/* Has the kernel start reading the source bytes behind a range. */
void qfs_view_request_sources(const struct qfs_view *view, struct qfs_range range);

typedef struct qfs_view qfs_view;
G_DEFINE_AUTOPTR_CLEANUP_FUNC(qfs_view, qfs_view_free)
