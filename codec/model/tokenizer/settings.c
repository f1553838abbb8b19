#include "codec/model/tokenizer/settings.h"

#include "codec/container/gguf_field.h"
#include "codec/model/tokenizer/pipeline.h"

#include <string.h>

#define TEMPLATE_KEY "tokenizer.chat_template"

/* GGUF keeps one of a model's ids that end its output, and often not the one that ends a turn. */
static const struct {
    const char *text;
    const char *unless; /* with this token in the vocabulary, it ends only a part of a turn */
} turn_ends[] = {
    {"<|eot_id|>", NULL},    {"<|eom_id|>", NULL},      {"<|im_end|>", NULL},
    {"<end_of_turn>", NULL}, {"<|end|>", "<|return|>"},
};

static const struct {
    const char *key, *name;
    double most;
} sampling[] = {
    {"general.sampling.temp", "temperature", 1000},
    {"general.sampling.top_p", "top_p", 1},
    {"general.sampling.min_p", "min_p", 1},
};

static bool add_template(cJSON *templates, struct qfs_model *model, const char *key, size_t *size,
                         GError **error)
{
    g_autoptr(GError) failure = NULL;
    g_autofree char *text = qfs_gguf_text(model->container, key, &failure);
    const char *suffix = key + strlen(TEMPLATE_KEY);

    *size += text ? strlen(text) : 0;
    if (text && *size > QFS_GGUF_TEXT_BYTES_MAX)
        qfs_error_set(&failure, QFS_EINVALID, false,
                      "the templates are longer in all than the limit of %d bytes",
                      QFS_GGUF_TEXT_BYTES_MAX);
    if (failure)
        return qfs_model_excuse(model, "a chat template is left out", failure, error);

    cJSON *entry = cJSON_CreateObject();

    qfs_json_add_text(entry, "name", *suffix ? suffix + 1 : "default");
    qfs_json_add_text(entry, "template", text);
    cJSON_AddItemToArray(templates, entry);
    return true;
}

static bool add_templates(cJSON *config, struct qfs_model *model, GError **error)
{
    g_autoptr(GList) keys =
        g_list_sort(g_hash_table_get_keys(model->container->fields), (GCompareFunc)strcmp);
    g_autoptr(cJSON) templates = cJSON_CreateArray();
    size_t size = 0;

    for (const GList *key = keys; key; key = key->next) {
        bool is_template =
            g_str_equal(key->data, TEMPLATE_KEY) || g_str_has_prefix(key->data, TEMPLATE_KEY ".");

        if (is_template && !add_template(templates, model, key->data, &size, error))
            return false;
    }

    cJSON *first = templates->child;

    if (first && !first->next && g_str_equal(qfs_json_get(first, "name")->valuestring, "default"))
        cJSON_AddItemToObject(config, "chat_template",
                              cJSON_DetachItemFromObject(first, "template"));
    else if (first)
        cJSON_AddItemToObject(config, "chat_template", g_steal_pointer(&templates));
    return true;
}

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
    return add_templates(config, model, error) ? g_steal_pointer(&config) : NULL;
}

static void add_end(cJSON *ids, const struct qfs_token *token)
{
    for (const cJSON *id = ids->child; token && id; id = id->next) {
        if (id->valuedouble == token->id)
            return;
    }
    if (token)
        cJSON_AddItemToArray(ids, cJSON_CreateNumber(token->id));
}

static const struct qfs_token *find_added(const struct qfs_vocabulary *vocabulary, const char *text)
{
    const struct qfs_token *token =
        text ? qfs_vocabulary_find(vocabulary, text, strlen(text)) : NULL;

    return token && qfs_token_is_added(token) ? token : NULL;
}

static void add_ends(cJSON *config, const struct qfs_vocabulary *vocabulary)
{
    g_autoptr(cJSON) ids = cJSON_CreateArray();
    bool chats = qfs_gguf_has(vocabulary->container, TEMPLATE_KEY);

    add_end(ids, vocabulary->eos);
    add_end(ids, qfs_vocabulary_role(vocabulary, "eot"));
    add_end(ids, qfs_vocabulary_role(vocabulary, "eom"));
    for (size_t i = 0; chats && i < G_N_ELEMENTS(turn_ends); i++) {
        if (!find_added(vocabulary, turn_ends[i].unless))
            add_end(ids, find_added(vocabulary, turn_ends[i].text));
    }
    if (ids->child)
        cJSON_AddItemToObject(config, "eos_token_id",
                              cJSON_Duplicate(ids->child->next ? ids : ids->child, true));
}

static void add_sampling(cJSON *config, const struct qfs_container *container)
{
    double top_k = qfs_gguf_number(container, "general.sampling.top_k", 0);
    int before = cJSON_GetArraySize(config);

    if (qfs_gguf_number(container, "general.sampling.temp", 1) <= 0)
        return;
    for (size_t i = 0; i < G_N_ELEMENTS(sampling); i++) {
        double value = qfs_gguf_number(container, sampling[i].key, 0);

        if (value > 0 && value <= sampling[i].most)
            qfs_json_add_real(config, sampling[i].name, (float)value);
    }
    if (top_k >= 1 && top_k <= INT32_MAX)
        qfs_json_add_count(config, "top_k", (uint64_t)top_k);
    if (cJSON_GetArraySize(config) > before)
        cJSON_AddTrueToObject(config, "do_sample");
}

cJSON *qfs_settings_for_generation(const struct qfs_vocabulary *vocabulary)
{
    cJSON *config = cJSON_CreateObject();

    if (vocabulary->bos)
        qfs_json_add_count(config, "bos_token_id", vocabulary->bos->id);
    add_ends(config, vocabulary);
    if (vocabulary->padding)
        qfs_json_add_count(config, "pad_token_id", vocabulary->padding->id);
    add_sampling(config, vocabulary->container);
    return config;
}
