#include "codec/model/tokenizer/preparation.h"

#include "codec/container/gguf_field.h"

#include <string.h>

#define NORMALIZER "tokenizer.ggml.normalizer."
#define METASPACE "tokenizer.ggml.metaspace."

static const char nfc_key[] = NORMALIZER "nfc";
static const char lowercase_key[] = NORMALIZER "lowercase";
static const char accents_key[] = NORMALIZER "strip_accents";
static const char scheme_key[] = QFS_PREFIX_SCHEME_KEY;
static const char map_key[] = QFS_CHARACTER_MAP_KEY;
static const char adds_space_key[] = "tokenizer.ggml.add_space_prefix";

const char *const qfs_prefix_schemes[] = {
    [QFS_PREFIX_NEVER] = "never",
    [QFS_PREFIX_FIRST] = "first",
    [QFS_PREFIX_ALWAYS] = "always",
};

static bool has_character_map(const struct qfs_container *container)
{
    const struct qfs_gguf_field *field = qfs_gguf_find(container, map_key);
    const uint64_t empty_array_size = 12;

    return field && field->size > empty_array_size;
}

static bool asks_for_unknown_step(const struct qfs_vocabulary *vocabulary, const char *key)
{
    static const char *const known[] = {nfc_key, lowercase_key, accents_key, scheme_key, NULL};
    const struct qfs_container *container = vocabulary->container;

    if (g_str_equal(key, map_key))
        return has_character_map(container) && !qfs_vocabulary_is(vocabulary, QFS_UNIGRAM);
    return (g_str_has_prefix(key, NORMALIZER) || g_str_has_prefix(key, METASPACE)) &&
           !g_strv_contains(known, key) && qfs_gguf_number(container, key, 1) != 0;
}

static bool check_steps(const struct qfs_vocabulary *vocabulary, GError **error)
{
    g_autoptr(GList) keys = qfs_gguf_keys(vocabulary->container);

    for (const GList *key = keys; key; key = key->next) {
        if (asks_for_unknown_step(vocabulary, key->data))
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
    if (qfs_vocabulary_is(vocabulary, QFS_UNIGRAM))
        return QFS_PREFIX_EXTRA;
    if (!qfs_vocabulary_is(vocabulary, QFS_SENTENCEPIECE) ||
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
    for (size_t i = 0; i < G_N_ELEMENTS(qfs_prefix_schemes); i++) {
        *prefix = (enum qfs_prefix)i;
        if (g_str_equal(qfs_prefix_schemes[i], scheme))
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
    if (!qfs_dialect_marks_spaces(vocabulary->dialect))
        return *prefix == QFS_PREFIX_NEVER ||
               qfs_fail(error, "its \"%s\" has no place in a byte-level or word-level tokenizer",
                        scheme_key);

    /* The scheme says where, but this key says whether, in llama.cpp and transformers alike. */
    if (!qfs_gguf_count(container, adds_space_key, *prefix != QFS_PREFIX_NEVER))
        *prefix = QFS_PREFIX_NEVER;
    else if (*prefix == QFS_PREFIX_NEVER)
        *prefix = QFS_PREFIX_EXTRA;
    return true;
}

/* A map is the size of a trie of 32-bit nodes, that trie, and texts that each end in a NUL. */
bool qfs_is_character_map(const uint8_t *bytes, size_t size)
{
    uint32_t trie = 0;

    if (size <= sizeof trie || bytes[size - 1] != '\0')
        return false;
    memcpy(&trie, bytes, sizeof trie);
    trie = GUINT32_FROM_LE(trie);
    if (trie == 0 || trie % sizeof trie != 0 || trie >= size - sizeof trie)
        return false;
    for (size_t at = sizeof trie + trie; at < size; at += strlen((const char *)bytes + at) + 1) {
        if (!g_utf8_validate((const char *)bytes + at, -1, NULL))
            return false;
    }
    return true;
}

static bool read_character_map(const struct qfs_container *container, char **map, GError **error)
{
    if (!has_character_map(container))
        return true;

    g_autoptr(GArray) numbers = qfs_gguf_numbers(container, map_key, error);

    if (!numbers)
        return false;

    g_autofree uint8_t *bytes = g_malloc(numbers->len);

    for (guint i = 0; i < numbers->len; i++) {
        double number = g_array_index(numbers, double, i);

        if (!(number >= INT8_MIN && number <= UINT8_MAX))
            return qfs_fail(error, "its \"%s\" should hold bytes", map_key);
        bytes[i] = (uint8_t)(int)number;
    }
    if (!qfs_is_character_map(bytes, numbers->len))
        return qfs_fail(error, "its \"%s\" is damaged", map_key);
    *map = g_base64_encode(bytes, numbers->len);
    return true;
}

bool qfs_preparation_read(struct qfs_preparation *preparation,
                          const struct qfs_vocabulary *vocabulary, GError **error)
{
    const struct qfs_container *container = vocabulary->container;
    bool is_wordpiece = qfs_vocabulary_is(vocabulary, QFS_WORDPIECE);

    /* Older files do not say whether a BERT is cased, but only a cased one has capitals. */
    bool lowercases = qfs_gguf_count(container, lowercase_key,
                                     is_wordpiece && !qfs_vocabulary_has(vocabulary, "A"));

    *preparation = (struct qfs_preparation){
        .composes = qfs_gguf_count(container, nfc_key, vocabulary->dialect->composes),
        .strips_accents = qfs_gguf_count(container, accents_key, is_wordpiece && lowercases),
        .lowercases = lowercases,
        /* Without XLM-RoBERTa's SentencePiece model, the converter writes another setting here. */
        .collapses_spaces =
            qfs_vocabulary_is_fairseq(vocabulary) ||
            qfs_gguf_count(container, "tokenizer.ggml.remove_extra_whitespaces", false),
    };
    return check_steps(vocabulary, error) && read_prefix(vocabulary, &preparation->prefix, error) &&
           read_character_map(container, &preparation->character_map, error);
}

void qfs_preparation_clear(struct qfs_preparation *preparation)
{
    g_free(preparation->character_map);
}
