#include "fs/cli/export_folder.h"

#include "codec/model/folder/folder.h"
#include "codec/model/ollama/manifest.h"
#include "fs/catalog/opened.h"
#include "fs/cli/export_view.h"
#include "fs/output/folder.h"
#include "fs/tree/folder/ollama_folder.h"
#include "fs/tree/tree.h"

#include <string.h>

enum {
    BUFFER_SIZE = 1 << 20,
};

struct file {
    char *name; /* from the top of the folder */
    struct qfs_entry *entry;
};

/* All is listed before anything is written, as the output may lie inside the model's folder. */
struct contents {
    struct qfs_store *store;
    struct qfs_output_folder *output;
    struct qfs_identity replaced; /* the empty directory that is named as the output, if any */
    GArray *files;
    uint64_t size;
};

static void file_clear(void *pointer)
{
    struct file *file = pointer;

    g_free(file->name);
    qfs_entry_unref(file->entry);
}

/* A mount shows a text in place of weights that it cannot give, which is no result for an export.
 */
static bool check_not_refusal(const struct qfs_entry *entry, GError **error)
{
    if (entry->kind != QFS_ENTRY_TEXT)
        return true;
    if (g_str_has_suffix(entry->name, ".error"))
        return qfs_fail(error, "%s", entry->text);
    return !g_str_equal(entry->name, QFS_UNLOADABLE_NAME) ||
           qfs_fail(error, "%s: %.*s `qfs export -o FILE` writes its tensors alone",
                    qfs_sources_first_present(entry->version->sources)->path,
                    (int)strcspn(entry->text, "\n"), entry->text);
}

static bool list(struct contents *contents, struct qfs_entry *directory, const char *path,
                 GError **error)
{
    g_autoptr(GPtrArray) entries = qfs_tree_list(contents->store, directory, error);

    for (guint i = 0; entries && i < entries->len; i++) {
        struct qfs_entry *entry = entries->pdata[i];
        g_autofree char *name = qfs_path_join(path, entry->name);

        if (!check_not_refusal(entry, error))
            return false;
        if (!S_ISDIR(entry->stat.st_mode)) {
            struct file file = {g_steal_pointer(&name), qfs_entry_ref(entry)};

            g_array_append_val(contents->files, file);
            contents->size += (uint64_t)entry->stat.st_size;
        } else if (!entry->mirrors.inode || entry->mirrors.inode != contents->replaced.inode ||
                   entry->mirrors.device != contents->replaced.device) {
            qfs_output_folder_add_subfolder(contents->output, name);
            if (!list(contents, entry, name, error))
                return false;
        }
    }
    return entries != NULL;
}

static bool copy_stored(struct qfs_export *export, struct qfs_output_file *output,
                        const struct qfs_source *source, GError **error)
{
    uint64_t size = (uint64_t)source->stat.st_size;
    g_autofree char *buffer = g_malloc(MIN(size, BUFFER_SIZE));

    for (uint64_t at = 0; at < size; at += BUFFER_SIZE) {
        size_t count = MIN(size - at, BUFFER_SIZE);

        if (!qfs_source_read(source, buffer, count, at, error) ||
            !qfs_export_bytes(export, output, buffer, count, error))
            return false;
    }
    return qfs_source_verify(source, error);
}

static bool write_file(struct qfs_export *export, struct qfs_output_folder *folder,
                       const struct file *file, GError **error)
{
    const struct qfs_entry *entry = file->entry;
    struct qfs_output_file *output = qfs_output_folder_add_file(
        folder, file->name, (entry->stat.st_mode & ACCESSPERMS) | S_IRUSR | S_IWUSR, error);

    if (!output)
        return false;
    if (!qfs_entry_holds_files(entry))
        return qfs_export_bytes(export, output, entry->text, (size_t)entry->stat.st_size, error);
    if (!qfs_version_open(entry->version, error))
        return false;

    bool ok = entry->kind == QFS_ENTRY_VIEW
                  ? qfs_export_view(export, output, qfs_entry_keyed_view(entry)->view, error)
                  : copy_stored(export, output, qfs_sources_first_present(entry->version->sources),
                                error);

    qfs_version_close(entry->version);
    return ok;
}

static bool write_files(const struct contents *contents, const struct qfs_engine_options *options,
                        GError **error)
{
    g_autoptr(qfs_engine) engine = qfs_engine_new(options, error);

    if (!engine)
        return false;

    struct qfs_export export = {engine, qfs_progress_begin(contents->size)};
    bool ok = true;

    for (guint i = 0; ok && i < contents->files->len; i++)
        ok = write_file(&export, contents->output, &g_array_index(contents->files, struct file, i),
                        error);
    qfs_progress_end(&export.progress, export.written);
    return ok;
}

