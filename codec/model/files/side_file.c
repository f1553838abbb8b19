#include "codec/model/files/side_file.h"

#include "codec/base/limits.h"
#include "codec/base/parse_budget.h"

GString *qfs_side_file_read(const struct qfs_source *source, GError **error)
{
    size_t size = (size_t)source->stat.st_size;

    if (size > QFS_SIDE_FILE_BYTES_MAX)
        return qfs_null(
            qfs_fail(error, "it is larger than the limit of %d bytes", QFS_SIDE_FILE_BYTES_MAX));
    qfs_parse_budget_add(2 * size);

    g_autofree char *text = qfs_source_read_text(source, size, 0, error);

    return text ? g_string_new_len(text, (gssize)size) : NULL;
}

bool qfs_side_file_json(struct qfs_sources *sources, const char *name, cJSON **json, GError **error)
{
    *json = NULL;
    if (!qfs_sources_find(sources, name))
        return true;

    const struct qfs_source *source = qfs_sources_open(sources, name, error);

    if (!source)
        return false;

    g_autoptr(GString) text = qfs_side_file_read(source, error);

    *json = text ? qfs_json_parse_python(text->str, text->len, error) : NULL;
    return *json || qfs_source_blame(source, error);
}
