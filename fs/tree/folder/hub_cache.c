#include "fs/tree/folder/hub_cache.h"

#include "codec/base/text.h"
#include "fs/catalog/replacement.h"

#include <string.h>

enum {
    /* A pipeline's weights are one folder down, and a quantization's seldom more than two. */
    DEPTH_MAX = 3,
};

static bool has_replacement(struct qfs_catalog *catalog, const char *folder, unsigned depth)
{
    g_autoptr(GError) failure = NULL;
    g_autoptr(qfs_snapshot) snapshot = qfs_catalog_snapshot(catalog, folder, &failure);
    g_autoptr(GArray) models = snapshot
                                   ? qfs_folder_scan(catalog, snapshot, NULL, QFS_CHECK_KEY_FILES,
                                                     &(bool){false}, &failure)
                                   : NULL;

    /* A client does without a note, so in doubt it is left out. */
    if (!models)
        return qfs_error_is_surely_transient(failure->code);
    for (guint i = 0; i < models->len; i++) {
        if (qfs_replacement_applies(g_array_index(models, struct qfs_found_model, i).version))
            return true;
    }
    for (guint i = 0; depth < DEPTH_MAX && i < snapshot->names->len; i++) {
        g_autofree char *below = qfs_path_join(folder, snapshot->names->pdata[i]);

        if (has_replacement(catalog, below, depth + 1))
            return true;
    }
    return false;
}

bool qfs_hub_cache_note_is_false(struct qfs_catalog *catalog, const char *folder, const char *name)
{
    g_autofree char *kind = g_path_get_basename(folder);

    if (!qfs_is_one_of(kind, "trees|.no_exist"))
        return false;

    g_autofree char *repository = g_path_get_dirname(folder);
    g_autofree char *revision = g_strdup_printf("snapshots/%.*s", (int)strcspn(name, "."), name);
    g_autofree char *path = qfs_path_join(repository, revision);

    return has_replacement(catalog, path, 0);
}
