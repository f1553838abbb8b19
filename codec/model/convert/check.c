/*
 * Maps the draft forwards, as a mount would. The config that this rebuilds is what llama.cpp will
 * compute with, so it must be the model's own.
 */
#include "codec/model/convert/converter.h"

#include "codec/model/architecture/agreement.h"
#include "codec/model/architecture/architecture.h"
#include "codec/model/convert/given.h"
#include "codec/model/layout/pattern.h"
#include "codec/tensor/rearrange.h"

#include <string.h>

/* These change no result, or follow from others, or are compared by agreement.c. */
static const char free_settings[] =
    "architectures model_type tie_word_embeddings bos_token_id eos_token_id pad_token_id "
    "cls_token_id sep_token_id id2label label2id max_window_layers num_nextn_predict_layers "
    "rope_scaling rope_parameters original_max_position_embeddings expand n_ctx "
    "max_trained_positions block_ff_dim block_auto_adjust_ff_dim use_bidirectional_attention "
    "sliding_window_pattern moe_layer_end_index intermediate_size n_positions "
    "attn_layer_period attn_layer_offset expert_layer_period expert_layer_offset";

/* And these, if a formula holds. */
static const char *const idle_settings[][2] = {
    {"sliding_window", "!given(use_sliding_window, 1) || !sum(given(layer_types, 1))"},
    {"attn_temperature_tuning", "all(given(no_rope_layers, 0))"},
    {"vocab_size_per_layer_input", "!layer_input"},
    {"n_group", "!given(topk_method, 1)"},
    {"topk_group", "!given(topk_method, 1)"},
    {"attention_chunk_size", "!sum(given(layer_types, 1))"},
};

static bool same(const cJSON *ours, const cJSON *theirs)
{
    double a = cJSON_IsTrue(ours);
    double b = cJSON_IsTrue(theirs);

    if (cJSON_IsString(ours))
        return qfs_given_same_word(ours->valuestring, qfs_json_string(theirs));
    if (!cJSON_IsArray(ours)) {
        qfs_json_number(ours, &a);
        qfs_json_number(theirs, &b);
        return !cJSON_IsString(theirs) && qfs_keys_agree(a, b);
    }

    /* One value may stand for that of every layer. */
    const cJSON *other = cJSON_IsArray(theirs) ? theirs->child : theirs;

    for (ours = ours->child; ours && other && same(ours, other); ours = ours->next)
        other = other == theirs ? other : other->next;
    return !ours && (!other || other == theirs);
}

static bool check_setting(struct qfs_converter *converter, const cJSON *ours, GError **error)
{
    const char *name = ours->string;
    const cJSON *theirs = qfs_json_get(converter->given, name);
    /* Null is a default, except that it means no window. Letters may have become a list. */
    bool is_free = !theirs || (cJSON_IsNull(theirs) && !g_str_equal(name, "sliding_window")) ||
                   (cJSON_IsString(ours) && cJSON_IsArray(theirs)) ||
                   qfs_words_include(free_settings, name);

    for (size_t i = 0; i < G_N_ELEMENTS(idle_settings) && !is_free; i++) {
        if (g_str_equal(name, idle_settings[i][0]) &&
            !qfs_name_mapper_holds(&converter->mapper, idle_settings[i][1], &is_free, error))
            return false;
    }
    return is_free || same(ours, theirs) ||
           qfs_fail(error, "llama.cpp would not compute with its %s", name);
}

static bool check_rope(struct qfs_model *model, const cJSON *given, GError **error)
{
    g_autoptr(cJSON) theirs = cJSON_Duplicate(given, true);

    return qfs_agreement_settle_rope(model, model->config, theirs, error) ||
           qfs_fail_in(error, "in GGUF, ");
}

bool qfs_converter_check(struct qfs_converter *converter, GError **error)
{
    const GArray *converted = converter->result->tensors;
    g_autoptr(qfs_model) model = g_new(struct qfs_model, 1);

    *model = (struct qfs_model){converter->result->draft, qfs_tensors_new(),
                                .notes = g_string_new(NULL)};
    for (guint i = 0; i < converted->len; i++) {
        const struct qfs_tensor *tensor = g_array_index(converted, struct qfs_converted, i).tensor;

        g_ptr_array_add(model->tensors, qfs_tensor_copy(tensor, tensor->name));
    }

    bool ok = (qfs_mapping_architecture(model, error) || qfs_fail_in(error, "in GGUF, ")) &&
              check_rope(model, converter->given, error);
    /* Printing and parsing turns the rows' literals into values. */
    g_autofree char *text = ok ? cJSON_PrintUnformatted(model->config) : NULL;
    g_autoptr(cJSON) ours = ok ? qfs_json_parse_python(text, strlen(text), error) : NULL;

    model->container = NULL;
    for (const cJSON *setting = ours ? ours->child : NULL; ok && setting; setting = setting->next)
        ok = check_setting(converter, setting, error);
    return ok && ours;
}