/* Returns its root. */
static struct qfs_entry *open_store(const char *path, struct qfs_model_options options,
                                    struct qfs_store **store, GError **error)
{
    *store = qfs_store_open(path, (struct qfs_store_options){options}, error);
    return *store ? qfs_entry_of_root(*store, error) : NULL;
}

/*
 * The entry is made and not looked up, since a real file may have its name, as an earlier export
 * does. A plain model gets the folder that it would have if it needed one.
 */
static struct qfs_entry *open_model(const char *path, struct qfs_model_options options,
                                    struct qfs_store **store, GError **error)
{
    options.views_plain = true;

    g_autoptr(qfs_opened) opened = qfs_opened_new(path, options, error);
    g_autoptr(qfs_entry) root =
        opened ? open_store(opened->sources->folder, options, store, error) : NULL;
    g_autoptr(GArray) found = root ? qfs_opened_scan(opened, (*store)->catalog, error) : NULL;

    if (!found)
        return NULL;

    const struct qfs_found_model *model = &g_array_index(found, struct qfs_found_model, 0);
    g_auto(qfs_entry_list) beside = qfs_entry_list_make(*store, root, NULL);

    return qfs_entry_of_model_folder(&beside, model->label, model->label, model->version);
}

static struct qfs_entry *open_pipeline(const char *folder, struct qfs_model_options options,
                                       struct qfs_store **store, GError **error)
{
    g_autoptr(qfs_entry) root = open_store(folder, options, store, error);
    g_auto(qfs_entry_list) beside = qfs_entry_list_make(*store, root, NULL);

    return root ? qfs_entry_of_twin(&beside, ".", root) : NULL;
}

/* `manifest` is an absolute path, which ends with manifests/HOST/NAMESPACE/NAME/TAG. */
static struct qfs_entry *open_tag(const char *manifest, struct qfs_model_options options,
                                  struct qfs_store **store, GError **error)
{
    const char *end = manifest + strlen(manifest);

    for (int i = 0; i < QFS_OLLAMA_DEPTH + 2; i++)
        end = memrchr(manifest, '/', (size_t)(end - manifest));

    g_autofree char *top = g_strndup(manifest, (size_t)(end + 1 - manifest));
    g_autoptr(qfs_entry) root = open_store(top, options, store, error);
    g_auto(qfs_entry_list) beside = qfs_entry_list_make(*store, root, NULL);

    if (!root || !qfs_ollama_folder_add(&beside, ".", end + 1, error))
        return NULL;
    if (beside.entries->len == 0)
        return qfs_null(qfs_fail_as(error, ENOENT, "%s: there is no such tag", manifest));

    struct qfs_entry *folder = beside.entries->pdata[0];

    return check_not_refusal(folder, error) ? qfs_entry_ref(folder) : NULL;
}

static struct qfs_entry *open_top(const char *path, struct qfs_model_options options,
                                  struct qfs_store **store, GError **error)
{
    g_autofree char *folder = qfs_opened_folder(path);
    g_autofree char *index = qfs_path_join(folder, QFS_PIPELINE_INDEX_NAME);
    g_autofree char *absolute = g_canonicalize_filename(path, NULL);
    g_autofree char *parent = g_path_get_dirname(absolute);

    if (g_file_test(index, G_FILE_TEST_EXISTS))
        return open_pipeline(folder, options, store, error);
    return qfs_manifest_folder_is(NULL, parent) ? open_tag(absolute, options, store, error)
                                                : open_model(path, options, store, error);
}

bool qfs_export_folder(const char *model, const char *output_path,
                       const struct qfs_arguments *arguments, GError **error)
{
    g_autoptr(qfs_store) store = NULL;
    g_autoptr(qfs_entry) top = open_top(model, arguments->model, &store, error);
    g_autoptr(qfs_output_folder) output = top ? qfs_output_folder_open(output_path, error) : NULL;
    g_autoptr(GArray) files = g_array_new(FALSE, FALSE, sizeof(struct file));
    struct contents contents = {store, output, .files = files};
    struct stat replaced;

    g_array_set_clear_func(files, file_clear);
    if (stat(output_path, &replaced) == 0)
        contents.replaced = qfs_identity_of(&replaced);
    return output && list(&contents, top, ".", error) &&
           write_files(&contents, &arguments->engine, error) &&
           qfs_output_folder_commit(output, error);
}
