/*
 * A GGUF file that qfs makes from safetensors carries the rest of the original's folder, in these
 * fields:
 *
 *   qfs.carried         the version of this layout
 *   qfs.carried.PATH    a file: a string, or since version 2 an array of U8 if it is not text.
 *                       Since version 2, its path may lead into subfolders
 *   qfs.metadata.KEY    a string of the original's metadata
 *   qfs.weights_stem    what loaders call the weights, unless that is "model"
 *
 * Up to version 2, its tensors have the original's names. In version 3 they are llama.cpp's, and
 * way_back.h says how the original's come back.
 */
#pragma once

#include "codec/container/gguf_write.h"
#include "codec/model/folder/way_back.h"

/* Each document has its text. The version is the lowest that can hold them. `way_back` is NULL for
 * a file with the original's names. */
bool qfs_carried_write(struct qfs_gguf_writer *writer, const struct qfs_model *model,
                       const GArray *documents, const struct qfs_way_back *way_back,
                       GError **error);

/* Gives a file that carries its folder the original's names. */
qfs_mapping_fn qfs_mapping_carried;

bool qfs_carried_add_documents(const struct qfs_container *container, GArray *documents,
                               GError **error);

/* Does nothing for a container that carries none. */
bool qfs_carried_add_metadata(const struct qfs_container *container, GHashTable *metadata,
                              GError **error);
