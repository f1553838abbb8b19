#include "codec/model/tokenizer/pipeline.h"

#include "codec/model/tokenizer/merges.h"
#include "codec/model/tokenizer/stages.h"

#include <float.h>
#include <math.h>
#include <stdio.h>
#include <string.h>

/*
 * Prints an object but for its closing brace, and frees it. The long lists that follow are written
 * as text, since cJSON would take a hundred bytes for each value.
 */
static void open_object(GString *json, cJSON *object)
{
    g_autofree char *text = cJSON_PrintUnformatted(object);

    g_string_append_len(json, text, (gssize)strlen(text) - 1);
    cJSON_Delete(object);
}

/* Escapes and merges can make the text many times the size of the vocabulary. */
static bool has_room(const GString *json)
{
    return json->len <= QFS_SIDE_FILE_BYTES_MAX;
}

/* No string has a line break in it, so this is found only where it was put. */
static const char after_added_tokens[] = "],\n\"model\":";

static void begin_line(GString *json)
{
    g_string_append(json, strchr("[{", json->str[json->len - 1]) ? "\n" : ",\n");
}

static const char *boolean(bool value)
{
    return value ? "true" : "false";
}

static void append_added_tokens(GString *json, const struct qfs_vocabulary *vocabulary,
                                enum qfs_prefix prefix)
{
    /*
     * A piece with a space mark is found only in normalized text; but a prefix would join it too.
     */
    bool may_normalize =
        qfs_dialect_marks_spaces(vocabulary->dialect) && prefix != QFS_PREFIX_EXTRA;

    for (uint32_t id = 0; id < vocabulary->count && has_room(json); id++) {
        const struct qfs_token *token = &vocabulary->tokens[id];
        bool is_special = token->type != QFS_TOKEN_USER_DEFINED;
        bool is_normalized = qfs_vocabulary_is(vocabulary, QFS_WORDPIECE) ||
                             (may_normalize && strstr(token->text->str, QFS_SPACE_MARK));

        if (!qfs_token_is_added(token))
            continue;
        begin_line(json);
        g_string_append_printf(json, "{\"id\":%u,\"content\":", id);
        qfs_token_append_json(json, token);
        g_string_append_printf(
            json,
            ",\"single_word\":false,\"lstrip\":%s,\"rstrip\":%s,\"normalized\":%s,"
            "\"special\":%s}",
            boolean(token->strips_left), boolean(token->strips_right),
            boolean(is_normalized && !is_special), boolean(is_special));
    }
}

/* Added tokens are listed here too: the library numbers them anew otherwise. */
static void append_ids(GString *json, const struct qfs_vocabulary *vocabulary)
{
    uint32_t count = qfs_vocabulary_unpadded(vocabulary);

    g_string_append(json, ",\n\"vocab\":{");
    for (uint32_t id = 0; id < count && has_room(json); id++) {
        char number[16];

        begin_line(json);
        qfs_token_append_json(json, &vocabulary->tokens[id]);
        g_string_append_len(json, number, snprintf(number, sizeof number, ":%u", id));
    }
    g_string_append_c(json, '}');
}

static bool append_scores(GString *json, const struct qfs_vocabulary *vocabulary, GError **error)
{
    g_autoptr(GArray) scores = qfs_vocabulary_scores(vocabulary, error);
    uint32_t count = qfs_vocabulary_unpadded(vocabulary);

    if (!scores)
        return false;
    g_string_append(json, ",\n\"vocab\":[");
    for (uint32_t id = 0; id < count && has_room(json); id++) {
        const struct qfs_token *token = &vocabulary->tokens[id];
        /* The converter makes up low scores for added tokens, and the lowest sets the unknown's. */
        double score = qfs_token_is_added(token) ? 0 : g_array_index(scores, double, id);
        char number[G_ASCII_DTOSTR_BUF_SIZE];

        if (!(fabs(score) <= FLT_MAX))
            return qfs_fail(error, "the score of its token %u is not finite", id);
        begin_line(json);
        qfs_token_append_json(g_string_append_c(json, '['), token);
        g_string_append_printf(json, ",%s]", g_ascii_dtostr(number, sizeof number, score));
    }
    g_string_append_c(json, ']');
    return true;
}

static bool append_merges(GString *json, const struct qfs_vocabulary *vocabulary, GError **error)
{
    g_autoptr(GArray) merges = qfs_merges_of(vocabulary, error);

    if (!merges)
        return false;
    g_string_append(json, ",\n\"merges\":[");
    for (guint i = 0; i < merges->len && has_room(json); i++) {
        const struct qfs_merge *merge = &g_array_index(merges, struct qfs_merge, i);

        begin_line(json);
        qfs_token_append_json(g_string_append_c(json, '['), merge->left);
        qfs_token_append_json(g_string_append_c(json, ','), merge->right);
        g_string_append_c(json, ']');
    }
    g_string_append_c(json, ']');
    return true;
}

static bool append_model(GString *json, const struct qfs_vocabulary *vocabulary, GError **error)
{
    bool is_unigram = qfs_vocabulary_is(vocabulary, QFS_UNIGRAM);
    bool is_wordpiece = qfs_vocabulary_is(vocabulary, QFS_WORDPIECE);

    if ((is_unigram || is_wordpiece) && !vocabulary->unknown)
        return qfs_fail(error, "it has no token for what is unknown");
    open_object(json, qfs_stages_model(vocabulary));
    if (is_unigram)
        return append_scores(json, vocabulary, error);
    append_ids(json, vocabulary);
    return is_wordpiece || append_merges(json, vocabulary, error);
}

GString *qfs_pipeline_print(const struct qfs_vocabulary *vocabulary, GError **error)
{
    g_auto(qfs_preparation) preparation = {0};
    g_autoptr(GString) json = g_string_new(NULL);

    if (!qfs_preparation_read(&preparation, vocabulary, error))
        return NULL;
    open_object(json, qfs_stages_around_model(vocabulary, &preparation));
    append_added_tokens(g_string_append(json, ",\n\"added_tokens\":["), vocabulary,
                        preparation.prefix);
    if (!append_model(g_string_append(json, after_added_tokens), vocabulary, error))
        return NULL;
    if (!has_room(g_string_append(json, "}}\n")))
        return qfs_null(qfs_fail(error, "it would be larger than the limit of %d bytes",
                                 QFS_SIDE_FILE_BYTES_MAX));
    return g_steal_pointer(&json);
}

cJSON *qfs_pipeline_added_tokens(GBytes *printed)
{
    const char *text = g_bytes_get_data(printed, NULL);
    const char *end = strstr(text, after_added_tokens);
    g_autoptr(GString) head = g_string_append(g_string_new_len(text, end ? end - text : 0), "]}");
    g_autoptr(cJSON) json = qfs_json_parse(head->str, head->len, NULL);

    return cJSON_DetachItemFromObjectCaseSensitive(json, "added_tokens");
}
