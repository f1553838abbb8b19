#include "codec/model/architecture/draft.h"

#include "codec/base/text.h"

void qfs_draft_init(struct qfs_draft *draft, const struct qfs_architecture *architecture,
                    struct qfs_keys *keys, const struct qfs_model *model)
{
    *draft = (struct qfs_draft){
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

        g_hash_table_insert(draft->stored, tensor->name, tensor);
    }
}

void qfs_draft_clear(struct qfs_draft *draft)
{
    g_clear_pointer(&draft->stored, g_hash_table_unref);
    g_clear_pointer(&draft->taken, g_hash_table_unref);
    g_clear_pointer(&draft->pieces, g_ptr_array_unref);
    g_clear_pointer(&draft->tensors, g_ptr_array_unref);
    g_clear_pointer(&draft->config, cJSON_Delete);
}

bool qfs_draft_has(const struct qfs_draft *draft, const char *tensor)
{
    return g_hash_table_contains(draft->stored, tensor);
}

const struct qfs_tensor *qfs_draft_take(struct qfs_draft *draft, const char *name, GError **error)
{
    struct qfs_tensor *tensor = g_hash_table_lookup(draft->stored, name);

    if (!tensor)
        return qfs_null(qfs_fail(error, "it lacks the tensor \"%s\"", name));
    if (!qfs_dtype_is(tensor->type, "BF16"))
        return qfs_null(qfs_fail(error, "its tensor \"%s\" is %s, which is no type for weights",
                                 name, tensor->format));
    g_hash_table_add(draft->taken, tensor);
    return tensor;
}

static bool read_heads(struct qfs_draft *draft, GError **error)
{
    uint64_t *dims = draft->dims;

    if (!qfs_keys_count(draft->keys, "attention.head_count", QFS_REQUIRED, &dims[HEADS], error) ||
        !qfs_keys_count(draft->keys, "attention.head_count_kv", (double)dims[HEADS],
                        &dims[KEY_HEADS], error))
        return false;
    if (dims[HEADS] % dims[KEY_HEADS] != 0)
        return qfs_fail(error, "its attention heads do not divide among its key heads");

    double usual =
        dims[HIDDEN] % dims[HEADS] ? QFS_REQUIRED : (double)dims[HIDDEN] / (double)dims[HEADS];

    if (!qfs_keys_count(draft->keys, "attention.key_length", usual, &dims[HEAD], error))
        return false;

    /* Every factor is below 2^31, so these do not overflow. */
    dims[QUERIES] = dims[HEADS] * dims[HEAD];
    dims[KEYS] = dims[KEY_HEADS] * dims[HEAD];
    dims[QUERIES_KEYS_VALUES] = dims[QUERIES] + 2 * dims[KEYS];
    return true;
}

static bool read_experts(struct qfs_draft *draft, GError **error)
{
    uint64_t *dims = draft->dims;

    if (!qfs_draft_has(draft, "blk.0.ffn_gate_inp.weight"))
        return true;
    if (!qfs_keys_count(draft->keys, "expert_count", QFS_REQUIRED, &dims[EXPERTS], error) ||
        !qfs_keys_count(draft->keys, "expert_used_count", QFS_REQUIRED, &dims[EXPERTS_USED], error))
        return false;
    if (dims[EXPERTS] > QFS_STACK_MAX)
        return qfs_fail(error, "it has more experts than the limit of %d", QFS_STACK_MAX);
    /* Each expert becomes three tensors. */
    if (dims[LAYERS] * dims[EXPERTS] * 3 > QFS_TENSORS_MAX)
        return qfs_fail(error, "it would have more tensors than the limit of %d", QFS_TENSORS_MAX);
    return dims[EXPERTS_USED] <= dims[EXPERTS] ||
           qfs_fail(error, "it uses more experts than it has");
}

bool qfs_draft_read_dims(struct qfs_draft *draft, GError **error)
{
    uint64_t *dims = draft->dims;

    dims[ONE] = 1;
    return qfs_keys_count(draft->keys, "block_count", QFS_REQUIRED, &dims[LAYERS], error) &&
           qfs_keys_count(draft->keys, "context_length", QFS_REQUIRED, &dims[CONTEXT], error) &&
           qfs_keys_count(draft->keys, "embedding_length", QFS_REQUIRED, &dims[HIDDEN], error) &&
           read_heads(draft, error) && read_experts(draft, error);
}
