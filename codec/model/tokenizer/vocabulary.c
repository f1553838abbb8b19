#include "codec/model/tokenizer/vocabulary.h"

#include "codec/base/parse_budget.h"
#include "codec/base/text.h"
#include "codec/container/gguf_field.h"

#include <string.h>

void qfs_vocabulary_free(struct qfs_vocabulary *vocabulary)
{
    g_hash_table_unref(vocabulary->by_text);
    g_ptr_array_unref(vocabulary->texts);
    g_array_unref(vocabulary->ends);
    g_free(vocabulary->tokens);
    g_free(vocabulary->architecture);
    g_free(vocabulary);
}

const struct qfs_token *qfs_vocabulary_find(const struct qfs_vocabulary *vocabulary,
                                            const char *text, size_t size)
{
    return g_hash_table_lookup(vocabulary->by_text, &(GString){.str = (char *)text, .len = size});
}

const struct qfs_token *qfs_vocabulary_role(const struct qfs_vocabulary *vocabulary,
                                            const char *role)
{
    g_autofree char *key = g_strdup_printf("tokenizer.ggml.%s_token_id", role);
    uint64_t id = qfs_gguf_count(vocabulary->container, key, UINT64_MAX);

    if (id >= vocabulary->count || vocabulary->tokens[id].type == QFS_TOKEN_UNUSED)
        return NULL;
    return &vocabulary->tokens[id];
}

bool qfs_vocabulary_has(const struct qfs_vocabulary *vocabulary, const char *text)
{
    return qfs_vocabulary_find(vocabulary, text, strlen(text)) != NULL;
}

bool qfs_vocabulary_is(const struct qfs_vocabulary *vocabulary, enum qfs_tokenizer_kind kind)
{
    return vocabulary->dialect && vocabulary->dialect->kind == kind;
}

bool qfs_vocabulary_is_fairseq(const struct qfs_vocabulary *vocabulary)
{
    return qfs_vocabulary_is(vocabulary, QFS_UNIGRAM) && vocabulary->count > 1 &&
           g_str_equal(vocabulary->tokens[0].text->str, "<s>") &&
           g_str_equal(vocabulary->tokens[1].text->str, "<pad>");
}

uint32_t qfs_vocabulary_unpadded(const struct qfs_vocabulary *vocabulary)
{
    uint32_t count = vocabulary->count;

    while (count > 0 && vocabulary->tokens[count - 1].type == QFS_TOKEN_UNUSED)
        count--;
    return count;
}

GArray *qfs_vocabulary_scores(const struct qfs_vocabulary *vocabulary, GError **error)
{
    g_autoptr(GArray) scores = qfs_gguf_numbers(vocabulary->container, QFS_SCORES_KEY, error);

    if (scores && scores->len != vocabulary->count)
        return qfs_null(
            qfs_fail(error, "it has %u tokens and %u scores", vocabulary->count, scores->len));
    return g_steal_pointer(&scores);
}

bool qfs_token_is_added(const struct qfs_token *token)
{
    return token->type == QFS_TOKEN_UNKNOWN || token->type == QFS_TOKEN_CONTROL ||
           token->type == QFS_TOKEN_USER_DEFINED;
}

GString *qfs_token_mark_spaces(const char *text, size_t size)
{
    GString *marked = g_string_sized_new(size);

    for (size_t i = 0; i < size; i++) {
        if (text[i] == ' ')
            g_string_append(marked, QFS_SPACE_MARK);
        else
            g_string_append_c(marked, text[i]);
    }
    return marked;
}

void qfs_token_append_json(GString *json, const struct qfs_token *token)
{
    qfs_parse_budget_add(2 * token->text->len);
    qfs_text_append_json_len(json, token->text->str, token->text->len);
}

cJSON *qfs_token_json(const struct qfs_token *token)
{
    if (!token)
        return cJSON_CreateNull();

    g_autoptr(GString) json = g_string_new(NULL);

    qfs_token_append_json(json, token);
    return cJSON_CreateRaw(json->str);
}
