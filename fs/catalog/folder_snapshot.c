#include "fs/catalog/folder_snapshot.h"

#include "codec/base/scope.h"
#include "codec/base/text.h"
#include "codec/model/ollama/manifest.h"

#include <dirent.h>
#include <string.h>

G_DEFINE_AUTOPTR_CLEANUP_FUNC(DIR, closedir)

/* The name of the first part of the model that `file` belongs to. `files` are all the candidates.
 */
static char *first_part(GHashTable *files, const char *file, const struct qfs_model_name *name)
{
    g_autofree char *padded = qfs_model_name_part(file, name, 1, true);

    if (qfs_model_name_is_padded(file, name) || g_hash_table_contains(files, padded))
        return g_steal_pointer(&padded);
    return qfs_model_name_part(file, name, 1, false);
}

/* `seen` has the first part of each model so far, and `leaders` has them in order. */
static void add_candidate(struct qfs_snapshot *snapshot, GHashTable *files, GHashTable *seen,
                          GPtrArray *leaders, const char *file)
{
    struct qfs_model_name name;

    if (!qfs_model_name_parse(file, &name))
        return;

    g_autofree char *family = qfs_model_name_family(file);
    g_autofree char *first = first_part(files, file, &name);
    GPtrArray *members = g_hash_table_lookup(snapshot->families, family);

    if (name.is_index)
        g_ptr_array_add(snapshot->indexes, g_strdup(file));
    if (!members) {
        members = g_ptr_array_new_with_free_func(g_free);
        g_hash_table_insert(snapshot->families, g_steal_pointer(&family), members);
    }
    if (g_hash_table_contains(seen, first))
        return;
    g_hash_table_add(seen, first);
    g_ptr_array_add(leaders, first);
    g_ptr_array_add(members, g_steal_pointer(&first));
}

static int compare_names(const void *a, const void *b)
{
    return strcmp(*(char *const *)a, *(char *const *)b);
}

/* What a folder is called in the one above; or NULL. */
static char *name_of(int folder)
{
    g_autofree char *handle = qfs_root_handle(folder);
    g_autofree char *real = g_file_read_link(handle, NULL);

    return real ? g_path_get_basename(real) : NULL;
}

static struct qfs_snapshot *read_names(const struct qfs_root *root, const char *folder,
                                       char **own_name, GError **error)
{
    g_autoptr(qfs_snapshot) snapshot = qfs_snapshot_ref(g_new0(struct qfs_snapshot, 1));
    qfs_autoclose int found = qfs_root_find(root, folder, &snapshot->stat, NULL);

    if (found >= 0 && !S_ISDIR(snapshot->stat.st_mode))
        return qfs_null(qfs_fail_as(error, ENOTDIR, "%s: it is not a folder", folder));

    qfs_autoclose int fd = found >= 0 ? qfs_root_reopen(found) : -1;
    g_autoptr(DIR) directory = fd >= 0 ? fdopendir(fd) : NULL;

    if (!directory)
        return qfs_null(qfs_fail_errno(error, "%s: cannot list it", folder));
    fd = -1;
    *own_name = name_of(found);
    snapshot->folder = g_strdup(folder);
    snapshot->read_at = g_get_monotonic_time();
    snapshot->listed = qfs_sources_new_listing();
    snapshot->names = g_ptr_array_new_with_free_func(g_free);
    snapshot->indexes = g_ptr_array_new_with_free_func(g_free);
    snapshot->families = g_hash_table_new_full(qfs_text_hash, g_str_equal, g_free,
                                               (GDestroyNotify)g_ptr_array_unref);

    /* The Hugging Face cache notes there, as empty files, what a repository does not have. */
    g_autofree char *enclosed = g_strconcat("/", folder, "/", NULL);
    bool has_models = !strstr(enclosed, "/.no_exist/") && !qfs_manifest_folder_is(root, folder);
    g_autoptr(GHashTable) seen = g_hash_table_new(qfs_text_hash, g_str_equal);
    g_autoptr(GHashTable) files = g_hash_table_new(qfs_text_hash, g_str_equal);
    g_autoptr(GPtrArray) leaders = g_ptr_array_new();
    const struct dirent *item;

    while (errno = 0, (item = readdir(directory))) {
        if (strcmp(item->d_name, ".") == 0 || strcmp(item->d_name, "..") == 0)
            continue;
        g_ptr_array_add(snapshot->names, g_strdup(item->d_name));
        if (has_models &&
            (item->d_type == DT_REG || item->d_type == DT_LNK || item->d_type == DT_UNKNOWN))
            g_hash_table_add(files, snapshot->names->pdata[snapshot->names->len - 1]);
    }
    if (errno)
        return qfs_null(qfs_fail_errno(error, "%s: cannot list it", folder));
    g_ptr_array_sort(snapshot->names, compare_names);
    for (guint i = 0; i < snapshot->names->len; i++) {
        g_hash_table_add(snapshot->listed, snapshot->names->pdata[i]);
        if (g_hash_table_contains(files, snapshot->names->pdata[i]))
            add_candidate(snapshot, files, seen, leaders, snapshot->names->pdata[i]);
    }
    snapshot->projectors = qfs_projectors_new(leaders);
    return g_steal_pointer(&snapshot);
}

