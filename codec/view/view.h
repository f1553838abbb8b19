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
    const struct qfs_dtype *type;
    enum qfs_output output; /* the same type, if kernels make its bytes */
};

/* Otherwise its bytes are copied from the source. */
static inline bool qfs_extent_has_blocks(const struct qfs_extent *extent)
{
    return extent->recipe->verbatim != extent->type;
}

/* The size of each of its blocks but the last. */
uint64_t qfs_extent_block_size(const struct qfs_extent *extent);

/* Never changes once made, so any number of threads may use it. */
struct qfs_view {
    GPtrArray *tensors; /* of struct qfs_tensor, in the order of their bytes */
    enum qfs_output float_type;
    GBytes *header;
    GArray *extents; /* of struct qfs_extent; none is empty */
    size_t block_count;
    uint64_t size;
};

/* Wider types first, so that every value is aligned; then by name, with layer 2 before layer 10. */
void qfs_view_sort(GPtrArray *tensors, enum qfs_output float_type);

/*
 * Sorts `tensors` so, and keeps a reference to them. Those with no fixed type get `float_type`.
 */
struct qfs_view *qfs_view_new(GPtrArray *tensors, GHashTable *metadata, enum qfs_output float_type,
                              GError **error);

void qfs_view_free(struct qfs_view *view);

/* The extent that holds a byte between the header and the end. */
const struct qfs_extent *qfs_view_find(const struct qfs_view *view, uint64_t offset);

/* The file behind its first tensor, or NULL. The others are taken to be on the same store. */
const struct qfs_source *qfs_view_first_source(const struct qfs_view *view);

/* Whether its sources have been found to be on a remote store. It does not ask the store. */
bool qfs_view_is_remote(const struct qfs_view *view);

/* Has the source bytes behind a range read ahead. */
void qfs_view_request_sources(const struct qfs_view *view, struct qfs_range range);

typedef struct qfs_view qfs_view;
G_DEFINE_AUTOPTR_CLEANUP_FUNC(qfs_view, qfs_view_free)
