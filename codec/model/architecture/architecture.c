#include "codec/model/architecture/architecture.h"

#include "codec/container/gguf_field.h"
#include "codec/model/architecture/name_mapper.h"
#include "codec/model/architecture/published.h"
#include "codec/model/architecture/table.h"

#include <string.h>

static const struct qfs_architecture *find_architecture(const struct qfs_keys *keys, GError **error)
{
    for (const struct qfs_architecture *row = qfs_architectures; row->name; row++) {
        if ((strcmp(row->name, keys->architecture) == 0 ||
             g_strcmp0(row->ollama_name, keys->architecture) == 0) &&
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

static bool check_all_taken(const struct qfs_name_mapper *mapper, const GPtrArray *stored,
                            GError **error)
{
    for (guint i = 0; i < stored->len; i++) {
        const struct qfs_tensor *tensor = stored->pdata[i];

        if (!g_hash_table_contains(mapper->taken, tensor))
            return qfs_fail(error, "its tensor \"%s\" has no place in %s", tensor->name,
                            mapper->architecture->class_name);
    }
    return true;
}

static bool map_model(struct qfs_model *model, struct qfs_keys *keys, GError **error)
{
    const struct qfs_architecture *architecture = find_architecture(keys, error);
    g_auto(qfs_name_mapper) mapper = {0};

    if (!architecture)
        return false;
    qfs_name_mapper_init(&mapper, architecture, keys, model);
    qfs_name_mapper_undo_ollama(&mapper, model->tensors);
    if (!check_causal(keys, error) || !qfs_name_mapper_read_dims(&mapper, error) ||
        !qfs_name_mapper_split_qkv(&mapper, error) ||
        !qfs_name_mapper_map_tensors(&mapper, error) ||
        !qfs_name_mapper_write_settings(&mapper, error) ||
        !qfs_name_mapper_write_rope(&mapper, error) ||
        !check_all_taken(&mapper, model->tensors, error) ||
        !check_all_taken(&mapper, mapper.pieces, error) ||
        !qfs_name_mapper_check_unread(&mapper, error))
        return false;
    if (mapper.leaves_vision)
        qfs_model_note(model, "it is a text model here; its vision tower shows with --raw-names");
    g_ptr_array_unref(model->tensors);
    model->tensors = g_steal_pointer(&mapper.tensors);
    model->config = g_steal_pointer(&mapper.config);
    return true;
}

bool qfs_mapping_architecture(struct qfs_model *model, GError **error)
{
    if (model->container->type != &qfs_gguf)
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