struct qfs_snapshot *qfs_snapshot_read(const struct qfs_root *root, const char *folder,
                                       GError **error)
{
    g_autofree char *name = NULL;
    g_autoptr(qfs_snapshot) snapshot = read_names(root, folder, &name, error);

    if (!snapshot || snapshot->projectors || !name || !qfs_projectors_may_be_above(name))
        return g_steal_pointer(&snapshot);

    g_autoptr(GError) failure = NULL;
    g_autofree char *unused = NULL;
    g_autofree char *path = qfs_path_join(folder, "..");
    g_autoptr(qfs_snapshot) above = read_names(root, path, &unused, &failure);

    if (above)
        snapshot->projectors = qfs_projectors_from_above(above->projectors, name);
    else if (qfs_error_is_surely_transient(failure->code))
        return qfs_null(qfs_fail_as(error, failure->code, "%s", failure->message));
    return g_steal_pointer(&snapshot);
}

bool qfs_snapshot_has(const struct qfs_snapshot *snapshot, const char *name)
{
    return snapshot->names->len > 0 &&
           bsearch(&name, snapshot->names->pdata, snapshot->names->len, sizeof name, compare_names);
}

bool qfs_snapshot_has_config(const struct qfs_snapshot *snapshot)
{
    return qfs_snapshot_has(snapshot, "config.json") || qfs_snapshot_has(snapshot, "params.json") ||
           qfs_snapshot_has(snapshot, "adapter_config.json");
}

bool qfs_snapshot_is_checkpoint(const struct qfs_snapshot *snapshot)
{
    for (guint i = 0; i < snapshot->names->len; i++) {
        const char *name = snapshot->names->pdata[i];

        if (g_str_has_suffix(name, ".safetensors") || g_str_has_suffix(name, ".bin"))
            return qfs_snapshot_has_config(snapshot);
    }
    return false;
}

struct qfs_snapshot *qfs_snapshot_ref(struct qfs_snapshot *snapshot)
{
    snapshot->references++;
    return snapshot;
}

void qfs_snapshot_unref(struct qfs_snapshot *snapshot)
{
    if (--snapshot->references > 0)
        return;
    g_clear_pointer(&snapshot->listed, g_hash_table_unref);
    g_clear_pointer(&snapshot->names, g_ptr_array_unref);
    g_clear_pointer(&snapshot->indexes, g_ptr_array_unref);
    g_clear_pointer(&snapshot->families, g_hash_table_unref);
    g_clear_pointer(&snapshot->projectors, qfs_projectors_free);
    g_free(snapshot->folder);
    g_free(snapshot);
}
