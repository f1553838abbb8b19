#include "codec/model/parts.h"

#include "codec/base/limits.h"
#include "codec/base/text.h"
#include "codec/model/side_file.h"

#include <stdlib.h>
#include <string.h>

static bool fail_too_many(const struct qfs_sources *sources, const char *file, GError **error)
{
    g_autofree char *path = qfs_path_join(sources->folder, file);

    return qfs_fail(error, "%s: it has more parts than the limit of %d", path, QFS_PARTS_MAX);
}

static void add_numbered(GPtrArray *parts, struct qfs_sources *sources, const char *file,
                         const struct qfs_model_name *name)
{
    for (unsigned part = 1; part == 1 || part <= MIN(name->parts, QFS_PARTS_MAX + 1); part++)
        g_ptr_array_add(parts, qfs_model_name_part(file, name, part));

    g_autofree char *zeroth = qfs_model_name_part(file, name, 0);

    /* Some publishers count from zero. */
    if (name->parts && qfs_sources_find(sources, parts->pdata[0]) &&
        qfs_sources_find(sources, zeroth))
        g_ptr_array_insert(parts, 0, g_steal_pointer(&zeroth));
}

static int compare_names(const void *a, const void *b)
{
    return strverscmp(*(char *const *)a, *(char *const *)b);
}

static bool add_listed(GPtrArray *parts, struct qfs_sources *sources, const char *file,
                       GError **error)
{
    g_autoptr(GHashTable) seen = g_hash_table_new(qfs_text_hash, g_str_equal);
    g_autoptr(cJSON) index = NULL;
    const cJSON *item;

    if (!qfs_side_file_json(sources, file, &index, error))
        return false;
    cJSON_ArrayForEach(item, qfs_json_get(index, "weight_map"))
    {
        if (!cJSON_IsString(item) || strchr(item->valuestring, '/') ||
            strlen(item->valuestring) > NAME_MAX) {
            g_autofree char *path = qfs_path_join(sources->folder, file);

            return qfs_fail(error, "%s: its weight_map should name files in the same folder", path);
        }
        if (parts->len <= QFS_PARTS_MAX && g_hash_table_add(seen, item->valuestring))
            g_ptr_array_add(parts, g_strdup(item->valuestring));
    }
    g_ptr_array_sort(parts, compare_names);
    return true;
}

/*
 * Quantizers often copy the original's index beside files of their own. As in transformers, a file
 * that stands alone under the same name wins.
 */
static bool is_stale(const GPtrArray *parts, guint present, struct qfs_sources *sources,
                     const char *file)
{
    g_autofree char *alone = g_strndup(file, strlen(file) - strlen(QFS_INDEX_SUFFIX));

    return present == 0 ||
           (qfs_sources_find(sources, alone) &&
            !g_ptr_array_find_with_equal_func((GPtrArray *)parts, alone, g_str_equal, NULL)) ||
           (parts->len == 1 && g_str_equal(parts->pdata[0], alone));
}

/* aria2 gives a file its full size at once, and fills it in later. */
static bool check_downloaded(struct qfs_sources *sources, const GPtrArray *parts, GError **error)
{
    for (guint i = 0; i < parts->len; i++) {
        g_autofree char *control = g_strconcat(parts->pdata[i], ".aria2", NULL);
        g_autofree char *path = qfs_path_join(sources->folder, parts->pdata[i]);

        if (qfs_sources_find(sources, parts->pdata[i]) && qfs_sources_find(sources, control))
            return qfs_fail(error, "%s: it is still being downloaded, as %s is beside it", path,
                            control);
    }
    return true;
}

GPtrArray *qfs_parts_find(struct qfs_sources *sources, const char *file,
                          const struct qfs_model_name *name, GError **error)
{
    g_autoptr(GPtrArray) parts = g_ptr_array_new_with_free_func(g_free);
    guint present = 0;
    guint missing = 0;

    if (!name->is_index)
        add_numbered(parts, sources, file, name);
    else if (!add_listed(parts, sources, file, error))
        return NULL;
    for (guint i = 0; i < parts->len; i++) {
        if (qfs_sources_find(sources, parts->pdata[i]))
            present++;
        else if (!missing)
            missing = i + 1;
    }
    if (parts->len > QFS_PARTS_MAX)
        return qfs_null(fail_too_many(sources, parts->pdata[0], error));

    bool stale = name->is_index && is_stale(parts, present, sources, file);
    g_autofree char *path =
        qfs_path_join(sources->folder, stale || !missing ? file : parts->pdata[missing - 1]);

    if (stale)
        return qfs_null(qfs_fail_as(error, QFS_ESTALE_INDEX,
                                    "%s: it is not the index of any shards here", path));
    if (missing && (name->parts || name->is_index))
        return qfs_null(qfs_fail(error, "%s: part %u of %u is missing; download it", path, missing,
                                 parts->len));
    return check_downloaded(sources, parts, error) ? g_steal_pointer(&parts) : NULL;
}

char *qfs_parts_leader(const char *folder, const char *file)
{
    g_autofree char *family = qfs_model_name_family(file);
    const char *stems[] = {family, "model"};

    for (size_t i = 0; i < G_N_ELEMENTS(stems); i++) {
        g_autoptr(qfs_sources) sources = qfs_sources_new(NULL, folder);
        g_autofree char *index = g_strconcat(stems[i], ".safetensors" QFS_INDEX_SUFFIX, NULL);
        g_autoptr(GError) error = NULL;
        g_autoptr(GPtrArray) parts =
            qfs_parts_find(sources, index, &(struct qfs_model_name){.is_index = true}, &error);

        if ((parts || error->code == QFS_EINVALID) && qfs_sources_has(sources, file))
            return g_steal_pointer(&index);
    }
    return g_strdup(file);
}
