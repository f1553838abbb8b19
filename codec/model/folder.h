/* What goes into X-bf16/, the folder that from_pretrained() accepts, besides the weights' bytes. */
#pragma once

#include "codec/model/document.h"
#include "codec/model/model.h"

/* The name of the weights' file: of shard `part` of `parts`, or of the only one if `parts` is 0. */
char *qfs_folder_weights_name(const struct qfs_model *model, unsigned part, unsigned parts);

/*
 * Shares out tensors, in their order, as arrays that do not own them. There are no shards unless
 * all of them together are more than the `mappable` bytes that a loader can map at once.
 */
GPtrArray *qfs_folder_shards(const GPtrArray *tensors, uint64_t mappable);

/* The documents that are made for the model or were found to fit it. May add notes to the model. */
GArray *qfs_folder_documents(struct qfs_model *model, struct qfs_sources *sources,
                             const GPtrArray *shards, GError **error);

/* For a model with `side_files`: whether a file beside it belongs in its folder. */
bool qfs_folder_takes(const char *name);
