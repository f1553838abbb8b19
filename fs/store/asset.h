/*
 * Something in the store that can be opened, as it was at one moment: a file, or a model's weights
 * or documents with all the files behind them. When those change, the store makes a new asset and
 * this one stays as it is for whoever has it open. Assets are reference-counted and thread-safe.
 */
#pragma once

#include "fs/store/content.h"

#include <pthread.h>

enum qfs_asset_kind {
    QFS_ASSET_UNREAD, /* a model that has not been examined */
    QFS_ASSET_FILE,   /* also a model that is plain bf16 already, and an index of nothing */
    QFS_ASSET_MODEL,
    QFS_ASSET_BROKEN,
};

struct qfs_asset {
    _Atomic unsigned references;
    struct qfs_sources *sources;
    char *file; /* in the sources' folder; a model's first part, or its index */
    struct qfs_content_request request;

    /* These never change after qfs_asset_examine(). */
    enum qfs_asset_kind kind;
    struct qfs_summary summary; /* a model's */
    char *problem;              /* why it is broken: one printable line */
    gint64 retry_at; /* for a problem that may pass while the files stay the same; else 0 */
    bool is_stale_index;

    _Atomic bool read_failed; /* so that only the first failure is logged */

    pthread_mutex_t lock;
    unsigned users;
    struct qfs_content *content; /* a model's; stays in place while it has users */
};

struct qfs_asset *qfs_asset_new_file(const struct qfs_root *root, const char *folder,
                                     const char *file, const struct stat *stat);
struct qfs_asset *qfs_asset_new_model(const struct qfs_root *root, const char *folder,
                                      const char *file, struct qfs_content_request request);

/* For files that an earlier worker had open: takes over `sources`, and starts with `users`. */
struct qfs_asset *qfs_asset_new_held(struct qfs_sources *sources, const char *file,
                                     struct qfs_content_request request, unsigned users);

/* Examines such an asset. It is broken unless it is of that kind, with a member of that size. */
void qfs_asset_expect(struct qfs_asset *asset, enum qfs_asset_kind kind, unsigned member,
                      uint64_t size);

struct qfs_asset *qfs_asset_ref(struct qfs_asset *asset);
void qfs_asset_unref(struct qfs_asset *asset);

/* Reads a model's headers unless that has been done. Returns true if this call did it. */
bool qfs_asset_examine(struct qfs_asset *asset);

/* Whether an examined asset is still what the store holds. */
bool qfs_asset_is_current(const struct qfs_asset *asset);

/* Holds its files open, and a model's content in memory. Fails with ESTALE if they have changed. */
bool qfs_asset_open(struct qfs_asset *asset, GError **error);
void qfs_asset_close(struct qfs_asset *asset);

/* Frees the content of a model that nobody has open. The next open makes it again. */
void qfs_asset_trim(struct qfs_asset *asset);

typedef struct qfs_asset qfs_asset;
G_DEFINE_AUTOPTR_CLEANUP_FUNC(qfs_asset, qfs_asset_unref)
