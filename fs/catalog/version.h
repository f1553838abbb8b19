/*
 * A file of the store, or a model with all the files behind it, as it was at one moment. It has one
 * parse and one set of descriptors, however many inodes show it. When its files change the catalog
 * makes a new version, and this one stays as it is for whoever has it open. Versions are
 * reference-counted and thread-safe.
 */
#pragma once

#include "fs/catalog/document_set.h"
#include "fs/catalog/folder_snapshot.h"

enum qfs_version_kind {
    QFS_VERSION_UNREAD, /* it has not been examined */
    QFS_VERSION_PLAIN,  /* any other file; also a model that is plain bf16 already */
    QFS_VERSION_MODEL,
    QFS_VERSION_BROKEN,
};

/* How many of a large model's files are looked at, to tell whether it has changed. */
enum qfs_check {
    /* Its first part and its side files; but all of them if any name in its folder has changed. */
    QFS_CHECK_KEY_FILES,
    QFS_CHECK_ALL_FILES,
};

struct qfs_version {
    _Atomic unsigned references;
    uint64_t id; /* no other version of this mount has it, in any worker */
    struct qfs_sources *sources;
    char *file; /* in the sources' folder; a model's first part, or its index */
    struct qfs_model_options options;
    struct qfs_projectors *given; /* unless NULL: in place of the projectors in its folder */

    /* These never change after qfs_version_examine(). */
    _Atomic(enum qfs_version_kind) kind;
    struct qfs_summary summary; /* a model's */
    GPtrArray *key_files;       /* of its sources: all, unless it has many parts */
    uint64_t files_digest;      /* of the identities of all its sources */
    char *problem;              /* why it is broken: one printable line */
    gint64 retry_at;   /* for a problem that may pass while the files stay the same; else 0 */
    bool is_left_over; /* it is an index or a piece that stands for no model */
    uint64_t projectors_digest; /* of the names that its projector was sought among */
    struct qfs_sources *tried;  /* unless NULL: the files that the search looked at */

    _Atomic bool is_stale;           /* its files are known to have changed */
    _Atomic bool read_failed;        /* so that only the first failure is logged */
    _Atomic gint64 checked_at;       /* the time of the last snapshot that all its files matched */
    _Atomic uint64_t checked_folder; /* and a digest of that folder's identity */

    pthread_mutex_t lock; /* of the rest, and of the sources' descriptors */
    _Atomic unsigned users;
    struct qfs_parsed_model *parsed; /* stays in place while it has users */
    struct qfs_document_set *documents;
};

struct qfs_version *qfs_version_new_plain(const struct qfs_root *root, const char *folder,
                                          const char *file, const struct stat *stat);
struct qfs_version *qfs_version_new(const struct qfs_root *root, const char *folder,
                                    const char *file, struct qfs_model_options options);
struct qfs_version *qfs_version_ref(struct qfs_version *version);
void qfs_version_unref(struct qfs_version *version);

/* What another process needs, besides the sources, to make an open version again. */
GBytes *qfs_version_record(const struct qfs_version *version);

/*
 * The caller adds the sources that were held open, and the users. Once examined, it is broken
 * unless they still give the same views, whatever has become of their names.
 */
struct qfs_version *qfs_version_from_record(GBytes *record, const struct qfs_root *root,
                                            struct qfs_model_options options);

/* Reads its headers, and returns true, unless that has been done. `snapshot` may be NULL. */
bool qfs_version_examine(struct qfs_version *version, const struct qfs_snapshot *snapshot);

/* Whether an examined version is still what its folder, which has this `snapshot`, holds. */
bool qfs_version_is_current(struct qfs_version *version, const struct qfs_snapshot *snapshot,
                            enum qfs_check check);

/* Holds its files open, and a model in memory. Fails with ESTALE if they have changed. */
bool qfs_version_open(struct qfs_version *version, GError **error);
void qfs_version_close(struct qfs_version *version);

/*
 * The current documents of a model's folder, or those of a side file. `*is_new` is set if they had
 * to be made. Fails with ESTALE if the model has changed.
 */
struct qfs_document_set *qfs_version_documents(struct qfs_version *version,
                                               const struct qfs_snapshot *snapshot, bool *is_new,
                                               GError **error);

/* Roughly the memory that qfs_version_trim() would free. */
uint64_t qfs_version_memory(struct qfs_version *version);

/* Frees what is large and can be made again, unless somebody has it open. False if it is busy. */
bool qfs_version_trim(struct qfs_version *version);

typedef struct qfs_version qfs_version;
G_DEFINE_AUTOPTR_CLEANUP_FUNC(qfs_version, qfs_version_unref)
