#include "codec/model/ollama/parameters.h"

#include "codec/base/text.h"
#include "codec/model/tokenizer/pipeline.h"
#include "codec/model/tokenizer/token_ids.h"
#include "codec/model/tokenizer/tokenizer.h"

#include <math.h>

static const char *const numbers[] = {"temperature",    "top_k",         "top_p",      "min_p",
                                      "repeat_penalty", "repeat_last_n", "num_predict"};

static bool is_list_of_strings(const cJSON *list)
{
    const cJSON *item = cJSON_IsArray(list) ? list->child : list;

    while (item != list && cJSON_IsString(item))
        item = item->next;
    return !item;
}

bool qfs_parameters_check(const cJSON *parameters, GError **error)
{
    const cJSON *stop = qfs_json_get(parameters, "stop");

    for (size_t i = 0; i < G_N_ELEMENTS(numbers); i++) {
        const cJSON *item = qfs_json_get(parameters, numbers[i]);
        double value;

        if (item && !cJSON_IsNull(item) &&
            !(qfs_json_number(item, &value) && fabs(value) <= INT32_MAX))
            return qfs_fail(error, "its \"%s\" should be a number below 2^31", numbers[i]);
    }
    return cJSON_IsNull(stop) || is_list_of_strings(stop) ||
           qfs_fail(error, "its \"stop\" should be a list of strings");
}

/* NaN if it is not set. */
static double number(const cJSON *parameters, const char *key)
{
    double value;

    return qfs_json_number(qfs_json_get(parameters, key), &value) ? value : NAN;
}

/* Makes room for `key`, and returns the config. */
static cJSON *without(cJSON *config, const char *key)
{
    cJSON_DeleteItemFromObjectCaseSensitive(config, key);
    return config;
}

static void set_real(cJSON *config, const char *key, double value)
{
    qfs_json_add_real(without(config, key), key, (float)value);
}

/* A temperature of 0 says "greedy" to vLLM, and no "do_sample" says so to transformers. */
static void apply_sampling(cJSON *config, const cJSON *parameters)
{
    static const char *const shares[] = {"top_p", "min_p"};
    double temperature = number(parameters, "temperature");
    double top_k = number(parameters, "top_k");
    bool samples = temperature > 0 || !isnan(top_k);

    if (temperature <= 0) {
        without(without(without(without(config, "do_sample"), "top_k"), "top_p"), "min_p");
        set_real(config, "temperature", 0);
        return;
    }
    if (temperature > 0)
        set_real(config, "temperature", temperature);
    if (!isnan(top_k))
        qfs_json_add_count(without(config, "top_k"), "top_k", (uint64_t)MAX(top_k, 0));
    for (size_t i = 0; i < G_N_ELEMENTS(shares); i++) {
        double share = number(parameters, shares[i]);

        if (share > 0)
            set_real(config, shares[i], MIN(share, 1));
        else if (share <= 0)
            without(config, shares[i]);
        samples |= share > 0;
    }
    if (samples)
        cJSON_AddTrueToObject(without(config, "do_sample"), "do_sample");
}

static void apply_limits(cJSON *config, const cJSON *parameters)
{
    double penalty = number(parameters, "repeat_penalty");
    double length = number(parameters, "num_predict");

    if (number(parameters, "repeat_last_n") == 0 || penalty <= 0)
        without(config, "repetition_penalty");
    else if (penalty > 0)
        set_real(config, "repetition_penalty", penalty);
    if (length >= 1)
        qfs_json_add_count(config, "max_new_tokens", (uint64_t)length);
}

static void append_id(GArray *ids, const cJSON *item)
{
    uint64_t id;

    if (qfs_json_count(item, &id))
        g_array_append_vals(ids, &(uint32_t){(uint32_t)id}, 1);
}

/*
 * A stop that is one added token ends generation by its id. The texts are not "stop_strings",
 * with which transformers' pipelines, and any generate() that is given no tokenizer, fail.
 */
static void apply_stops(cJSON *config, const cJSON *stops, GBytes *pipeline)
{
    g_autoptr(cJSON) added = pipeline ? qfs_pipeline_added_tokens(pipeline) : NULL;
    g_autoptr(GHashTable) texts = g_hash_table_new(qfs_text_hash, g_str_equal);
    g_autoptr(GArray) ids = g_array_new(FALSE, FALSE, sizeof(uint32_t));
    const cJSON *ends = qfs_json_get(config, "eos_token_id");

    append_id(ids, ends);
    for (const cJSON *end = ends ? ends->child : NULL; end; end = end->next)
        append_id(ids, end);
    for (const cJSON *stop = stops->child; stop; stop = stop->next)
        g_hash_table_add(texts, stop->valuestring);
    for (const cJSON *token = added ? added->child : NULL; token; token = token->next) {
        if (g_hash_table_contains(texts, qfs_json_string(qfs_json_get(token, "content"))))
            append_id(ids, qfs_json_get(token, "id"));
    }
    if (ids->len > 0)
        cJSON_AddItemToObject(without(config, "eos_token_id"), "eos_token_id",
                              qfs_token_ids_json(ids, true));
    cJSON_AddItemToObject(config, "stop", cJSON_Duplicate(stops, true));
}

cJSON *qfs_parameters_apply(const cJSON *parameters, const GArray *documents)
{
    GBytes *rebuilt = qfs_documents_text(documents, QFS_GENERATION_NAME);
    const cJSON *stops = qfs_json_get(parameters, "stop");
    cJSON *config = rebuilt ? qfs_json_parse_python(g_bytes_get_data(rebuilt, NULL),
                                                    g_bytes_get_size(rebuilt), NULL)
                            : NULL;

    if (!config)
        return NULL;
    apply_sampling(config, parameters);
    apply_limits(config, parameters);
    if (cJSON_IsArray(stops) && stops->child)
        apply_stops(config, stops, qfs_documents_text(documents, QFS_PIPELINE_NAME));
    return config;
}
