#include "codec/model/tokenizer/fit.h"

#include "codec/model/tokenizer/sentencepiece.h"

#include <inttypes.h>
#include <string.h>

/* Stands for NUL in parsed JSON, since cJSON would cut a string short there. */
#define NUL_STAND_IN '\1'
#define NUL_STAND_IN_ESCAPED "\\u0001"

/* The tokens of a file, as they are held against the model's. */
struct tally {
    const struct qfs_fit *fit;
    bool *agrees;  /* by id; NULL if there is only the embedding to go by */
    uint64_t size; /* of the model's vocabulary */
    uint64_t end;  /* past the file's highest id */
};

static struct tally tally_begin(const struct qfs_fit *fit)
{
    if (!fit->vocabulary)
        return (struct tally){.fit = fit, .size = fit->rows};
    return (struct tally){fit, g_new0(bool, fit->vocabulary->count), fit->vocabulary->count, 0};
}

static void tally_clear(struct tally *tally)
{
    g_free(tally->agrees);
}

typedef struct tally qfs_tally;
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(qfs_tally, tally_clear)

/* Evens out what the way through GGUF, or through cJSON, changes in a token. */
static GString *fold(const char *text, size_t size)
{
    GString *folded = qfs_token_mark_spaces(text, size);

    for (size_t i = 0; i < folded->len; i++) {
        if (folded->str[i] == '\0')
            folded->str[i] = NUL_STAND_IN;
    }
    return folded;
}

static bool is_spelled(const struct qfs_token *token, const char *text, size_t size)
{
    if (token->text->len == size && memcmp(token->text->str, text, size) == 0)
        return true;
    /* Without this, a file could have one long token folded over and over. */
    if (token->text->len > size * strlen(QFS_SPACE_MARK))
        return false;

    g_autoptr(GString) ours = fold(token->text->str, token->text->len);
    g_autoptr(GString) theirs = fold(text, size);

    return g_string_equal(ours, theirs);
}

static bool count_token(struct tally *tally, uint64_t id, const char *text, size_t size,
                        GError **error)
{
    if (id >= tally->size)
        return qfs_fail(error, "it has more tokens than the model's %" PRIu64, tally->size);
    tally->end = MAX(tally->end, id + 1);
    if (tally->agrees)
        tally->agrees[id] = is_spelled(&tally->fit->vocabulary->tokens[id], text, size);
    return true;
}

static bool count_item(struct tally *tally, const cJSON *id, const char *text, GError **error)
{
    uint64_t number;

    if (!text || !qfs_json_count(id, &number))
        return qfs_fail(error, "one of its tokens is malformed");
    return count_token(tally, number, text, strlen(text), error);
}

/* A vocabulary is an object of ids, or for Unigram a list of texts with their scores. */
static bool count_vocabulary(struct tally *tally, const cJSON *vocabulary, GError **error)
{
    cJSON position = {.type = cJSON_Number};

    if (!vocabulary || !vocabulary->child)
        return qfs_fail(error, "it has no vocabulary");
    for (const cJSON *item = vocabulary->child; item; item = item->next) {
        if (item->string ? !count_item(tally, item, item->string, error)
                         : !count_item(tally, &position, qfs_json_string(item->child), error))
            return false;
        position.valuedouble++;
    }
    return true;
}

static bool count_added(struct tally *tally, const cJSON *added, GError **error)
{
    if (!cJSON_IsArray(added))
        return qfs_fail(error, "it has no list of added tokens");
    for (const cJSON *item = added->child; item; item = item->next) {
        const char *text = qfs_json_string(qfs_json_get(item, "content"));

        /* Gemma 3's text models have no row for this token of their own tokenizer. */
        if (g_strcmp0(text, "<image_soft_token>") == 0 && tally->end == tally->size)
            continue;
        if (!count_item(tally, qfs_json_get(item, "id"), text, error))
            return false;
    }
    return true;
}

