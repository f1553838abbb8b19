#include "codec/model/convert/conversion.h"

#include "codec/base/text.h"
#include "codec/container/gguf_draft.h"
#include "codec/model/convert/converter.h"
#include "codec/model/convert/embedding.h"
#include "codec/model/convert/given.h"
#include "codec/model/document.h"
#include "codec/model/files/side_file.h"
#include "codec/model/folder/belonging.h"
#include "codec/model/tokenizer/keys.h"
#include "codec/model/tokenizer/write/write.h"
#include "codec/tensor/rearrange.h"

#include <inttypes.h>
#include <string.h>

/* Tensors that take no part in what the text model computes. */
static const char *const extra_names[] = {
    /* Towers, and what joins them to the text. */
    "*vision_*", "*visual.*", "*audio_*", "*embed_vision.*", "*embed_audio.*",
    "*multi_modal_projector.*", "*connector.*",
    /* Drafting further tokens, and heads for pre-training. */
    "mtp*", "*.mtp*", "cls.predictions.*", "cls.seq_relationship.*",
    /* Buffers, and copies of what is tied. */
    "*position_ids", "*.inv_freq", "*.attn.bias", "*.attention.bias", "*.masked_bias",
    "??coder.embed_tokens.weight", "*.EncDecAttention.relative_attention_bias.weight",
    "*pooler.dense.*", NULL};

static void converted_clear(void *pointer)
{
    struct qfs_converted *converted = pointer;

    qfs_tensor_free(converted->tensor);
    g_ptr_array_unref(converted->origins);
}

void qfs_conversion_free(struct qfs_conversion *conversion)
{
    qfs_container_free(conversion->draft);
    g_array_unref(conversion->tensors);
    g_ptr_array_unref(conversion->way_back.extras);
    g_ptr_array_unref(conversion->way_back.dropped);
    g_ptr_array_unref(conversion->selections);
    g_free(conversion);
}

/* The layers after the last are for drafting further tokens. */
static bool is_in_drafting_layer(const struct qfs_converter *converter, const char *name)
{
    const char *layer = strstr(name, ".layers.");

    return layer && qfs_given_number(converter->given, "num_nextn_predict_layers", 0) > 0 &&
           g_ascii_strtod(layer + strlen(".layers."), NULL) >=
               qfs_keys_peek(&converter->keys, "block_count");
}

static bool is_dropped(const struct qfs_converter *converter, const struct qfs_tensor *tensor)
{
    const GPtrArray *dropped = converter->result->way_back.dropped;

    for (guint i = 0; i < dropped->len; i++) {
        if (qfs_converter_original(converter, dropped->pdata[i]) == tensor)
            return true;
    }
    return false;
}

static bool find_extras(struct qfs_converter *converter, const GPtrArray *tensors, GError **error)
{
    for (guint i = 0; i < tensors->len; i++) {
        struct qfs_tensor *tensor = tensors->pdata[i];

        if (g_hash_table_contains(converter->restored, tensor))
            continue;
        if (!qfs_text_matches(tensor->name, extra_names) &&
            !is_in_drafting_layer(converter, tensor->name) && !is_dropped(converter, tensor))
            return qfs_fail(error, "llama.cpp's %s has no place for its tensor \"%s\"",
                            converter->keys.architecture, tensor->name);
        g_ptr_array_add(converter->result->way_back.extras, tensor);
    }
    return true;
}

