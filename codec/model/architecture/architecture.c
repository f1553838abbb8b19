/* Undoes llama.cpp's converter, for the architectures in table.c. */
#include "codec/container/gguf_field.h"
#include "codec/model/architecture/draft.h"
#include "codec/model/architecture/published.h"
#include "codec/model/mapping.h"

#include <string.h>

static const struct qfs_architecture *find_architecture(const struct qfs_keys *keys, GError **error)
{
    for (const struct qfs_architecture *row = qfs_architectures; row->name; row++) {
        if (strcmp(row->name, keys->architecture) == 0 &&
            (!row->with || qfs_container_find(keys->container, row->with, "")) &&
            (!row->with_key || qfs_keys_peek(keys, row->with_key) != 0))
            return row;
    }
    return qfs_null(qfs_fail(error, "its architecture \"%.100s\" is unknown", keys->architecture));
}

static bool check_causal(struct qfs_keys *keys, GError **error)
{
    bool is_causal;

    return qfs_keys_flag(keys, "attention.causal", true, &is_causal, error) &&
           (is_causal || qfs_fail(error, "its \"%s.attention.causal\" says that it is not causal",
                                  keys->architecture));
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

static bool map_model(struct qfs_model *model, struct qfs_keys *keys, GError **error)
{
    const struct qfs_architecture *architecture = find_architecture(keys, error);
    g_auto(qfs_draft) draft = {0};

    if (!architecture)
        return false;
    qfs_draft_init(&draft, architecture, keys, model);
    if (!check_causal(keys, error) || !qfs_draft_read_dims(&draft, error) ||
        !qfs_draft_split_qkv(&draft, error) || !qfs_draft_map_tensors(&draft, error) ||
        !qfs_draft_write_settings(&draft, error) || !qfs_draft_write_rope(&draft, error) ||
        !check_all_taken(&draft, model->tensors, error) ||
        !check_all_taken(&draft, draft.pieces, error) || !qfs_draft_check_unread(&draft, error))
        return false;
    g_ptr_array_unref(model->tensors);
    model->tensors = g_steal_pointer(&draft.tensors);
    model->config = g_steal_pointer(&draft.config);
    return true;
}

bool qfs_mapping_architecture(struct qfs_model *model, GError **error)
{
    if (model->container->kind != QFS_GGUF)
        return true;
    if (!qfs_gguf_has(model->container, QFS_GGUF_ARCHITECTURE_KEY))
        return qfs_fail(error, "it names no architecture");

    g_autofree char *name = qfs_gguf_text(model->container, QFS_GGUF_ARCHITECTURE_KEY, error);
    g_auto(qfs_keys) keys = {0};

    if (!name)
        return false;
    qfs_keys_init(&keys, model->container, name);
    qfs_published_assume(&keys);
    return map_model(model, &keys, error);
}
