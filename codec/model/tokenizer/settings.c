#include "codec/model/tokenizer/settings.h"

#include "codec/container/gguf_field.h"
#include "codec/model/tokenizer/pipeline.h"
#include "codec/model/tokenizer/templates.h"
#include "codec/model/tokenizer/token_ids.h"

#include <math.h>

static const struct {
    const char *key, *name;
    double most;
} sampling[] = {
    {"general.sampling.temp", "temperature", 1000},
    {"general.sampling.top_p", "top_p", 1},
    {"general.sampling.min_p", "min_p", 1},
};

static void add_max_length(cJSON *config, const struct qfs_vocabulary *vocabulary)
{
    const char *architecture = vocabulary->architecture;
    g_autofree char *key = g_strconcat(architecture ? architecture : "", ".context_length", NULL);
    uint64_t length = qfs_gguf_count(vocabulary->container, key, 0);

    if (length > 0)
        qfs_json_add_count(config, "model_max_length", length);
}

cJSON *qfs_settings_for_tokenizer(struct qfs_model *model, const struct qfs_vocabulary *vocabulary,
                                  GError **error)
{
    static const char *const inputs[] = {"input_ids", "attention_mask"};
    g_autoptr(cJSON) config = cJSON_CreateObject();

    /* The classes of particular models ignore the steps in tokenizer.json and build their own. */
    cJSON_AddStringToObject(config, "tokenizer_class", "PreTrainedTokenizerFast");
    cJSON_AddItemToObject(config, "model_input_names",
                          cJSON_CreateStringArray(inputs, G_N_ELEMENTS(inputs)));
    cJSON_AddFalseToObject(config, "clean_up_tokenization_spaces");
    add_max_length(config, vocabulary);

    /* Where a loader imposes such a class all the same, null keeps it from adding its defaults. */
    cJSON_AddItemToObject(config, "bos_token", qfs_token_json(vocabulary->bos));
    cJSON_AddItemToObject(config, "eos_token", qfs_token_json(vocabulary->eos));
    cJSON_AddItemToObject(config, "unk_token", qfs_token_json(vocabulary->unknown));
    cJSON_AddItemToObject(config, "pad_token", qfs_token_json(vocabulary->padding));
    cJSON_AddItemToObject(config, "sep_token", qfs_token_json(vocabulary->separator));
    cJSON_AddItemToObject(config, "mask_token", qfs_token_json(vocabulary->mask));
    return qfs_templates_add(config, model, vocabulary, error) ? g_steal_pointer(&config) : NULL;
}

static void add_sampling(cJSON *config, const struct qfs_container *container)
{
    double top_k = qfs_gguf_number(container, "general.sampling.top_k", NAN);
    int before = cJSON_GetArraySize(config);

    if (qfs_gguf_number(container, "general.sampling.temp", 1) <= 0)
        return;
    for (size_t i = 0; i < G_N_ELEMENTS(sampling); i++) {
        double value = qfs_gguf_number(container, sampling[i].key, 0);

        if (value > 0 && value <= sampling[i].most)
            qfs_json_add_real(config, sampling[i].name, (float)value);
    }

    /* Below 1 it is off, and left out it would be transformers' 50. */
    if (top_k <= INT32_MAX)
        qfs_json_add_count(config, "top_k", (uint64_t)MAX(top_k, 0));
    if (cJSON_GetArraySize(config) > before)
        cJSON_AddTrueToObject(config, "do_sample");
}

/* It applies without sampling too. llama.cpp turns it off with a window of no tokens. */
static void add_penalty(cJSON *config, const struct qfs_container *container)
{
    double penalty = qfs_gguf_number(container, "general.sampling.penalty_repeat", 0);

    if (penalty > 0 && penalty <= 1000 &&
        qfs_gguf_number(container, "general.sampling.penalty_last_n", -1) != 0)
        qfs_json_add_real(config, "repetition_penalty", (float)penalty);
}

cJSON *qfs_settings_for_generation(const struct qfs_vocabulary *vocabulary, GError **error)
{
    g_autoptr(GArray) suppressed = g_array_new(FALSE, FALSE, sizeof(uint32_t));

    if (!qfs_token_ids_append(suppressed, vocabulary->container, "suppress_tokens",
                              vocabulary->count, error))
        return NULL;

    cJSON *config = cJSON_CreateObject();

    if (vocabulary->bos)
        qfs_json_add_count(config, "bos_token_id", vocabulary->bos->id);
    if (vocabulary->ends->len > 0)
        cJSON_AddItemToObject(config, "eos_token_id", qfs_token_ids_json(vocabulary->ends, true));
    if (vocabulary->padding)
        qfs_json_add_count(config, "pad_token_id", vocabulary->padding->id);
    if (suppressed->len > 0)
        cJSON_AddItemToObject(config, "suppress_tokens", qfs_token_ids_json(suppressed, false));
    add_sampling(config, vocabulary->container);
    add_penalty(config, vocabulary->container);
    return config;
}
