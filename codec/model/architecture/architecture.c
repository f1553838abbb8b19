/* Undoes llama.cpp's converter, for the architectures in table.c. */
#include "codec/container/gguf_field.h"
#include "codec/model/architecture/draft.h"
#include "codec/model/mapping.h"

#include <string.h>

static const struct qfs_architecture *find_architecture(const struct qfs_container *container,
                                                        GError **error)
{
    static const char field[] = "general.architecture";

    if (!qfs_gguf_has(container, field))
        return qfs_null(qfs_fail(error, "it names no architecture"));

    g_autofree char *name = qfs_gguf_text(container, field, error);

    if (!name)
        return NULL;
    for (const struct qfs_architecture *row = qfs_architectures; row->name; row++) {
        if (strcmp(row->name, name) == 0 &&
            (!row->with || qfs_container_find(container, row->with, "")))
            return row;
    }
    return qfs_null(qfs_fail(error, "its architecture \"%.100s\" is unknown", name));
}

static bool check_causal(const struct qfs_draft *draft, GError **error)
{
    g_autofree char *field = g_strconcat(draft->architecture->name, ".attention.causal", NULL);

    return qfs_gguf_count(draft->container, field, 1) != 0 ||
           qfs_fail(error, "its attention is not causal");
}

static bool check_all_taken(const struct qfs_draft *draft, const GPtrArray *stored, GError **error)
{
    for (guint i = 0; i < stored->len; i++) {
        const struct qfs_tensor *tensor = stored->pdata[i];

        if (!g_hash_table_contains(draft->taken, tensor))
            return qfs_fail(error, "its tensor \"%s\" has no place in %s", tensor->name,
                            draft->architecture->class_name);
    }
    return true;
}

bool qfs_mapping_architecture(struct qfs_model *model, GError **error)
{
    if (model->container->kind != QFS_GGUF)
        return true;

    const struct qfs_architecture *architecture = find_architecture(model->container, error);
    g_auto(qfs_draft) draft = {0};

    if (!architecture)
        return false;
    qfs_draft_init(&draft, architecture, model);
    if (!check_causal(&draft, error) || !qfs_draft_read_dims(&draft, error) ||
        !qfs_draft_split_qkv(&draft, error) || !qfs_draft_map_tensors(&draft, error) ||
        !qfs_draft_write_settings(&draft, error) || !qfs_draft_write_rope(&draft, error) ||
        !check_all_taken(&draft, model->tensors, error) ||
        !check_all_taken(&draft, draft.pieces, error))
        return false;
    g_ptr_array_unref(model->tensors);
    model->tensors = g_steal_pointer(&draft.tensors);
    model->config = g_steal_pointer(&draft.config);
    return true;
}
