#include "codec/model/tokenizer/preparation.h"

#include "codec/container/gguf_field.h"

#define NORMALIZER "tokenizer.ggml.normalizer."
#define METASPACE "tokenizer.ggml.metaspace."

static const char nfc_key[] = NORMALIZER "nfc";
static const char lowercase_key[] = NORMALIZER "lowercase";
static const char accents_key[] = NORMALIZER "strip_accents";
static const char scheme_key[] = METASPACE "prepend_scheme";
static const char adds_space_key[] = "tokenizer.ggml.add_space_prefix";

static const char *const schemes[] = {
    [QFS_PREFIX_NEVER] = "never",
    [QFS_PREFIX_FIRST] = "first",
    [QFS_PREFIX_ALWAYS] = "always",
};

static bool asks_for_unknown_step(const struct qfs_container *container, const char *key)
{
    static const char *const known[] = {nfc_key, lowercase_key, accents_key, scheme_key, NULL};
    const uint64_t empty_array_size = 12;

    if (g_str_equal(key, "tokenizer.ggml.precompiled_charsmap"))
        return qfs_gguf_find(container, key)->size > empty_array_size;
    return (g_str_has_prefix(key, NORMALIZER) || g_str_has_prefix(key, METASPACE)) &&
           !g_strv_contains(known, key) && qfs_gguf_number(container, key, 1) != 0;
}

static bool check_steps(const struct qfs_container *container, GError **error)
{
    g_autoptr(GList) keys = qfs_gguf_keys(container);

    for (const GList *key = keys; key; key = key->next) {
        if (asks_for_unknown_step(container, key->data))
            return qfs_fail(error, "its \"%.200s\" is a step that qfs cannot rebuild",
                            (const char *)key->data);
    }
    return true;
}

/*
 * For files that do not record it. Mistral's templates spell out their spaces. Its vocabularies
 * have "[INST]" as their fourth token since v0.3, and only the template's name tells an older one.
 */
static enum qfs_prefix usual_prefix(const struct qfs_vocabulary *vocabulary, const char *chat)
{
    if (!vocabulary->dialect->is_sentencepiece ||
        (vocabulary->architecture && g_str_has_prefix(vocabulary->architecture, "gemma")))
        return QFS_PREFIX_NEVER;
    if (g_strcmp0(chat, "mistral-v1") == 0 ||
        (vocabulary->count > 3 && g_str_equal(vocabulary->tokens[3].text->str, "[INST]")))
        return QFS_PREFIX_FIRST;
    return QFS_PREFIX_EXTRA;
}

static bool read_scheme(const struct qfs_container *container, enum qfs_prefix *prefix,
                        GError **error)
{
    g_autofree char *scheme = qfs_gguf_text(container, scheme_key, error);

    if (!scheme)
        return false;
    for (size_t i = 0; i < G_N_ELEMENTS(schemes); i++) {
        *prefix = (enum qfs_prefix)i;
        if (g_str_equal(schemes[i], scheme))
            return true;
    }
    return qfs_fail(error, "its \"%s\", \"%.100s\", is unknown", scheme_key, scheme);
}

static bool read_prefix(const struct qfs_vocabulary *vocabulary, enum qfs_prefix *prefix,
                        GError **error)
{
    const struct qfs_container *container = vocabulary->container;
    g_autofree char *chat = NULL;

    if (!qfs_gguf_text_if_any(container, QFS_TEMPLATE_KEY, &chat, error))
        return false;
    *prefix = usual_prefix(vocabulary, chat);
    if (qfs_gguf_has(container, scheme_key) && !read_scheme(container, prefix, error))
        return false;
    if (!vocabulary->dialect->is_sentencepiece)
        return *prefix == QFS_PREFIX_NEVER ||
               qfs_fail(error, "its \"%s\" has no place in a byte-level tokenizer", scheme_key);

    /* The scheme says where, but this key says whether, in llama.cpp and transformers alike. */
    if (!qfs_gguf_count(container, adds_space_key, *prefix != QFS_PREFIX_NEVER))
        *prefix = QFS_PREFIX_NEVER;
    else if (*prefix == QFS_PREFIX_NEVER)
        *prefix = QFS_PREFIX_EXTRA;
    return true;
}

bool qfs_preparation_read(struct qfs_preparation *preparation,
                          const struct qfs_vocabulary *vocabulary, GError **error)
{
    const struct qfs_container *container = vocabulary->container;

    *preparation = (struct qfs_preparation){
        .composes = qfs_gguf_count(container, nfc_key, vocabulary->dialect->composes),
        .strips_accents = qfs_gguf_count(container, accents_key, false),
        .lowercases = qfs_gguf_count(container, lowercase_key, false),
        .collapses_spaces =
            qfs_gguf_count(container, "tokenizer.ggml.remove_extra_whitespaces", false),
    };
    return check_steps(container, error) && read_prefix(vocabulary, &preparation->prefix, error);
}
