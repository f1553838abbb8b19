/* The names in one folder of the store, as read at one moment. Immutable and reference-counted. */
#pragma once

#include "codec/model/files/name.h"
#include "codec/model/vision/projectors.h"

/* What a folder's models are known to mean for its other files, in its twin. */
enum qfs_twin_effect {
    QFS_TWIN_UNKNOWN, /* or a model brings documents of its own */
    QFS_TWIN_KEEPS,
    QFS_TWIN_CLEANS,
};

struct qfs_snapshot {
    _Atomic unsigned references;
    char *folder;
    struct stat stat;
    gint64 read_at;
    GPtrArray *names;   /* sorted */
    GHashTable *listed; /* the same; see qfs_sources_may_exist() */
    /*
     * Each family name to the files that may be models and could compete for a view's name: a
     * GPtrArray with the name of each one's first part.
     */
    GHashTable *families;
    GPtrArray *indexes;                        /* the names of those that are an index of shards */
    struct qfs_projectors *projectors;         /* NULL if it has none */
    _Atomic(enum qfs_twin_effect) twin_effect; /* a memo, and all that ever changes */
};

struct qfs_snapshot *qfs_snapshot_read(const struct qfs_root *root, const char *folder,
                                       GError **error);
bool qfs_snapshot_has(const struct qfs_snapshot *snapshot, const char *name);

/* Whether it has the settings of a model, by which loaders take a folder for one. */
bool qfs_snapshot_has_config(const struct qfs_snapshot *snapshot);

/* Whether it also has weights that they read. They may then load every *.safetensors in it. */
bool qfs_snapshot_is_checkpoint(const struct qfs_snapshot *snapshot);

struct qfs_snapshot *qfs_snapshot_ref(struct qfs_snapshot *snapshot);
void qfs_snapshot_unref(struct qfs_snapshot *snapshot);

typedef struct qfs_snapshot qfs_snapshot;
G_DEFINE_AUTOPTR_CLEANUP_FUNC(qfs_snapshot, qfs_snapshot_unref)
