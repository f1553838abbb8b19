/* One thing that a mount shows. */
#pragma once

#include "fs/catalog/version.h"

enum qfs_entry_kind {
    QFS_ENTRY_DIRECTORY, /* of the store */
    QFS_ENTRY_FILE,      /* likewise */
    QFS_ENTRY_FOLDER,    /* X-bf16/, or a subfolder of it */
    QFS_ENTRY_TWIN,      /* DIR-bf16/, or a subfolder of it */
    QFS_ENTRY_NAME,      /* NAME/ or NAMESPACE/ in Ollama's store */
    QFS_ENTRY_TAG,       /* TAG-bf16/ there, or its projector's subfolder */
    QFS_ENTRY_VIEW,
    QFS_ENTRY_TEXT, /* a document or an error */
};

/*
 * Immutable and reference-counted. The inode number in `stat` is a hash of the path and of the
 * identity of the files behind it: equal numbers mean equal bytes, in any process of the mount.
 */
struct qfs_entry {
    _Atomic unsigned references;
    enum qfs_entry_kind kind;
    char *path; /* from the root of the mount, which is "." */
    char *name; /* the last part of `path`, but for a second name of the same inode */
    struct stat stat;
    bool is_outdated; /* its files changed as it was made, which left it private */
    struct stat way;  /* on a shared mount: a folder for those who may reach all its files */
    bool is_screened; /* some who may enter its directory may not go that way */

    /* For a directory, a folder or a twin. */
    struct qfs_entry *parent;    /* NULL for the root */
    struct qfs_identity mirrors; /* the store's directory that it stands for; else all zero */
    char *label;                 /* a folder's X; a tag's manifest */
    char *model_folder;          /* where in the store its models are */
    char *inner;                 /* its path from X-bf16/, or "."; a name's from the top */

    /* For the rest. A text that has outlived a worker has no version. */
    struct qfs_version *version;
    unsigned view_index;                /* among the version's */
    struct qfs_document_set *documents; /* unless NULL: owns `text` */
    char *text;
};

/* For its maker, who fills in the rest. */
struct qfs_entry *qfs_entry_new(enum qfs_entry_kind kind, const char *folder, const char *name,
                                const struct stat *stat);
struct qfs_entry *qfs_entry_ref(struct qfs_entry *entry);
void qfs_entry_unref(struct qfs_entry *entry);

/* Whether it is read from its version's files, which are then open for as long as it is. */
static inline bool qfs_entry_holds_files(const struct qfs_entry *entry)
{
    return entry->kind == QFS_ENTRY_FILE || entry->kind == QFS_ENTRY_VIEW;
}

/* The view must be open. */
const struct qfs_keyed_view *qfs_entry_keyed_view(const struct qfs_entry *view);

typedef struct qfs_entry qfs_entry;
G_DEFINE_AUTOPTR_CLEANUP_FUNC(qfs_entry, qfs_entry_unref)