/* With none, llama.cpp still takes token ids. */
static bool add_tokenizer(struct qfs_converter *converter, const GArray *documents, GError **error)
{
    struct qfs_conversion *result = converter->result;
    double padding = qfs_given_number(converter->given, "pad_token_id", -1);
    uint64_t vocabulary;

    if (!qfs_name_mapper_count(&converter->mapper, "vocabulary", &vocabulary, error))
        return false;
    result->has_tokenizer = qfs_tokenizer_is_among(documents);
    if (result->has_tokenizer)
        return qfs_tokenizer_write(result->draft, documents, converter->given, vocabulary, error);
    qfs_gguf_set_text(result->draft, QFS_TOKENIZER_KIND_KEY, "none");
    if (strstr(converter->keys.architecture, "bert"))
        qfs_gguf_set_number(
            result->draft, "tokenizer.ggml.token_type_count", QFS_GGUF_U32,
            CLAMP(qfs_given_number(converter->given, "type_vocab_size", 1), 1, INT32_MAX));
    if (padding >= 0 && padding < (double)vocabulary)
        qfs_gguf_set_number(result->draft, "tokenizer.ggml.padding_token_id", QFS_GGUF_U32,
                            padding);
    return true;
}

static bool convert(struct qfs_converter *converter, const struct qfs_model *model,
                    const GArray *documents, GError **error)
{
    const cJSON *config = model->config;
    const char *class_name =
        qfs_json_string(cJSON_GetArrayItem(qfs_json_get(config, "architectures"), 0));

    if (qfs_documents_have(documents, QFS_ADAPTER_CONFIG_NAME))
        return qfs_fail(error, "its folder has an adapter");
    if (!qfs_converter_survey(converter, qfs_json_string(qfs_json_get(config, "model_type")),
                              class_name, error))
        return false;
    converter->result->architecture = converter->keys.architecture;
    qfs_gguf_set_text(converter->result->draft, QFS_GGUF_ARCHITECTURE_KEY,
                      converter->keys.architecture);
    /* Some settings can be solved only once others are, or once the rows of keys have been. */
    qfs_converter_solve_settings(converter);
    qfs_converter_add_keys(converter, NULL);
    qfs_converter_solve_settings(converter);
    return qfs_converter_add_keys(converter, error) && qfs_converter_add_rope(converter, error) &&
           qfs_embedding_add_keys(converter, documents, error) &&
           qfs_converter_make_tensors(converter, error) &&
           find_extras(converter, model->tensors, error) &&
           add_tokenizer(converter, documents, error) && qfs_converter_check(converter, error);
}

struct qfs_conversion *qfs_conversion_new(const struct qfs_model *model, const GArray *documents,
                                          GError **error)
{
    if (!model->config)
        return qfs_null(qfs_fail(error, "it has no " QFS_CONFIG_NAME));

    g_autoptr(qfs_conversion) result = g_new(struct qfs_conversion, 1);
    g_autoptr(cJSON) given = qfs_given_config(model->config);
    g_autoptr(GHashTable) originals = g_hash_table_new(qfs_text_hash, g_str_equal);
    g_autoptr(GHashTable) restored = g_hash_table_new(NULL, NULL);
    g_autoptr(GPtrArray) names = g_ptr_array_new_with_free_func(g_free);
    struct qfs_converter converter = {.result = result,
                                      .source = model->container->first_source,
                                      .given = given,
                                      .originals = originals,
                                      .restored = restored,
                                      .names = names};

    *result = (struct qfs_conversion){
        .draft = qfs_gguf_draft_new(),
        .tensors = g_array_new(FALSE, FALSE, sizeof(struct qfs_converted)),
        .way_back.extras = g_ptr_array_new(),
        .way_back.dropped = g_ptr_array_new_with_free_func(g_free),
        .selections = g_ptr_array_new_with_free_func(g_free),
    };
    g_array_set_clear_func(result->tensors, converted_clear);
    for (guint i = 0; i < model->tensors->len; i++)
        g_hash_table_insert(originals, ((struct qfs_tensor *)model->tensors->pdata[i])->name,
                            model->tensors->pdata[i]);
    qfs_keys_init(&converter.keys, result->draft, NULL);

    bool ok = convert(&converter, model, documents, error);

    qfs_name_mapper_clear(&converter.mapper);
    qfs_keys_clear(&converter.keys);
    return ok ? g_steal_pointer(&result) : NULL;
}
