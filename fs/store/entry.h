/* One thing that a mount shows. */
#pragma once

#include "fs/store/asset.h"

enum qfs_entry_kind {
    QFS_ENTRY_DIRECTORY,
    QFS_ENTRY_FILE,
    QFS_ENTRY_FOLDER, /* X-bf16/, or a subfolder of it */
    QFS_ENTRY_VIEW,
    QFS_ENTRY_DOCUMENT,
    QFS_ENTRY_ERROR,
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
    struct qfs_asset *asset; /* NULL for a directory or a folder */
    unsigned member;         /* of the asset; for a folder, how far below X-bf16/ it is */
    bool is_outdated;        /* its files changed as it was made, which left it private */
    char *error;             /* the text of an error file */
};

/* The owner and times of `like`, read-only. */
struct stat qfs_entry_attributes(enum qfs_entry_kind kind, const struct stat *like);

/* An entry with such attributes. Its maker adds the content and seals it. */
struct qfs_entry *qfs_entry_new(enum qfs_entry_kind kind, const char *folder, const char *name,
                                const struct stat *like);

/* Gives a finished entry its size and inode number. */
void qfs_entry_seal(struct qfs_entry *entry, const struct qfs_secret *secret);

/* For its maker: makes it a second name of its inode. */
void qfs_entry_rename(struct qfs_entry *entry, const char *name);

/* For a view or a document, these two need the entry's asset to be open. */
const struct qfs_image *qfs_entry_image(const struct qfs_entry *view);
const char *qfs_entry_text(const struct qfs_entry *document_or_error);

struct qfs_entry *qfs_entry_ref(struct qfs_entry *entry);
void qfs_entry_unref(struct qfs_entry *entry);

typedef struct qfs_entry qfs_entry;
G_DEFINE_AUTOPTR_CLEANUP_FUNC(qfs_entry, qfs_entry_unref)
