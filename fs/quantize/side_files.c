#include "fs/quantize/side_files.h"

#include "codec/base/text.h"
#include "codec/encode/output_layout.h"
#include "codec/model/files/side_file.h"
#include "codec/model/folder/belonging.h"
#include "codec/model/folder/config.h"
#include "codec/model/folder/folder.h"
#include "fs/catalog/folder_snapshot.h"

enum {
    /* Subfolders are followed no deeper, since links may form a loop. */
    DEPTH_MAX = 8,
};

/* Where nothing shows that a folder is the model's own, its other files may be anything. */
static const char *const sure_names[] = {"*tokenizer*",     "*_tokens*.json", "*config.json",
                                         "vocab.*",         "merges.txt",     "spiece.model",
                                         "chat_template.*", "params.json",    NULL};

struct search {
    struct qfs_opened *opened;
    unsigned kinds;
    GArray *documents;
};

/* An earlier output, or another precision, may have been put in a subfolder of the model's. */
static bool is_other_form(const struct search *search, const char *path,
                          const struct qfs_snapshot *snapshot)
{
    g_autoptr(qfs_sources) sources = qfs_sources_new(NULL, path);
    g_autoptr(cJSON) config = NULL;
    const char *type = qfs_json_string(qfs_json_get(search->opened->model->config, "model_type"));

    for (guint i = 0; i < snapshot->names->len; i++) {
        if (g_str_has_suffix(snapshot->names->pdata[i], ".gguf"))
            return true;
    }
    return type && qfs_side_file_json(sources, QFS_CONFIG_NAME, &config, NULL) &&
           g_strcmp0(qfs_json_string(qfs_json_get(config, "model_type")), type) == 0 &&
           g_hash_table_size(snapshot->families) > 0;
}

/* The file is mapped, as a subfolder may hold weights of any size. */
static bool add_file(const struct search *search, const char *name, const char *path, uint64_t size,
                     GError **error)
{
    GString *cleaned = NULL;

    if (qfs_belonging_may_announce(name, size) &&
        !qfs_belonging_clean(search->opened->sources, name, &cleaned, error))
        return false;
    qfs_documents_add(search->documents, name, cleaned);
    if (cleaned)
        return true;

    g_autoptr(GMappedFile) file = g_mapped_file_new(path, FALSE, error);

    if (file)
        g_array_index(search->documents, struct qfs_document, search->documents->len - 1).text =
            size ? g_mapped_file_get_bytes(file) : g_bytes_new_static("", 0);
    return file != NULL;
}

static bool add_folder(const struct search *search, const char *inner, unsigned depth,
                       GError **error)
{
    const char *top = search->opened->sources->folder;
    g_autofree char *folder = qfs_path_join(top, inner);
    g_autoptr(qfs_snapshot) snapshot = qfs_snapshot_read(NULL, folder, error);

    if (snapshot && depth > 0 && is_other_form(search, folder, snapshot))
        return true;
    for (guint i = 0; snapshot && i < snapshot->names->len; i++) {
        g_autofree char *name = qfs_path_join(inner, snapshot->names->pdata[i]);
        g_autofree char *path = qfs_path_join(top, name);
        struct stat found;

        if (stat(path, &found) != 0 || qfs_documents_have(search->documents, name) ||
            !qfs_belonging_includes(search->kinds, name, S_ISDIR(found.st_mode)) ||
            !((search->kinds & QFS_WITH_SUBFOLDERS) || qfs_text_matches(name, sure_names)))
            continue;
        if (S_ISDIR(found.st_mode) && depth < DEPTH_MAX &&
            !add_folder(search, name, depth + 1, error))
            return false;
        if (S_ISREG(found.st_mode) && !add_file(search, name, path, (uint64_t)found.st_size, error))
            return false;
    }
    return snapshot != NULL;
}

GArray *qfs_side_files_read(struct qfs_opened *opened, GError **error)
{
    struct qfs_model *model = opened->model;

    if (model->container->type->holds_documents)
        return qfs_documents_new();

    g_autoptr(GArray) documents = qfs_folder_documents(model, opened->sources, NULL, error);
    struct search search = {opened, qfs_folder_belongings(model, opened->sources), documents};

    return documents && add_folder(&search, ".", 0, error) ? g_steal_pointer(&documents) : NULL;
}
