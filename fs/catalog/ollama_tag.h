/*
 * One tag of a model in Ollama's store, as it is now. Its manifest is small and is read each time;
 * its weights are a version in the catalog, which every tag of the same blob shares.
 */
#pragma once

#include "codec/model/ollama/manifest.h"
#include "fs/catalog/folder_scan.h"

struct qfs_tag {
    struct qfs_version *file;    /* the manifest, as a plain file */
    struct qfs_sources *sources; /* that and its blobs, all closed */
    char *problem;               /* why it is broken: one printable line; or NULL */
    bool is_outdated;            /* its weights changed while they were being read */

    /* Only unless it is broken. */
    struct qfs_manifest *manifest;
    struct qfs_snapshot *blobs;
    struct qfs_found_model weights; /* labelled with the blob's name */
};

/*
 * `path` leads from `top`, the folder with manifests/ and blobs/. Fails only if it is worth trying
 * again, or with ENOENT if there is no such manifest.
 */
struct qfs_tag *qfs_tag_read(struct qfs_catalog *catalog, const struct qfs_root *root,
                             const char *top, const char *path, GError **error);
void qfs_tag_free(struct qfs_tag *tag);

/* A set of one document, which is as private as the tag's files. Takes over `text`. */
struct qfs_document_set *qfs_tag_document(const struct qfs_tag *tag, const char *name,
                                          GString *text, GError **error);

typedef struct qfs_tag qfs_tag;
G_DEFINE_AUTOPTR_CLEANUP_FUNC(qfs_tag, qfs_tag_free)
