/* One thing that a mount shows. */
#pragma once

#include "fs/store/asset.h"

enum qfs_entry_kind {
    QFS_ENTRY_DIRECTORY,
    QFS_ENTRY_FILE,
    QFS_ENTRY_VIEW,
    QFS_ENTRY_TEXT,
};

/*
 * Immutable and reference-counted. The inode number in `stat` is a hash of the path and of the
 * identity of the files behind it: equal numbers mean equal bytes, in any process of the mount.
 */
struct qfs_entry {
    enum qfs_entry_kind kind;
    char *path;       /* from the root of the mount, which is "." */
    const char *name; /* the last part of `path` */
    struct stat stat;
    struct qfs_asset *asset; /* NULL for a directory */
    GBytes *text;
};

/* An entry with the owner and times of `like`, read-only. Its maker adds the content and seals it.
 */
struct qfs_entry *qfs_entry_new(enum qfs_entry_kind kind, const char *folder, const char *name,
                                const struct stat *like);

/* Gives a finished entry its size and inode number. */
void qfs_entry_seal(struct qfs_entry *entry, const struct qfs_secret *secret);

struct qfs_entry *qfs_entry_ref(struct qfs_entry *entry);
void qfs_entry_unref(struct qfs_entry *entry);

typedef struct qfs_entry qfs_entry;
G_DEFINE_AUTOPTR_CLEANUP_FUNC(qfs_entry, qfs_entry_unref)
