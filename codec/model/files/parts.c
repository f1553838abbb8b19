#include "codec/model/files/parts.h"

#include "codec/base/limits.h"
#include "codec/base/text.h"
#include "codec/container/gguf_field.h"
#include "codec/model/files/download.h"
#include "codec/model/files/side_file.h"

#include <inttypes.h>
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
    g_autofree char *padded = qfs_model_name_part(file, name, 1, true);
    bool is_padded = qfs_model_name_is_padded(file, name) || qfs_sources_find(sources, padded);

    for (unsigned part = 1; part == 1 || part <= MIN(name->parts, QFS_PARTS_MAX + 1); part++)
        g_ptr_array_add(parts, qfs_model_name_part(file, name, part, is_padded));

    g_autofree char *zeroth = qfs_model_name_part(file, name, 0, is_padded);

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
                       cJSON **index, GError **error)
{
    g_autoptr(GHashTable) seen = g_hash_table_new(qfs_text_hash, g_str_equal);
    const cJSON *item;

    if (!qfs_side_file_json(sources, file, index, error))
        return false;
    cJSON_ArrayForEach(item, qfs_json_get(*index, "weight_map"))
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

/* Hosts limit the size of a file, so some publishers cut one at arbitrary bytes. */
static bool fail_piece(struct qfs_sources *sources, const char *file,
                       const struct qfs_model_name *name, GError **error)
{
    g_autofree char *whole = g_strndup(file, name->piece_at);
    g_autofree char *path = qfs_path_join(sources->folder, file);

    return qfs_fail_as(error, qfs_sources_find(sources, whole) ? QFS_ELEFT_OVER : QFS_EINVALID,
                       "%s: it is the first piece of a file that was cut up; join the pieces in "
                       "order with `cat`, as %s",
                       path, whole);
}

/* The names of the parts. `*index` is set if the file is one. */
static GPtrArray *find_parts(struct qfs_sources *sources, const char *file,
                             const struct qfs_model_name *name, cJSON **index, GError **error)
{
    g_autoptr(GPtrArray) parts = g_ptr_array_new_with_free_func(g_free);
    guint present = 0;
    guint missing = 0;

    if (name->piece_at)
        return qfs_null(fail_piece(sources, file, name, error));
    if (!name->is_index)
        add_numbered(parts, sources, file, name);
    else if (!add_listed(parts, sources, file, index, error))
        return NULL;
    if (parts->len <= QFS_PARTS_MAX)
        qfs_sources_prefetch(sources, parts);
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
        return qfs_null(
            qfs_fail_as(error, QFS_ELEFT_OVER, "%s: it is not the index of any shards here", path));
    if (missing && (name->parts || name->is_index))
        return qfs_null(qfs_fail(error, "%s: part %u of %u is missing; download it", path, missing,
                                 parts->len));
    return g_steal_pointer(&parts);
}

/* A part that was renamed would otherwise pass for a whole model. */
static bool check_gguf_split(const struct qfs_container *container, unsigned parts, GError **error)
{
    uint64_t stated_parts = qfs_gguf_count(container, "split.count", 0);
    uint64_t stated_tensors =
        qfs_gguf_count(container, "split.tensors.count", container->tensors->len);

    if (stated_parts > 1 && stated_parts != parts)
        return qfs_fail(error,
                        "it is one of %" PRIu64
                        " split parts, whose names must end like -00001-of-%05" PRIu64 ".gguf",
                        stated_parts, stated_parts);
    if (stated_parts > 1 && stated_tensors != container->tensors->len)
        return qfs_fail(error, "its split parts hold %u tensors and should hold %" PRIu64,
                        container->tensors->len, stated_tensors);
    return true;
}

bool qfs_parts_read(struct qfs_container *container, struct qfs_sources *sources, const char *file,
                    const struct qfs_model_name *name, GError **error)
{
    g_autoptr(cJSON) index = NULL;
    g_autoptr(GPtrArray) parts = find_parts(sources, file, name, &index, error);
    bool ok = parts && qfs_download_check(sources, parts, error);

    for (guint i = 0; ok && i < parts->len; i++) {
        const struct qfs_source *source = qfs_sources_open(sources, parts->pdata[i], error);

        ok = source && qfs_container_read(container, source, error);
    }
    qfs_sources_drop_heads(sources);
    return ok && qfs_container_settle(container, qfs_json_get(index, "weight_map"), error) &&
           (check_gguf_split(container, name->parts, error) ||
            qfs_source_blame(container->first_source, error));
}

/* Returns the code of the error that finding an index's parts gives, or 0. */
static int try_index(struct qfs_sources *sources, const char *file)
{
    g_autoptr(GError) error = NULL;
    g_autoptr(cJSON) index = NULL;
    g_autoptr(GPtrArray) parts =
        find_parts(sources, file, &(struct qfs_model_name){.is_index = true}, &index, &error);

    return parts ? 0 : error->code;
}

char *qfs_parts_leader(const char *folder, const char *file)
{
    g_autofree char *family = qfs_model_name_family(file);
    const char *stems[] = {family, "model"};

    for (size_t i = 0; i < G_N_ELEMENTS(stems); i++) {
        g_autoptr(qfs_sources) sources = qfs_sources_new(NULL, folder);
        g_autofree char *index = g_strconcat(stems[i], ".safetensors" QFS_INDEX_SUFFIX, NULL);
        int code = try_index(sources, index);

        if ((code == 0 || code == QFS_EINVALID) && qfs_sources_has(sources, file))
            return g_steal_pointer(&index);
    }
    return g_strdup(file);
}

bool qfs_parts_is_left_over(const char *folder, const char *file)
{
    g_autoptr(qfs_sources) sources = qfs_sources_new(NULL, folder);
    struct qfs_model_name name;

    return qfs_model_name_parse(file, &name) && name.is_index &&
           try_index(sources, file) == QFS_ELEFT_OVER;
}
