#include "codec/model/architecture/name_mapper.h"

#include "codec/base/text.h"

void qfs_name_mapper_init(struct qfs_name_mapper *mapper,
                          const struct qfs_architecture *architecture, struct qfs_keys *keys,
                          const struct qfs_model *model)
{
    *mapper = (struct qfs_name_mapper){
        .architecture = architecture,
        .container = model->container,
        .keys = keys,
        .stored = g_hash_table_new(qfs_text_hash, g_str_equal),
        .taken = g_hash_table_new(NULL, NULL),
        .pieces = qfs_tensors_new(),
        .tensors = qfs_tensors_new(),
        .config = cJSON_CreateObject(),
    };
    for (guint i = 0; i < model->tensors->len; i++) {
        struct qfs_tensor *tensor = model->tensors->pdata[i];

        g_hash_table_insert(mapper->stored, tensor->name, tensor);
    }
}

void qfs_name_mapper_clear(struct qfs_name_mapper *mapper)
{
    g_clear_pointer(&mapper->stored, g_hash_table_unref);
    g_clear_pointer(&mapper->taken, g_hash_table_unref);
    g_clear_pointer(&mapper->pieces, g_ptr_array_unref);
    g_clear_pointer(&mapper->tensors, g_ptr_array_unref);
    g_clear_pointer(&mapper->config, cJSON_Delete);
}

bool qfs_name_mapper_has(const struct qfs_name_mapper *mapper, const char *tensor)
{
    return g_hash_table_contains(mapper->stored, tensor);
}

const struct qfs_tensor *qfs_name_mapper_take(struct qfs_name_mapper *mapper, const char *name,
                                              GError **error)
{
    struct qfs_tensor *tensor = g_hash_table_lookup(mapper->stored, name);

    if (!tensor)
        return qfs_null(qfs_fail(error, "it lacks the tensor \"%s\"", name));
    if (tensor->fixed_type)
        return qfs_null(qfs_fail(error, "its tensor \"%s\" is %s, which is no type for weights",
                                 name, tensor->format));
    g_hash_table_add(mapper->taken, tensor);
    return tensor;
}

static bool read_heads(struct qfs_name_mapper *mapper, GError **error)
{
    uint64_t *dims = mapper->dims;

    if (!qfs_keys_count(mapper->keys, "attention.head_count", QFS_REQUIRED, &dims[HEADS], error) ||
        !qfs_keys_count(mapper->keys, "attention.head_count_kv", (double)dims[HEADS],
                        &dims[KEY_HEADS], error))
        return false;
    if (dims[HEADS] % dims[KEY_HEADS] != 0)
        return qfs_fail(error, "its attention heads do not divide among its key heads");

    double usual =
        dims[HIDDEN] % dims[HEADS] ? QFS_REQUIRED : (double)dims[HIDDEN] / (double)dims[HEADS];

    if (!qfs_keys_count(mapper->keys, "attention.key_length", usual, &dims[HEAD], error))
        return false;

    /* Every factor is below 2^31, so these do not overflow. */
    dims[QUERIES] = dims[HEADS] * dims[HEAD];
    dims[KEYS] = dims[KEY_HEADS] * dims[HEAD];
    dims[QUERIES_KEYS_VALUES] = dims[QUERIES] + 2 * dims[KEYS];
    return true;
}

static bool read_experts(struct qfs_name_mapper *mapper, GError **error)
{
    uint64_t *dims = mapper->dims;

    if (!qfs_name_mapper_has(mapper, "blk.0.ffn_gate_inp.weight"))
        return true;
    if (!qfs_keys_count(mapper->keys, "expert_count", QFS_REQUIRED, &dims[EXPERTS], error) ||
        !qfs_keys_count(mapper->keys, "expert_used_count", QFS_REQUIRED, &dims[EXPERTS_USED],
                        error))
        return false;
    if (dims[EXPERTS] > QFS_STACK_MAX)
        return qfs_fail(error, "it has more experts than the limit of %d", QFS_STACK_MAX);
    /* Each expert becomes three tensors. */
    if (dims[LAYERS] * dims[EXPERTS] * 3 > QFS_TENSORS_MAX)
        return qfs_fail(error, "it would have more tensors than the limit of %d", QFS_TENSORS_MAX);
    return dims[EXPERTS_USED] <= dims[EXPERTS] ||
           qfs_fail(error, "it uses more experts than it has");
}

bool qfs_name_mapper_read_dims(struct qfs_name_mapper *mapper, GError **error)
{
    uint64_t *dims = mapper->dims;

    dims[ONE] = 1;
    return qfs_keys_count(mapper->keys, "block_count", QFS_REQUIRED, &dims[LAYERS], error) &&
           qfs_keys_count(mapper->keys, "context_length", QFS_REQUIRED, &dims[CONTEXT], error) &&
           qfs_keys_count(mapper->keys, "embedding_length", QFS_REQUIRED, &dims[HIDDEN], error) &&
           read_heads(mapper, error) && read_experts(mapper, error);
}
