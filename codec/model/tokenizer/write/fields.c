#include "codec/model/tokenizer/write/fields.h"

#include <string.h>

static char *key_of(const char *name)
{
    return g_strconcat("tokenizer.ggml.", name, NULL);
}

void qfs_field_set_flag(struct qfs_container *draft, const char *name, bool value)
{
    g_autofree char *key = key_of(name);

    qfs_gguf_set_number(draft, key, QFS_GGUF_BOOL, value);
}

void qfs_field_set_count(struct qfs_container *draft, const char *name, uint32_t value)
{
    g_autofree char *key = key_of(name);

    qfs_gguf_set_number(draft, key, QFS_GGUF_U32, value);
}

void qfs_field_set_ids(struct qfs_container *draft, const char *name, const GArray *ids)
{
    g_autofree char *key = key_of(name);

    qfs_gguf_set_numbers(draft, key, QFS_GGUF_I32, &g_array_index(ids, double, 0), ids->len);
}

void qfs_field_set_texts(struct qfs_container *draft, const char *key, const GPtrArray *texts)
{
    g_autofree GString *views = g_new(GString, texts->len);
    g_autoptr(GPtrArray) strings = g_ptr_array_sized_new(texts->len);

    for (guint i = 0; i < texts->len; i++) {
        views[i] = (GString){texts->pdata[i], strlen(texts->pdata[i])};
        g_ptr_array_add(strings, &views[i]);
    }
    qfs_gguf_set_strings(draft, key, strings);
}
