#include "fs/cli/opened.h"

#include "codec/model/parts.h"

/* The one model that a Hugging Face folder stands for. */
static char *find_in_folder(const char *path, GError **error)
{
    static const char *const usual[] = {"model.safetensors", "model.safetensors" QFS_INDEX_SUFFIX};

    for (size_t i = 0; i < G_N_ELEMENTS(usual); i++) {
        g_autofree char *file = g_build_filename(path, usual[i], NULL);

        if (g_file_test(file, G_FILE_TEST_EXISTS))
            return g_steal_pointer(&file);
    }
    return qfs_null(
        qfs_fail_as(error, EISDIR,
                    "%s: it is a directory with no %s; name a model's file, as `qfs ls` lists them",
                    path, usual[0]));
}

struct qfs_opened *qfs_opened_new(const char *path, struct qfs_model_options options,
                                  GError **error)
{
    g_autofree char *found =
        g_file_test(path, G_FILE_TEST_IS_DIR) ? find_in_folder(path, error) : g_strdup(path);

    if (!found)
        return NULL;

    g_autofree char *folder = g_path_get_dirname(found);
    g_autofree char *part = g_path_get_basename(found);
    g_autofree char *file = qfs_parts_leader(folder, part);
    g_autoptr(qfs_opened) opened = g_new0(struct qfs_opened, 1);

    opened->sources = qfs_sources_new(NULL, folder);
    opened->model = qfs_model_open(opened->sources, file, options, error);
    if (!opened->model)
        return NULL;
    opened->image = qfs_image_new(opened->model->tensors, opened->model->metadata, error);
    return opened->image ? g_steal_pointer(&opened) : qfs_null(qfs_fail_in(error, "%s: ", path));
}

void qfs_opened_free(struct qfs_opened *opened)
{
    g_clear_pointer(&opened->image, qfs_image_free);
    g_clear_pointer(&opened->model, qfs_model_free);
    g_clear_pointer(&opened->sources, qfs_sources_free);
    g_free(opened);
}
