/* The kinds of file that hold tensors. */
#pragma once

#include "codec/container/container.h"

extern const struct qfs_container_type qfs_safetensors, qfs_gguf;

/* Ends with NULL. */
extern const struct qfs_container_type *const qfs_container_types[];

/* Adds the tensors of one file, which must outlive the container. */
bool qfs_container_read(struct qfs_container *container, const struct qfs_source *source,
                        GError **error);
