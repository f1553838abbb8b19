#include "codec/model/tokenizer/write/original.h"

#include "codec/base/limits.h"
#include "codec/base/text.h"
#include "codec/model/tokenizer/tokenizer.h"

#include <string.h>

/* cJSON would cut a string short at a NUL. Unicode keeps this code for such private ends. */
#define NUL_STAND_IN "\ufdef"
#define NUL_STAND_IN_ESCAPED "\\ufdef"

bool qfs_original_init(struct qfs_original *original, const GArray *documents, const cJSON *config,
                       uint64_t rows, GError **error)
{
    *original = (struct qfs_original){
        .documents = documents,
        .config = config,
        .steps = {.splits = g_ptr_array_new_with_free_func(g_free)},
        .by_text = g_hash_table_new(qfs_text_hash, g_str_equal),
        .merges = g_ptr_array_new(),
        .texts = g_string_chunk_new(1 << 16),
    };
    if (rows > QFS_GGUF_ITEMS_MAX)
        return qfs_fail(error, "its vocabulary is larger than the limit of %d tokens",
                        QFS_GGUF_ITEMS_MAX);
    original->count = (uint32_t)rows;
    original->entries = g_new0(struct qfs_entry, rows);
    return qfs_original_json(original, QFS_SETTINGS_NAME, &original->settings, error) &&
           qfs_original_json(original, "special_tokens_map.json", &original->special_tokens,
                             error) &&
           qfs_original_json(original, QFS_GENERATION_NAME, &original->generation, error);
}

void qfs_original_clear(struct qfs_original *original)
{
    cJSON_Delete(original->settings);
    cJSON_Delete(original->special_tokens);
    cJSON_Delete(original->generation);
    qfs_steps_clear(&original->steps);
    g_free(original->entries);
    g_hash_table_unref(original->by_text);
    g_ptr_array_unref(original->merges);
    g_string_chunk_free(original->texts);
}

static GString *copy_unmarked(const struct qfs_original *original, const char *name)
{
    size_t size;
    const char *bytes = g_bytes_get_data(qfs_documents_text(original->documents, name), &size);
    GString *text = g_string_new_len(bytes, (gssize)size);

    if (g_str_has_prefix(text->str, QFS_BYTE_ORDER_MARK))
        g_string_erase(text, 0, strlen(QFS_BYTE_ORDER_MARK));
    return text;
}

GString *qfs_original_text(const struct qfs_original *original, const char *name, GError **error)
{
    g_autoptr(GString) text = copy_unmarked(original, name);
    size_t kept = 0;

    if (!g_utf8_validate_len(text->str, text->len, NULL))
        return qfs_null(qfs_fail(error, "its %.200s is not UTF-8 text", name));
    for (const char *at = text->str; *at; at++) {
        if (at[0] != '\r' || at[1] != '\n')
            text->str[kept++] = *at;
    }
    return g_string_truncate(g_steal_pointer(&text), kept);
}

bool qfs_original_json(const struct qfs_original *original, const char *name, cJSON **json,
                       GError **error)
{
    *json = NULL;
    if (!qfs_documents_text(original->documents, name))
        return true;

    g_autoptr(GString) text = copy_unmarked(original, name);

    *json = qfs_json_parse_python(text->str, text->len, error);
    return *json || qfs_fail_in(error, "in its %s, ", name);
}

cJSON *qfs_original_parse(const struct qfs_original *original, const char *name, GError **error)
{
    g_autoptr(GString) text = copy_unmarked(original, name);

    qfs_json_replace_nul(text->str, NUL_STAND_IN_ESCAPED);

    cJSON *json = qfs_json_parse(text->str, text->len, error);

    return json ? json : qfs_null(qfs_fail_in(error, "in its %s, ", name));
}

const cJSON *qfs_original_setting(const struct qfs_original *original, const char *key)
{
    const cJSON *item = qfs_json_get(original->settings, key);

    return item ? item : qfs_json_get(original->special_tokens, key);
}

bool qfs_original_flag(const struct qfs_original *original, const char *key, bool fallback)
{
    return qfs_json_flag(qfs_original_setting(original, key), fallback);
}

struct qfs_entry *qfs_original_find(const struct qfs_original *original, const char *text)
{
    return text ? g_hash_table_lookup(original->by_text, text) : NULL;
}

struct qfs_entry *qfs_original_named(const struct qfs_original *original, const cJSON *item)
{
    return qfs_original_find(
        original, qfs_json_string(cJSON_IsObject(item) ? qfs_json_get(item, "content") : item));
}

const struct qfs_entry *qfs_original_at(const struct qfs_original *original, const cJSON *id)
{
    uint64_t number;

    if (!qfs_json_count(id, &number) || number >= original->count)
        return NULL;
    return original->entries[number].text ? &original->entries[number] : NULL;
}

static void vacate(struct qfs_original *original, struct qfs_entry *entry)
{
    if (entry && entry->text) {
        g_hash_table_remove(original->by_text, entry->text);
        *entry = (struct qfs_entry){0};
    }
}

bool qfs_original_put(struct qfs_original *original, uint64_t id, struct qfs_entry entry,
                      GError **error)
{
    if (id >= original->count)
        return qfs_fail(error, "its tokenizer has more tokens than the %u rows of its embedding",
                        original->count);
    if (strlen(entry.text) > QFS_TOKEN_BYTES_MAX)
        return qfs_fail(error, "a token is longer than the limit of %d bytes", QFS_TOKEN_BYTES_MAX);
    if (!*entry.text || strstr(entry.text, NUL_STAND_IN))
        return true;
    vacate(original, &original->entries[id]);
    vacate(original, qfs_original_find(original, entry.text));

    char *text = g_string_chunk_insert(original->texts, entry.text);

    original->entries[id] = entry;
    original->entries[id].text = text;
    g_hash_table_insert(original->by_text, text, &original->entries[id]);
    return true;
}

bool qfs_original_put_all(struct qfs_original *original, const cJSON *ids, GError **error)
{
    if (!cJSON_IsObject(ids) || !ids->child)
        return qfs_fail(error, "its tokenizer has no vocabulary");
    for (const cJSON *item = ids->child; item; item = item->next) {
        struct qfs_entry entry = {.text = item->string, .type = QFS_TOKEN_NORMAL};
        uint64_t id;

        if (!qfs_json_count(item, &id) || (id < original->count && original->entries[id].text))
            return qfs_fail(error, "its token \"%.100s\" has no id of its own", item->string);
        if (!qfs_original_put(original, id, entry, error))
            return false;
    }
    return true;
}

bool qfs_original_add_merge(struct qfs_original *original, const char *pair, GError **error)
{
    const char *space = strchr(pair, ' ');

    if (!space || space == pair || !space[1] || strchr(space + 1, ' '))
        return qfs_fail(error, "its merge \"%.100s\" is not two tokens without spaces", pair);
    if (original->merges->len == QFS_GGUF_ITEMS_MAX)
        return qfs_fail(error, "its tokenizer has more merges than the limit of %d",
                        QFS_GGUF_ITEMS_MAX);
    if (!strstr(pair, NUL_STAND_IN))
        g_ptr_array_add(original->merges, g_string_chunk_insert(original->texts, pair));
    return true;
}
