/*
 * Anyone may add a key to a GGUF file, so keys are judged by their words. They are compared in the
 * form that `spell_out` gives, in which "_word_" is a whole word and "_word" the start of one.
 */
#include "codec/model/quantization/gguf_keys.h"

#include "codec/base/text.h"
#include "codec/container/gguf_field.h"
#include "codec/model/quantization/quantization.h"

#include <string.h>

enum {
    LABEL_BYTES_MAX = 128, /* a longer value is prose, or a document */
};

/* Ways to store something other than the weights, whatever else the key speaks of. */
static const char *const methods[] = {
    "hadamard",  "_walsh",
    "_fwht_",    "_wht_",
    "convrot",   "_conv_rot_",
    "quarot",    "_qua_rot_",
    "spinquant", "_spin_quant_",
    "swizzl",    "_nibble",
    "_repack",   "_comfy_gguf_quant_",
    NULL,
};

/* Words that mean the same, unless the key is about one of `other_subjects`. */
static const char *const changes[] = {
    "_rotat",   "_transform_", "_transforms_", "_transformed_", "_transformation",
    "_permut",  "_transpos",   "_packed_",     "_packing_",     "_prepack",
    "_layout_", "_layouts_",   NULL,
};

/* Words that are common in architectures, and mean it only of one of `weight_subjects`. */
static const char *const orders[] = {"interleav", "shuffl",   "_order_",  "_reorder",
                                     "_tiled_",   "_tiling_", "_folded_", NULL};

static const char *const weight_subjects[] = {"_weight", "_tensor",  "_quant", "_row_",  "_rows_",
                                              "_column", "_scales_", "_bit_",  "_byte_", NULL};

static const char *const other_subjects[] = {
    "rope_",    "_rotary_", "_position", "_image",     "_pixel",   "_channel_",     "_frame",
    "_preproc", "_prompt",  "_token_",   "_sequence_", "_cache_",  "_train",        "_dataset",
    "_augment", "_ss_",     "_note_",    "_notes_",    "_comment", "_description_", NULL,
};

/* A key with one of these has the name of a method as its value. */
static const char *const labels[] = {"_method_",   "_scheme_", "_format_", "_basis_",
                                     "_encoding_", "_type_",   "_mode_",   NULL};

/* Values that leave the weights as they are. llama.cpp's converter writes the last two. */
static const char *const inert_values[] = {
    "_",
    "_0_",
    "_false_",
    "_no_",
    "_off_",
    "_none_",
    "_null_",
    "_disabled_",
    "_identity_",
    "_default_",
    "_standard_",
    "_ggml_",
    "_gguf_",
    "_row_major_",
    "_reference_",
    "_jploski_",
    "_meta_ai_original_pth_",
    NULL,
};

/* The rest of such a key is the name of a tensor, a file or a template, or describes the model. */
static const char *const named_spaces[] = {"comfy.gguf.orig_shape.", "qfs.", "tokenizer.",
                                           "modelspec.", NULL};

/* The keys of GGUF itself and of the programs that write it. */
static const char *const tool_spaces[] = {
    "general.",  "split.", "tokenizer.",  "adapter.", "clip.", "imatrix.",
    "training.", "prism.", "comfy.gguf.", "qfs.",     NULL,
};

/* In lower case, with one "_" before and after each word. A capital after a small letter starts
 * one. */
static char *spell_out(const char *text)
{
    GString *words = g_string_new("_");

    for (const char *at = text; *at; at++) {
        bool is_break =
            !g_ascii_isalnum(*at) || (at > text && g_ascii_islower(at[-1]) && g_ascii_isupper(*at));

        if (is_break && words->str[words->len - 1] != '_')
            g_string_append_c(words, '_');
        if (g_ascii_isalnum(*at))
            g_string_append_c(words, g_ascii_tolower(*at));
    }
    if (words->str[words->len - 1] != '_')
        g_string_append_c(words, '_');
    return g_string_free(words, FALSE);
}

static bool mentions(const char *words, const char *const *list)
{
    while (*list && !strstr(words, *list))
        list++;
    return *list != NULL;
}

static bool is_under(const char *key, const char *const *prefixes)
{
    while (*prefixes && !g_str_has_prefix(key, *prefixes))
        prefixes++;
    return *prefixes != NULL;
}

