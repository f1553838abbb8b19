/* The files that make up one model: those that an index lists, or those that are named as a set. */
#pragma once

#include "codec/model/name.h"

enum {
    /* The code of an error about an index that was left behind, and stands for no model. */
    QFS_ESTALE_INDEX = ENOMEDIUM,
};

/*
 * The names of all the parts of the model that `file` belongs to or is the index of. Looks for
 * each, even past a missing one, so that `sources` knows of them all.
 */
GPtrArray *qfs_parts_find(struct qfs_sources *sources, const char *file,
                          const struct qfs_model_name *name, GError **error);

/* The name of the index in `folder` that lists `file`, or else a copy of `file`. */
char *qfs_parts_leader(const char *folder, const char *file);
