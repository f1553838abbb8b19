#include "codec/model/tokenizer/vocabulary_read.h"

#include "codec/base/parse_budget.h"
#include "codec/base/text.h"
#include "codec/container/gguf_field.h"
#include "codec/model/tokenizer/roles.h"
#include "codec/model/tokenizer/spelling.h"

#include <string.h>

static const char types_key[] = QFS_TOKEN_TYPES_KEY;

static bool list_tokens(struct qfs_vocabulary *vocabulary, GError **error)
{
    size_t size = 0;
    size_t longest = 0;

    for (uint32_t id = 0; id < vocabulary->count; id++) {
        vocabulary->tokens[id] =
            (struct qfs_token){vocabulary->texts->pdata[id], id, QFS_TOKEN_NORMAL};
        size += vocabulary->tokens[id].text->len;
        longest = MAX(longest, vocabulary->tokens[id].text->len);
    }
    if (size > QFS_VOCABULARY_BYTES_MAX)
        return qfs_fail(error, "its tokens are longer in all than the limit of %d bytes",
                        QFS_VOCABULARY_BYTES_MAX);
    if (longest > QFS_TOKEN_BYTES_MAX)
        return qfs_fail(error, "a token is longer than the limit of %d bytes", QFS_TOKEN_BYTES_MAX);
    return size > 0 || qfs_fail(error, "its vocabulary is empty");
}

static bool read_types(struct qfs_vocabulary *vocabulary, GError **error)
{
    if (!qfs_gguf_has(vocabulary->container, types_key))
        return true;

    g_autoptr(GArray) types = qfs_gguf_numbers(vocabulary->container, types_key, error);

    if (!types)
        return false;
    if (types->len != vocabulary->count)
        return qfs_fail(error, "it has %u tokens and %u types", vocabulary->count, types->len);
    for (uint32_t id = 0; id < vocabulary->count; id++) {
        double type = g_array_index(types, double, id);

        if (type >= QFS_TOKEN_NORMAL && type <= QFS_TOKEN_BYTE)
            vocabulary->tokens[id].type = (enum qfs_token_type)type;
    }
    return true;
}

static bool is_text(const GString *text)
{
    const char *end = text->str + text->len;

    for (const char *at = text->str; !g_utf8_validate_len(at, (size_t)(end - at), &at); at++) {
        if (*at != '\0')
            return false;
    }
    return text->len > 0;
}

/* Fails if the text is taken. */
static bool enter(struct qfs_vocabulary *vocabulary, struct qfs_token *token)
{
    return !g_hash_table_contains(vocabulary->by_text, token->text) &&
           g_hash_table_insert(vocabulary->by_text, token->text, token);
}

/* A token that cannot be a key in JSON leaves a stand-in, so that the ids have no holes. */
static void index_tokens(struct qfs_vocabulary *vocabulary)
{
    g_autoptr(GPtrArray) lost = g_ptr_array_new();

    for (uint32_t id = 0; id < vocabulary->count; id++) {
        struct qfs_token *token = &vocabulary->tokens[id];

        if (!is_text(token->text) || !enter(vocabulary, token))
            g_ptr_array_add(lost, token);
    }
    for (guint i = 0; i < lost->len; i++) {
        struct qfs_token *token = lost->pdata[i];

        token->type = QFS_TOKEN_UNUSED;
        g_string_printf(token->text, "[PAD%u]", token->id);
        while (!enter(vocabulary, token))
            g_string_append_c(token->text, '_');
    }
}

/* llama.cpp's converter writes spaces for the marks in user-defined tokens, such as Gemma's. */
static void restore_marks(struct qfs_vocabulary *vocabulary, struct qfs_token *token)
{
    g_autoptr(GString) marked = qfs_token_mark_spaces(token->text->str, token->text->len);

    if (g_hash_table_contains(vocabulary->by_text, marked))
        return;
    g_hash_table_remove(vocabulary->by_text, token->text);
    g_string_append_len(g_string_truncate(token->text, 0), marked->str, (gssize)marked->len);
    enter(vocabulary, token);
}

struct qfs_vocabulary *qfs_vocabulary_read(const struct qfs_container *container,
                                           const struct qfs_dialect *dialect, GError **error)
{
    GPtrArray *texts = qfs_gguf_strings(container, QFS_TOKENS_KEY, error);

    if (!texts)
        return NULL;

    g_autoptr(qfs_vocabulary) vocabulary = g_new(struct qfs_vocabulary, 1);

    *vocabulary = (struct qfs_vocabulary){
        .container = container,
        .dialect = dialect,
        .tokens = g_new(struct qfs_token, texts->len),
        .count = texts->len,
        .texts = texts,
        .ends = g_array_new(FALSE, FALSE, sizeof(uint32_t)),
        .by_text = g_hash_table_new(qfs_text_hash_string, (GEqualFunc)g_string_equal),
    };
    if (!list_tokens(vocabulary, error) || !read_types(vocabulary, error) ||
        !qfs_gguf_text_if_any(container, QFS_GGUF_ARCHITECTURE_KEY, &vocabulary->architecture,
                              error))
        return NULL;
    qfs_spelling_restore(vocabulary);
    index_tokens(vocabulary);
    for (uint32_t id = 0; dialect && qfs_dialect_marks_spaces(dialect) && id < vocabulary->count;
         id++) {
        if (vocabulary->tokens[id].type == QFS_TOKEN_USER_DEFINED)
            restore_marks(vocabulary, &vocabulary->tokens[id]);
    }
    qfs_roles_read(vocabulary);
    return g_steal_pointer(&vocabulary);
}
