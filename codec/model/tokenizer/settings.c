#include "codec/model/tokenizer/settings.h"

#include "codec/container/gguf_field.h"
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

/* The value of a key under the architecture's name. */
static uint64_t model_count(const struct qfs_vocabulary *vocabulary, const char *name,
                            uint64_t fallback)
{
    const char *architecture = vocabulary->architecture;
    g_autofree char *key = g_strconcat(architecture ? architecture : "", ".", name, NULL);

    return qfs_gguf_count(vocabulary->container, key, fallback);
}

static cJSON *input_names(const struct qfs_vocabulary *vocabulary)
{
    cJSON *names = cJSON_CreateArray();

    cJSON_AddItemToArray(names, cJSON_CreateString("input_ids"));
    if (qfs_vocabulary_is(vocabulary, QFS_WORDPIECE) && vocabulary->types_texts)
        cJSON_AddItemToArray(names, cJSON_CreateString("token_type_ids"));
    cJSON_AddItemToArray(names, cJSON_CreateString("attention_mask"));
    return names;
}

/* Where a loader imposes a class all the same, null keeps it from adding its defaults. */
static void add_roles(cJSON *config, const struct qfs_vocabulary *vocabulary)
{
    bool is_wordpiece = qfs_vocabulary_is(vocabulary, QFS_WORDPIECE);

    cJSON_AddItemToObject(config, "bos_token",
                          qfs_token_json(is_wordpiece ? NULL : vocabulary->bos));
    cJSON_AddItemToObject(config, "eos_token",
                          qfs_token_json(is_wordpiece ? NULL : vocabulary->eos));
    cJSON_AddItemToObject(config, "unk_token", qfs_token_json(vocabulary->unknown));
    cJSON_AddItemToObject(config, "pad_token", qfs_token_json(vocabulary->padding));
    cJSON_AddItemToObject(config, "sep_token", qfs_token_json(vocabulary->separator));
    cJSON_AddItemToObject(config, "mask_token", qfs_token_json(vocabulary->mask));

    /* GGUF has an encoder's token for classifying as the one that begins a text. */
    if (vocabulary->adds_bos && vocabulary->adds_eos && vocabulary->separator == vocabulary->eos)
        cJSON_AddItemToObject(config, "cls_token", qfs_token_json(vocabulary->bos));
}

cJSON *qfs_settings_for_tokenizer(struct qfs_model *model, const struct qfs_vocabulary *vocabulary,
                                  GError **error)
{
    uint64_t length = model_count(vocabulary, "context_length", 0);
    g_autoptr(cJSON) config = cJSON_CreateObject();

    /* The classes of particular models ignore the steps in tokenizer.json and build their own. */
    cJSON_AddStringToObject(config, "tokenizer_class", "PreTrainedTokenizerFast");
    cJSON_AddItemToObject(config, "model_input_names", input_names(vocabulary));
    cJSON_AddFalseToObject(config, "clean_up_tokenization_spaces");
    if (length > 0)
        qfs_json_add_count(config, "model_max_length", length);
    add_roles(config, vocabulary);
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
    uint64_t decoder_start = model_count(vocabulary, "decoder_start_token_id", UINT64_MAX);

    if (decoder_start < vocabulary->count)
        qfs_json_add_count(config, "decoder_start_token_id", decoder_start);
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
