#include "codec/model/layout/text_model.h"

#include "codec/model/layout/pattern.h"

static const struct text_class {
    const char *type, *class_name;
    const char *own_type; /* unless NULL: the type that transformers knows it by */
} classes[] = {
    {"deepseek_v3", "DeepseekV3ForCausalLM"},
    {"gemma3_text", "Gemma3ForCausalLM"},
    {"gemma3n_text", "Gemma3nForCausalLM"},
    {"kimi_k2", "DeepseekV3ForCausalLM", "deepseek_v3"},
    {"lfm2", "Lfm2ForCausalLM"},
    {"llama", "LlamaForCausalLM"},
    {"llama4_text", "Llama4ForCausalLM"},
    {"ministral3", "Ministral3ForCausalLM"},
    {"mistral", "MistralForCausalLM"},
    {"mistral4", "Mistral4ForCausalLM"},
    {"qwen3_5_moe_text", "Qwen3_5MoeForCausalLM"},
    {"qwen3_5_text", "Qwen3_5ForCausalLM"},
};

static const struct text_class *class_of(const cJSON *config)
{
    const char *type = qfs_json_string(qfs_json_get(config, "model_type"));

    for (size_t i = 0; i < G_N_ELEMENTS(classes); i++) {
        if (g_strcmp0(classes[i].type, type) == 0)
            return &classes[i];
    }
    return NULL;
}

bool qfs_text_model_exists(const struct qfs_clues *clues)
{
    return clues->text_config != clues->config && class_of(clues->text_config);
}

/* Removes the members that the words name, or else all the others. */
static void remove_members(cJSON *object, const char *words, bool named)
{
    for (cJSON *item = object->child, *next; item; item = next) {
        next = item->next;
        if (qfs_words_include(words, item->string) == named)
            cJSON_Delete(cJSON_DetachItemViaPointer(object, item));
    }
}

void qfs_text_model_promote(cJSON *config, bool has_head)
{
    static const char *const tokens[] = {"bos_token_id", "eos_token_id", "pad_token_id"};
    g_autoptr(cJSON) text = cJSON_DetachItemViaPointer(config, qfs_json_get(config, "text_config"));
    const struct text_class *class = class_of(text);

    for (size_t i = 0; i < G_N_ELEMENTS(tokens); i++) {
        cJSON *outer = qfs_json_get(config, tokens[i]);

        if (outer && !cJSON_IsNull(outer)) {
            remove_members(text, tokens[i], true);
            cJSON_AddItemToArray(text, cJSON_DetachItemViaPointer(config, outer));
        }
    }
    remove_members(text, "architectures auto_map model_type tie_word_embeddings", true);
    /* The model's quantization settings point into one of these. */
    remove_members(config, "quantization quantization_config compression_config", false);
    while (text->child)
        cJSON_AddItemToArray(config, cJSON_DetachItemViaPointer(text, text->child));
    qfs_json_add_text(config, "model_type", class->own_type ? class->own_type : class->type);
    cJSON_AddItemToObject(config, "architectures", cJSON_CreateStringArray(&class->class_name, 1));
    cJSON_AddBoolToObject(config, "tie_word_embeddings", !has_head);
}

bool qfs_towers_are_optional(const struct qfs_clues *clues)
{
    return qfs_words_include("gemma4", clues->type);
}

void qfs_towers_drop_missing(cJSON *config, const struct qfs_clues *clues)
{
    if (!clues->has_vision)
        remove_members(config, "vision_config", true);
    if (!clues->has_audio)
        remove_members(config, "audio_config", true);
}
