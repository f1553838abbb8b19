/* What goes into X-bf16/, the folder that from_pretrained() accepts, besides the weights' bytes. */
#pragma once

#include "codec/model/document.h"
#include "codec/model/model.h"

#define QFS_UNLOADABLE_NAME "NOT_LOADABLE.txt"

/* The name of the weights' file: of shard `part` of `parts`, or of the only one if `parts` is 0. */
char *qfs_folder_weights_name(const struct qfs_model *model, unsigned part, unsigned parts);

/* Whether all its tensors together are more than the `mappable` bytes that a loader can map. */
bool qfs_folder_needs_shards(const struct qfs_model *model, uint64_t mappable);

/*
 * Shares out a model's tensors, in their order, as arrays that do not own them. There are no shards
 * unless it needs them, or is stored in several files: then there are at least as many, if its
 * tensors allow.
 */
GPtrArray *qfs_folder_shards(const struct qfs_model *model, uint64_t mappable);

/*
 * The documents that are made for the model or were found to fit it. May add notes to the model,
 * and find it `unloadable`: then the folder must not have the weights. `shards` may be NULL.
 */
GArray *qfs_folder_documents(struct qfs_model *model, struct qfs_sources *sources,
                             const GPtrArray *shards, GError **error);

/* Which of the files beside it belong there too: a set of enum qfs_belongings. Call it last. */
unsigned qfs_folder_belongings(const struct qfs_model *model, struct qfs_sources *sources);
