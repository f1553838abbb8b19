/* The names in one folder of the store, as read at one moment. Immutable and reference-counted. */
#pragma once

#include "codec/model/name.h"

struct qfs_listing {
    _Atomic unsigned references;
    struct stat stat;
    gint64 read_at;
    GPtrArray *names; /* sorted */
    /*
     * Each family name to the files that may be models and could compete for a view's name: a
     * GPtrArray with the name of each one's first part.
     */
    GHashTable *families;
    GPtrArray *indexes; /* the names of those that are an index of shards */
};

struct qfs_listing *qfs_listing_read(const struct qfs_root *root, const char *folder,
                                     GError **error);
struct qfs_listing *qfs_listing_ref(struct qfs_listing *listing);
void qfs_listing_unref(struct qfs_listing *listing);

typedef struct qfs_listing qfs_listing;
G_DEFINE_AUTOPTR_CLEANUP_FUNC(qfs_listing, qfs_listing_unref)
