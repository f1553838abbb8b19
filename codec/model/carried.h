/*
 * A GGUF file that qfs makes from safetensors keeps the original's names, and carries the files of
 * its folder. The field "qfs.carried" is the version of this layout, 1; each "qfs.carried.NAME" is
 * a string with the text of the file NAME.
 */
#pragma once

#include "codec/container/gguf_write.h"
#include "codec/model/document.h"
#include "codec/model/mapping.h"

/* Leaves out a document that is not UTF-8 text, as a GGUF string must be. */
void qfs_carried_write(struct qfs_gguf_writer *writer, const GArray *documents);

/* Keeps the names as they are. */
qfs_mapping_fn qfs_mapping_carried;

bool qfs_carried_add_documents(const struct qfs_model *model, GArray *documents, GError **error);
