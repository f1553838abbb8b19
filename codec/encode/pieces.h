/* Pieces: the tensors that a safetensors file stores for a layout's, and their places in it. */
#pragma once

#include "codec/encode/output_layout.h"

struct qfs_output_pieces {
    GArray *all;
    guint tensor;   /* the index, in the layout, of the one that is being added */
    guint operands; /* that it has so far */
};

GArray *qfs_output_pieces_new(void);

/* Adds one called `stem` and `suffix`. With no `bytes`, which are copied, it is the next operand.
 */
void qfs_output_pieces_add(struct qfs_output_pieces *pieces, const char *stem, const char *suffix,
                           const char *type, struct qfs_shape shape, const void *bytes);

/* Gives the layout its header, its size and its operands' offsets. */
bool qfs_output_pieces_place(GArray *pieces, GHashTable *metadata, struct qfs_output_layout *layout,
                             GError **error);

static inline struct qfs_shape qfs_shape_flat(uint64_t count)
{
    return (struct qfs_shape){1, {count}};
}
