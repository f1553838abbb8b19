/* The files that make up one model: those that an index lists, or those that are named as a set. */
#pragma once

#include "codec/model/files/name.h"

enum {
    /* The code of an error about an index or a piece that was left behind, and is no model. */
    QFS_ELEFT_OVER = ENOMEDIUM,
};

/*
 * Reads all the parts of the model that `file` belongs to, or is the index of, into a container.
 * Looks for each, even past a missing one, so that `sources` knows of them all.
 */
bool qfs_parts_read(struct qfs_container *container, struct qfs_sources *sources, const char *file,
                    const struct qfs_model_name *name, GError **error);

/* The name of the index in `folder` that lists `file`, or else a copy of `file`. */
char *qfs_parts_leader(const char *folder, const char *file);

/* Whether `file` is an index that stands for no model. */
bool qfs_parts_is_left_over(const char *folder, const char *file);
