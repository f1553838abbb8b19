/* Reads any stretch of a tensor as unrounded f32. Each thread has a reader of its own. */
#pragma once

#include "fs/read/reader.h"

struct qfs_floats;

struct qfs_floats *qfs_floats_new(struct qfs_engine *engine);
void qfs_floats_free(struct qfs_floats *floats);

/* `tensor` is floating, and its bytes start at `offset` of `keyed`. */
bool qfs_floats_read(struct qfs_floats *floats, const struct qfs_keyed_view *keyed, uint64_t offset,
                     const struct qfs_tensor *tensor, uint64_t first, size_t count, float *values,
                     GError **error);

/* Copies bytes of the view, at most as many as a job's floats take. */
bool qfs_floats_copy(struct qfs_floats *floats, const struct qfs_keyed_view *keyed,
                     struct qfs_range range, void *bytes, GError **error);

typedef struct qfs_floats qfs_floats;
G_DEFINE_AUTOPTR_CLEANUP_FUNC(qfs_floats, qfs_floats_free)