static bool tally_finish(const struct tally *tally, bool has_added, GError **error)
{
    /* Embeddings are padded to a round number of rows. */
    if (!tally->agrees)
        return tally->size - tally->end <= MAX(tally->size / 32, 128) ||
               qfs_fail(error, "it has %" PRIu64 " tokens, and the model %" PRIu64, tally->end,
                        tally->size);
    for (uint32_t id = 0; id < tally->size; id++) {
        const struct qfs_token *token = &tally->fit->vocabulary->tokens[id];
        bool is_due = token->type != QFS_TOKEN_UNUSED && !token->is_inferred &&
                      (has_added || !qfs_token_is_added(token));

        if (is_due && !tally->agrees[id])
            return qfs_fail(error, "its token %u is not the model's", id);
    }
    return true;
}

static cJSON *parse(const GString *content, cJSON *parser(const char *, size_t, GError **),
                    GError **error)
{
    g_autofree char *text = g_memdup2(content->str, content->len + 1);

    qfs_json_replace_nul(text, NUL_STAND_IN_ESCAPED);
    return parser(text, content->len, error);
}

bool qfs_fit_tokenizer_json(const struct qfs_fit *fit, const GString *content, GError **error)
{
    g_autoptr(cJSON) json = parse(content, qfs_json_parse, error);
    g_auto(qfs_tally) tokens = tally_begin(fit);

    return json &&
           count_vocabulary(&tokens, qfs_json_get(qfs_json_get(json, "model"), "vocab"), error) &&
           count_added(&tokens, qfs_json_get(json, "added_tokens"), error) &&
           tally_finish(&tokens, true, error);
}

bool qfs_fit_vocab_json(const struct qfs_fit *fit, const GString *content, GError **error)
{
    g_autoptr(cJSON) json = parse(content, qfs_json_parse, error);
    g_auto(qfs_tally) tokens = tally_begin(fit);

    return json && count_vocabulary(&tokens, json, error) && tally_finish(&tokens, false, error);
}

static bool count_piece(void *tally, const struct qfs_piece *piece, GError **error)
{
    return count_token(tally, ((struct tally *)tally)->end, piece->text, piece->size, error);
}

bool qfs_fit_sentencepiece(const struct qfs_fit *fit, const GString *content, GError **error)
{
    g_auto(qfs_tally) tokens = tally_begin(fit);

    return qfs_sentencepiece_walk(content, count_piece, &tokens, error) &&
           tally_finish(&tokens, false, error);
}

static bool names_token(const cJSON *item, const struct qfs_token *token)
{
    const char *text = qfs_json_string(cJSON_IsObject(item) ? qfs_json_get(item, "content") : item);

    return text && is_spelled(token, text, strlen(text));
}

static bool lists_id(const cJSON *item, const struct qfs_token *token)
{
    uint64_t id;

    for (const cJSON *each = cJSON_IsArray(item) ? item->child : NULL; each; each = each->next) {
        if (lists_id(each, token))
            return true;
    }
    return qfs_json_count(item, &id) && id == token->id;
}

static bool check_end(const struct qfs_fit *fit, const GString *content, const char *key,
                      bool matches(const cJSON *, const struct qfs_token *), GError **error)
{
    g_autoptr(cJSON) json = parse(content, qfs_json_parse_python, error);
    const struct qfs_token *end = fit->vocabulary ? fit->vocabulary->eos : NULL;

    return json && (fit->is_vouched_for || (end && matches(qfs_json_get(json, key), end)) ||
                    qfs_fail(error, "its %s is not the model's", key));
}

bool qfs_fit_tokenizer_config(const struct qfs_fit *fit, const GString *content, GError **error)
{
    return check_end(fit, content, "eos_token", names_token, error);
}

bool qfs_fit_generation_config(const struct qfs_fit *fit, const GString *content, GError **error)
{
    return check_end(fit, content, "eos_token_id", lists_id, error);
}

bool qfs_fit_other_text(const struct qfs_fit *fit, const GString *content, GError **error)
{
    if (!fit->is_vouched_for)
        return qfs_fail(error, "no tokenizer comes with it to show whose it is");
    return g_utf8_validate_len(content->str, content->len, NULL) ||
           qfs_fail(error, "it is not UTF-8 text");
}

bool qfs_fit_other_json(const struct qfs_fit *fit, const GString *content, GError **error)
{
    g_autoptr(cJSON) json = qfs_fit_other_text(fit, content, error)
                                ? parse(content, qfs_json_parse_python, error)
                                : NULL;

    return json != NULL;
}
