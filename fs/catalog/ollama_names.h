/*
 * Ollama keeps a tag in manifests/HOST/NAMESPACE/NAME/TAG. A mount shows it under that path, and
 * under the same without HOST, and for Ollama's library without NAMESPACE too.
 */
#pragma once

#include "fs/catalog/catalog.h"

/* Each of these takes `top`, a folder of the store, and finds nothing unless it is Ollama's. */

/*
 * The directories under manifests/ that `shown`, a path from the top or ".", stands for. Where two
 * have a tag of the same name, it is the first's. The set's names lead from the top.
 */
struct qfs_sources *qfs_ollama_places(struct qfs_catalog *catalog, const struct qfs_root *root,
                                      const char *top, const char *shown, GError **error);

/* Whether such a place holds manifests, and not more directories. */
bool qfs_ollama_place_has_tags(const struct qfs_source *place);

/* Whether `name` in a place is shown by listings: at the top, only the shortest names are. */
bool qfs_ollama_place_lists(const struct qfs_source *place, const char *shown, const char *name);

/* Whether a name under manifests/ may be Ollama's, and is not some other program's hidden file. */
static inline bool qfs_ollama_may_be_name(const char *name)
{
    return name[0] != '.';
}

struct qfs_ollama_name {
    char *manifest; /* its path from the top */
    char *shown;    /* the shortest path that leads to it, without a suffix */
};

/* A struct qfs_ollama_name for each manifest in a folder that can be listed, in their order. */
GArray *qfs_ollama_names(struct qfs_catalog *catalog, const struct qfs_root *root,
                         const struct qfs_snapshot *top);
