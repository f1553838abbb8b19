#include "codec/model/architecture/architecture.h"

#include "codec/container/gguf_field.h"
#include "codec/model/architecture/name_mapper.h"
#include "codec/model/architecture/published.h"
#include "codec/model/architecture/table.h"

#include <string.h>

static bool is_named(const struct qfs_architecture *row, const char *name)
{
    return g_str_equal(row->name, name) || g_strcmp0(row->ollama_name, name) == 0;
}

/* What a row has read to be chosen is not yet accounted for. */
static bool check_row(const struct qfs_architecture *row, struct qfs_keys *keys,
                      const GPtrArray *stored, bool *fits, GError **error)
{
    g_auto(qfs_name_mapper) mapper = {0};

    qfs_name_mapper_init(&mapper, row, keys, stored, qfs_name_mapper_call);

    bool ok = qfs_name_mapper_holds(&mapper, row->when, fits, error);

    g_hash_table_remove_all(keys->read);
    return ok;
}

static const struct qfs_architecture *find_architecture(struct qfs_keys *keys,
                                                        const GPtrArray *stored, GError **error)
{
    for (const struct qfs_architecture *const *family = qfs_families; *family; family++) {
        for (const struct qfs_architecture *row = *family; row->name; row++) {
            bool fits = false;

            if (is_named(row, keys->architecture) && !check_row(row, keys, stored, &fits, error))
                return NULL;
            if (fits)
                return row;
        }
    }
    return qfs_null(qfs_fail(error, "its architecture \"%.100s\" is unknown", keys->architecture));
}

static bool check_limits(struct qfs_name_mapper *mapper, GError **error)
{
    uint64_t layers;
    uint64_t experts;

    if (!qfs_name_mapper_layers(mapper, "layers", &layers, error) ||
        !qfs_keys_count(mapper->keys, "expert_count", 0, &experts, error))
        return false;
    if (layers == 0)
        return qfs_fail(error, "it has no layers");
    if (experts > QFS_STACK_MAX)
        return qfs_fail(error, "it has more experts than the limit of %d", QFS_STACK_MAX);
    /* Each expert may become three tensors. */
    return layers * experts * 3 <= QFS_TENSORS_MAX ||
           qfs_fail(error, "it would have more tensors than the limit of %d", QFS_TENSORS_MAX);
}

/* transformers has no use for the blocks that draft further tokens, which follow the layers.
 * Ollama's converter leaves them under "mtp". */
static bool leave_out_drafting(struct qfs_name_mapper *mapper, const GPtrArray *stored,
                               GError **error)
{
    uint64_t first;
    uint64_t count;

    if (!qfs_name_mapper_count(mapper, "layers", &first, error) ||
        !qfs_keys_count(mapper->keys, "nextn_predict_layers", 0, &count, error))
        return false;
    for (guint i = 0; i < stored->len; i++) {
        const struct qfs_tensor *tensor = stored->pdata[i];
        uint64_t block = g_str_has_prefix(tensor->name, "blk.")
                             ? g_ascii_strtoull(tensor->name + strlen("blk."), NULL, 10)
                             : 0;

        if ((block >= first && block < first + count) || g_str_has_prefix(tensor->name, "mtp."))
            qfs_name_mapper_leave_out(
                mapper, tensor, "its layers for multi-token prediction show only with --raw-names");
    }
    return true;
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

static bool map_model(struct qfs_model *model, const struct qfs_architecture *architecture,
                      struct qfs_keys *keys, GError **error)
{
    g_auto(qfs_name_mapper) mapper = {0};

    qfs_name_mapper_init(&mapper, architecture, keys, model->tensors, qfs_name_mapper_call);
    qfs_name_mapper_undo_ollama(&mapper, model->tensors);
    if (!check_limits(&mapper, error) || !leave_out_drafting(&mapper, model->tensors, error) ||
        !qfs_name_mapper_check_requirements(&mapper, error) ||
        !qfs_name_mapper_split_qkv(&mapper, error) ||
        !qfs_name_mapper_map_tensors(&mapper, error) ||
        !qfs_name_mapper_write_rope(&mapper, error) ||
        !qfs_name_mapper_write_settings(&mapper, error) ||
        !qfs_name_mapper_find_pooling(&mapper, error) ||
        !check_all_taken(&mapper, model->tensors, error) ||
        !check_all_taken(&mapper, mapper.pieces, error) ||
        !qfs_name_mapper_check_unread(&mapper, error))
        return false;
    for (guint i = 0; i < mapper.notes->len; i++)
        qfs_model_note(model, "%s", (const char *)mapper.notes->pdata[i]);
    g_ptr_array_unref(model->tensors);
    model->tensors = g_steal_pointer(&mapper.tensors);
    model->architecture = architecture->name;
    model->config = g_steal_pointer(&mapper.config);
    model->pooling = mapper.pooling;
    mapper.pooling.dense = NULL;
    model->recorded = g_steal_pointer(&mapper.recorded);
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
    if (g_str_equal(name, "clip"))
        return qfs_fail(error, "it is a projector, which loads only joined to its text model");
    qfs_keys_init(&keys, model->container, name);
    qfs_published_assume(&keys);

    const struct qfs_architecture *architecture = find_architecture(&keys, model->tensors, error);

    return architecture && map_model(model, architecture, &keys, error);
}

bool qfs_architecture_map_tower(struct qfs_model *projector, const struct qfs_architecture *tower,
                                GError **error)
{
    g_auto(qfs_keys) keys = {0};
    g_autoptr(GList) names = qfs_gguf_keys(projector->container);

    qfs_keys_init(&keys, projector->container, tower->name);
    /* If it shares the text model's file, the rows of that account for the other keys. */
    for (const GList *name = names; name && !g_str_equal(tower->name, "clip"); name = name->next) {
        if (!strstr(name->data, ".vision.") && !strstr(name->data, ".mm."))
            g_hash_table_add(keys.read, (void *)qfs_gguf_find(projector->container, name->data));
    }
    return map_model(projector, tower, &keys, error);
}

bool qfs_architecture_add_settings(const struct qfs_model *model,
                                   const struct qfs_setting *const *settings, cJSON *config,
                                   GPtrArray *recorded, GError **error)
{
    struct qfs_architecture rows = {
        .name = model->architecture, .model_type = "", .class_name = "", .settings = settings};
    g_auto(qfs_keys) keys = {0};
    g_auto(qfs_name_mapper) mapper = {0};

    qfs_keys_init(&keys, model->container, rows.name);
    qfs_name_mapper_init(&mapper, &rows, &keys, model->tensors, qfs_name_mapper_call);
    cJSON_Delete(mapper.config);
    mapper.config = config;

    bool ok = qfs_name_mapper_write_settings(&mapper, error);

    mapper.config = NULL;
    g_ptr_array_extend_and_steal(recorded, g_steal_pointer(&mapper.recorded));
    return ok;
}
