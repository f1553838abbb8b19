/*
 * Something in the store that can be opened, as it was at one moment: a file, or a model with all
 * the files behind it. When those change, the store makes a new asset and this one stays as it is
 * for whoever has it open. Assets are reference-counted and thread-safe.
 */
#pragma once

#include "fs/read/image.h"

#include <pthread.h>

enum qfs_asset_kind {
    QFS_ASSET_UNREAD, /* a model that has not been examined */
    QFS_ASSET_FILE,   /* also a model that is plain bf16 already */
    QFS_ASSET_MODEL,
    QFS_ASSET_BROKEN,
};

struct qfs_asset {
    struct qfs_sources *sources;
    char *file; /* in the sources' folder; a model's first part */

    /* These never change after qfs_asset_examine(). */
    enum qfs_asset_kind kind;
    char *format;
    char *problem; /* why it is broken: one printable line */
    uint64_t stored_size, view_size;
    unsigned tensor_count;
    gint64 retry_at; /* for a problem that may pass while the files stay the same; else 0 */

    _Atomic bool read_failed; /* so that only the first failure is logged */

    pthread_mutex_t lock;
    unsigned users;
    struct qfs_image *image; /* a model's; stays in place while it has users */
};

struct qfs_asset *qfs_asset_new_file(int root, const char *folder, const char *file,
                                     const struct stat *stat);
struct qfs_asset *qfs_asset_new_model(int root, const char *folder, const char *file);
struct qfs_asset *qfs_asset_ref(struct qfs_asset *asset);
void qfs_asset_unref(struct qfs_asset *asset);

/* Reads a model's headers unless that has been done. Returns true if this call did it. */
bool qfs_asset_examine(struct qfs_asset *asset);

/* Whether an examined asset is still what the store holds. */
bool qfs_asset_is_current(const struct qfs_asset *asset);

/* Holds its files open, and a model's image in memory. Fails with ESTALE if they have changed. */
bool qfs_asset_open(struct qfs_asset *asset, GError **error);
void qfs_asset_close(struct qfs_asset *asset);

/* Frees the image of a model that nobody has open. The next open parses it again. */
void qfs_asset_trim(struct qfs_asset *asset);

typedef struct qfs_asset qfs_asset;
G_DEFINE_AUTOPTR_CLEANUP_FUNC(qfs_asset, qfs_asset_unref)
