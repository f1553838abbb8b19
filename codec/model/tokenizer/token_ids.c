#include "codec/model/tokenizer/token_ids.h"

#include "codec/container/gguf_field.h"

/* Some converters wrote -1 for a token that the model does not have. */
static void append(GArray *ids, double id, uint64_t limit)
{
    if (id >= 0 && id < (double)MIN(limit, UINT32_MAX))
        g_array_append_vals(ids, &(uint32_t){(uint32_t)id}, 1);
}

bool qfs_token_ids_append(GArray *ids, const struct qfs_container *container, const char *key,
                          uint64_t limit, GError **error)
{
    g_autofree char *name = g_strconcat("tokenizer.ggml.", key, NULL);
    const struct qfs_gguf_field *field = qfs_gguf_find(container, name);

    if (!field || field->type != QFS_GGUF_ARRAY) {
        append(ids, qfs_gguf_number(container, name, -1), limit);
        return true;
    }

    g_autoptr(GArray) numbers = qfs_gguf_numbers(container, name, error);

    for (guint i = 0; numbers && i < numbers->len; i++)
        append(ids, g_array_index(numbers, double, i), limit);
    return numbers != NULL;
}

GArray *qfs_token_ids_of_ends(const struct qfs_container *container, uint64_t limit, GError **error)
{
    /* The list is Ollama's. */
    static const char *const keys[] = {"eos_token_id", "eos_token_ids", "eot_token_id",
                                       "eom_token_id"};
    g_autoptr(GArray) ids = g_array_new(FALSE, FALSE, sizeof(uint32_t));

    for (size_t i = 0; i < G_N_ELEMENTS(keys); i++) {
        if (!qfs_token_ids_append(ids, container, keys[i], limit, error))
            return NULL;
    }
    return g_steal_pointer(&ids);
}

/* It is written as text, since a list may hold most of a vocabulary. */
cJSON *qfs_token_ids_json(const GArray *ids, bool may_stand_alone)
{
    g_autoptr(GHashTable) seen = g_hash_table_new(g_int_hash, g_int_equal);
    g_autoptr(GString) text = g_string_new("[");

    for (guint i = 0; i < ids->len; i++) {
        uint32_t *id = &g_array_index(ids, uint32_t, i);

        if (g_hash_table_add(seen, id))
            g_string_append_printf(text, "%s%u", i > 0 ? ", " : "", *id);
    }
    if (may_stand_alone && ids->len == 0)
        return cJSON_CreateNull();
    if (may_stand_alone && g_hash_table_size(seen) == 1)
        return cJSON_CreateNumber(g_array_index(ids, uint32_t, 0));
    return cJSON_CreateRaw(g_string_append_c(text, ']')->str);
}
