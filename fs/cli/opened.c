#include "fs/cli/opened.h"

#include "codec/model/parts.h"

struct qfs_opened *qfs_opened_new(const char *path, struct qfs_model_options options,
                                  GError **error)
{
    g_autofree char *folder = g_path_get_dirname(path);
    g_autofree char *part = g_path_get_basename(path);
    g_autofree char *file = qfs_parts_leader(folder, part);
    g_autoptr(qfs_opened) opened = g_new0(struct qfs_opened, 1);

    if (g_file_test(path, G_FILE_TEST_IS_DIR))
        return qfs_null(qfs_fail_as(
            error, EISDIR, "%s: it is a directory; name a model's file, as `qfs ls` lists them",
            path));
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