/* The key less "ARCHITECTURE.", if it starts so. `architecture` may be NULL. */
static const char *within_architecture(const char *key, const char *architecture)
{
    size_t size = architecture ? strnlen(architecture, QFS_NAME_BYTES_MAX) : 0;

    return size > 0 && strncmp(key, architecture, size) == 0 && key[size] == '.' ? key + size + 1
                                                                                 : key;
}

static bool speaks_of_storage(const char *words)
{
    if (mentions(words, weight_subjects))
        return mentions(words, methods) || mentions(words, changes) || mentions(words, orders);
    return (mentions(words, methods) && !strstr(words, "_cache_")) ||
           (mentions(words, changes) && !mentions(words, other_subjects));
}

/* `*words` is NULL unless the field is a short string. */
static bool read_label(const struct qfs_container *container, const char *key, char **words,
                       GError **error)
{
    g_autofree char *text = NULL;

    if (qfs_gguf_find(container, key)->size <= LABEL_BYTES_MAX &&
        !qfs_gguf_text_if_any(container, key, &text, error))
        return false;
    *words = text ? spell_out(text) : NULL;
    return true;
}

static bool check_key(const struct qfs_container *container, const char *key,
                      const char *architecture, GError **error)
{
    g_autofree char *words = spell_out(within_architecture(key, architecture));
    g_autofree char *value = NULL;
    bool is_change = speaks_of_storage(words);

    if (!is_change && (!mentions(words, labels) || mentions(words, other_subjects)))
        return true;
    if (!read_label(container, key, &value, error))
        return false;
    if (is_change ? qfs_gguf_number(container, key, 1) == 0 ||
                        (value && g_strv_contains(inert_values, value))
                  : !value || !mentions(value, methods))
        return true;
    return qfs_fail(error,
                    "its \"%.200s\" says that its weights are transformed or laid out in a way "
                    "that qfs cannot undo; use a plain GGUF file of this model",
                    key);
}

bool qfs_gguf_keys_check(const struct qfs_container *container, GError **error)
{
    g_autoptr(GList) keys = qfs_gguf_keys(container);
    g_autofree char *architecture = NULL;

    if (!qfs_gguf_text_if_any(container, QFS_GGUF_ARCHITECTURE_KEY, &architecture, error))
        return false;
    for (const GList *key = keys; key; key = key->next) {
        if (!is_under(key->data, named_spaces) &&
            !check_key(container, key->data, architecture, error))
            return false;
    }
    return true;
}

/*
 * llama.cpp's converter carries nothing over, so in its files a vendor's keys are the notes of
 * whoever quantized the model.
 */
static bool is_own(const char *key, const char *architecture, bool is_from_llama_cpp)
{
    g_autofree char *words = spell_out(key);

    if (is_from_llama_cpp && strchr(key, '.') && !g_str_has_prefix(key, "modelspec."))
        return false;
    return g_utf8_validate(key, -1, NULL) && !is_under(key, tool_spaces) &&
           within_architecture(key, architecture) == key && !strstr(words, "_quant");
}

GHashTable *qfs_gguf_own_metadata(const struct qfs_container *container, GError **error)
{
    g_autoptr(GHashTable) own = g_hash_table_new_full(qfs_text_hash, g_str_equal, g_free, g_free);
    g_autoptr(GList) keys = qfs_gguf_keys(container);
    g_autofree char *architecture = NULL;
    uint64_t room = QFS_GGUF_TEXT_BYTES_MAX;

    if (!qfs_gguf_text_if_any(container, QFS_GGUF_ARCHITECTURE_KEY, &architecture, error))
        return NULL;

    g_autofree char *layers = g_strconcat(architecture ? architecture : "", ".block_count", NULL);
    bool is_from_llama_cpp = qfs_gguf_has(container, layers);

    for (const GList *key = keys; key; key = key->next) {
        const struct qfs_gguf_field *field = qfs_gguf_find(container, key->data);
        uint64_t size = strlen(key->data) + field->size;
        char *text;

        if (field->type != QFS_GGUF_STRING || size > room ||
            !is_own(key->data, architecture, is_from_llama_cpp) ||
            qfs_quantization_owns_metadata(container, key->data))
            continue;
        if (!qfs_gguf_text_if_any(container, key->data, &text, error))
            return NULL;
        if (text) {
            g_hash_table_insert(own, g_strdup(key->data), text);
            room -= size;
        }
    }
    return g_steal_pointer(&own);
}
