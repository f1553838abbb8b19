#include "codec/model/tokenizer/write/write.h"

#include "codec/container/gguf_field.h"
#include "codec/model/tokenizer/markers.h"
#include "codec/model/tokenizer/tokenizer.h"
#include "codec/model/tokenizer/write/chat.h"
#include "codec/model/tokenizer/write/choice.h"
#include "codec/model/tokenizer/write/fields.h"
#include "codec/model/tokenizer/write/read.h"
#include "codec/model/tokenizer/write/special.h"
#include "codec/model/tokenizer/write/tokens.h"

#include <string.h>

/* The first that a folder has is its tokenizer. */
static const struct format {
    const char *name;
    qfs_original_read_fn *read;
} formats[] = {
    {QFS_PIPELINE_NAME, qfs_read_tokenizer_json},
    {"tokenizer.model", qfs_read_sentencepiece},
    {"spiece.model", qfs_read_sentencepiece},
    {"sentencepiece.bpe.model", qfs_read_sentencepiece},
    {"vocab.json", qfs_read_vocab_json},
    {"vocab.txt", qfs_read_vocab_txt},
};

static const struct format *find_format(const GArray *documents)
{
    for (size_t i = 0; i < G_N_ELEMENTS(formats); i++) {
        if (qfs_documents_have(documents, formats[i].name))
            return &formats[i];
    }
    return NULL;
}

bool qfs_tokenizer_is_among(const GArray *documents)
{
    return find_format(documents) != NULL;
}

static void write_kind(struct qfs_container *draft, const struct qfs_original *original,
                       const struct qfs_dialect *dialect)
{
    const char *name = dialect->names[0];
    bool has_merges = dialect->kind == QFS_BYTE_LEVEL || dialect->kind == QFS_MARKED_BPE ||
                      dialect->kind == QFS_WORD_BPE;
    bool is_gpt2 = dialect->kind == QFS_BYTE_LEVEL || g_str_equal(name, "sarvam-moe");

    qfs_gguf_set_text(draft, QFS_TOKENIZER_KIND_KEY, is_gpt2 ? "gpt2" : name);
    qfs_gguf_set_text(draft, QFS_SPLIT_KEY, has_merges ? name : "default");
    if (has_merges)
        qfs_field_set_texts(draft, QFS_MERGES_KEY, original->merges);
}

/* llama.cpp heeds neither the composing nor the scheme, but qfs rebuilds a tokenizer with them. */
static void write_steps(struct qfs_container *draft, const struct qfs_steps *steps,
                        const struct qfs_dialect *dialect)
{
    bool composes = steps->taken & QFS_STEP_COMPOSE;

    if (composes != dialect->composes)
        qfs_field_set_flag(draft, "normalizer.nfc", composes);
    if (dialect->kind == QFS_WORDPIECE || dialect->kind == QFS_WORD_BPE) {
        qfs_field_set_flag(draft, "normalizer.lowercase", steps->taken & QFS_STEP_LOWER_CASE);
        qfs_field_set_flag(draft, "normalizer.strip_accents",
                           steps->taken & QFS_STEP_STRIP_ACCENTS);
    }
    if (qfs_dialect_marks_spaces(dialect))
        qfs_field_set_flag(draft, "add_space_prefix", steps->prefix != QFS_PREFIX_NEVER);
    if (dialect->kind == QFS_UNIGRAM)
        qfs_field_set_flag(draft, "remove_extra_whitespaces",
                           steps->taken & QFS_STEP_COLLAPSE_SPACES);
    else if (steps->prefix == QFS_PREFIX_FIRST || steps->prefix == QFS_PREFIX_ALWAYS)
        qfs_gguf_set_text(draft, QFS_PREFIX_SCHEME_KEY, qfs_prefix_schemes[steps->prefix]);
    if (steps->map)
        qfs_gguf_set_bytes(draft, QFS_CHARACTER_MAP_KEY, g_bytes_get_data(steps->map, NULL),
                           g_bytes_get_size(steps->map));
}

/* llama.cpp takes the shape of a BERT's embedding of token types from here. */
static void write_type_count(struct qfs_container *draft, const cJSON *config,
                             const char *architecture)
{
    uint64_t count;

    if (qfs_json_count(qfs_json_get(config, "type_vocab_size"), &count) && count <= UINT32_MAX)
        qfs_field_set_count(draft, "token_type_count", (uint32_t)count);
    else if (strstr(architecture, "bert"))
        qfs_field_set_count(draft, "token_type_count", 1);
}

/*
 * Phi-3's added tokens swallow the white space after them. llama.cpp lets them only if the model's
 * name says that it is one, and then fails to load it unless it has these tokens.
 */
static bool name_phi3(struct qfs_container *draft, const struct qfs_original *original,
                      GError **error)
{
    static const char *const needed[] = {"<unk>", "<s>", "</s>", "<|endoftext|>"};
    const struct qfs_entry *end = qfs_original_find(original, "<|end|>");
    g_autofree char *name = NULL;

    for (size_t i = 0; i < G_N_ELEMENTS(needed); i++) {
        if (!qfs_original_find(original, needed[i]))
            return true;
    }
    if (!qfs_gguf_text_if_any(draft, "general.name", &name, error))
        return false;
    if (end && end->strips_right && !qfs_markers_is_phi3(name)) {
        g_autofree char *telling = name ? g_strconcat(name, " (Phi-3)", NULL) : g_strdup("Phi-3");

        qfs_gguf_set_text(draft, "general.name", telling);
    }
    return true;
}

bool qfs_tokenizer_write(struct qfs_container *draft, const GArray *documents, const cJSON *config,
                         uint64_t vocabulary, GError **error)
{
    const struct format *format = find_format(documents);

    if (!format)
        return qfs_fail(error, "it has no tokenizer");

    g_autofree char *architecture = qfs_gguf_text(draft, QFS_GGUF_ARCHITECTURE_KEY, error);

    if (!architecture)
        return false;

    g_auto(qfs_original) original = {0};

    if (!qfs_original_init(&original, documents, config, vocabulary, error) ||
        !format->read(&original, format->name, error))
        return false;

    const struct qfs_dialect *dialect = qfs_choose_dialect(&original, architecture, error);

    if (!dialect || !qfs_write_tokens(draft, &original, dialect, error))
        return false;
    write_kind(draft, &original, dialect);
    write_steps(draft, &original.steps, dialect);
    write_type_count(draft, config, architecture);
    qfs_write_special(draft, &original);
    return qfs_write_chat(draft, &original, error) && name_phi3(draft, &original, error);
}
