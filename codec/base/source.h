/*
 * Files of the store, each tied to the identity that it had when first opened. They are read with
 * pread: under a mapping, a truncated file would kill the process.
 */
#pragma once

#include "codec/base/root.h"

#include <stdint.h>

struct qfs_source {
    char *path;       /* relative to the root of its set */
    const char *name; /* the last part of `path` */
    struct stat stat; /* all zero if there was no such file */
    int fd;           /* -1 while its set is suspended */
    int failure;      /* an errno, if it could not be learnt whether there is such a file */
    GBytes *head;     /* unless NULL: its first bytes, while they are prefetched */

    /* These are learnt while it is read, and forgotten when it is closed. */
    _Atomic bool is_local;
    struct qfs_remote *_Atomic remote;
    _Atomic uint64_t reads, verified_reads; /* of a remote file, past `remote` */
};

/*
 * Every file that something was made from, including those looked for and not found. It is stale
 * once any of them changes. Calls that open or close files need the caller's lock.
 */
struct qfs_sources {
    const struct qfs_root *root; /* NULL for the working directory; not owned */
    char *folder;
    GPtrArray *files;    /* of struct qfs_source */
    GHashTable *by_name; /* the same */
    GHashTable *listed;  /* unless NULL: see qfs_sources_may_exist(); not owned */
    bool is_held;        /* its files were opened for an earlier examination, which they passed */
};

/* A set for the names in a folder, in which letter case makes no difference, as on some stores. */
GHashTable *qfs_sources_new_listing(void);

/* False if such a set, which may be NULL, rules the name out. That spares asking the store. */
bool qfs_sources_may_exist(GHashTable *listed, const char *name);

struct qfs_sources *qfs_sources_new(const struct qfs_root *root, const char *folder);
void qfs_sources_free(struct qfs_sources *sources);

/* Adds a file of the folder whose identity is `stat`, and takes over `fd`, which may be -1. */
void qfs_sources_add(struct qfs_sources *sources, const char *name, const struct stat *stat,
                     int fd);

/* Whether the folder has a regular file of this name. Either way the set now depends on it. */
bool qfs_sources_find(struct qfs_sources *sources, const char *name);

/*
 * Fails if a file was taken for absent only because looking for it failed. That explains any error
 * set since, which it replaces.
 */
bool qfs_sources_check_lookups(const struct qfs_sources *sources, GError **error);

/* Whether a file of this name has been looked for, found or not. */
bool qfs_sources_has(const struct qfs_sources *sources, const char *name);

/* Finds and opens a file, or returns the one opened before. */
const struct qfs_source *qfs_sources_open(struct qfs_sources *sources, const char *name,
                                          GError **error);

/*
 * If these files are many, finds them, opens them and reads their first bytes, side by side. Any
 * failure shows later. Drop those bytes once the headers have been read.
 */
void qfs_sources_prefetch(struct qfs_sources *sources, const GPtrArray *names);
void qfs_sources_drop_heads(struct qfs_sources *sources);

/* The first of the files that exists, or NULL. */
const struct qfs_source *qfs_sources_first_present(const struct qfs_sources *sources);

/* Closes every descriptor and keeps the identities. */
void qfs_sources_suspend(struct qfs_sources *sources);

/* Opens the files again. Fails with ESTALE if one is no longer what it was. */
bool qfs_sources_resume(struct qfs_sources *sources, GError **error);

/*
 * Whether the path of each of `files`, which are some of the set's, still leads to the same,
 * untouched file, or still to none. `listed` is as for qfs_sources_may_exist().
 */
bool qfs_sources_are_current(const struct qfs_sources *sources, const GPtrArray *files,
                             GHashTable *listed);

/*
 * For after a failure. If a file of the set has changed, that is taken for the cause: the error
 * becomes ESTALE, which asks for another try, and the result is true.
 */
bool qfs_sources_explain_by_change(const struct qfs_sources *sources, GError **error);

/* Reads exactly `size` bytes. They count only once qfs_source_verify() has passed after it. */
bool qfs_source_read(const struct qfs_source *source, void *buffer, size_t size, uint64_t offset,
                     GError **error);

/* Has a range read ahead, without waiting for it. */
void qfs_source_request(const struct qfs_source *source, uint64_t offset, uint64_t size);

/* Whether an open file is read ahead by remote.h. The first call may ask the store. */
bool qfs_source_is_remote(const struct qfs_source *source);

/* Whether that has been so for any file. */
bool qfs_source_any_is_remote(void);

/*
 * Fails if what has been read may be from after a write to the file. Renaming, deleting and chmod
 * do not count.
 */
bool qfs_source_verify(const struct qfs_source *source, GError **error);

/* The same, but it asks even a remote store from which nothing has been read since. */
bool qfs_source_check_unwritten(const struct qfs_source *source, GError **error);

/* Lets go of its descriptor and its streams. */
void qfs_source_close(struct qfs_source *source);

/* Fails if any file of a set that is open has been written to. */
bool qfs_sources_verify(const struct qfs_sources *sources, GError **error);

/* Fails as qfs_source_verify() does, for a caller with other proof. */
bool qfs_source_fail_rewritten(const struct qfs_source *source, GError **error);

/* Reads `size` bytes into a new string. */
char *qfs_source_read_text(const struct qfs_source *source, size_t size, uint64_t offset,
                           GError **error);

/* What tells one state of a file from another, free of padding so that it can be hashed. */
struct qfs_identity {
    uint64_t device, inode, size;
    struct timespec modified, changed;
};

struct qfs_identity qfs_identity_of(const struct stat *stat);
bool qfs_identity_same(const struct stat *a, const struct stat *b);

/* `name` in `folder`, where the folder "." adds nothing. */
char *qfs_path_join(const char *folder, const char *name);

typedef struct qfs_sources qfs_sources;
G_DEFINE_AUTOPTR_CLEANUP_FUNC(qfs_sources, qfs_sources_free)

/* As qfs_fail_in() with the file's path, for errors in content: the others have it already. */
bool qfs_source_blame(const struct qfs_source *source, GError **error);
