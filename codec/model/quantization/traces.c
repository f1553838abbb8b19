/* What quantizers leave around a model, and would mislead the loaders of its view. */
#include "codec/model/quantization/quantization.h"

#include <string.h>

static const char *const files[] = {
    "quant*_config.json", "quant_cfg.json",    "hf_quant_config.json",
    "quantization.json",  "quanto_qmap.json",  "*recipe.yaml",
    "quant_log.csv",      "quant_summary.txt", NULL};

static const char *const fields[] = {
    "*quantization*", "quant_*", "_quant_*",   "quantize_*",    "quantized_*",  "gptq_*",
    "auto_gptq_*",    "awq_*",   "scaled_fp8", "qfs.described", "tensor_names", NULL};

/* A config names the file of its quantized weights with transformers_weights. */
static const char *const keys[] = {"quantization_config",
                                   "compression_config",
                                   "quantize_config",
                                   "quant_config",
                                   "quantization",
                                   "quantize",
                                   "_pre_quantization_dtype",
                                   "transformers_weights",
                                   "expert_dtype",
                                   "scale_fmt",
                                   NULL};

static bool matches_any(const char *const *patterns, const char *text)
{
    g_autofree char *lower = g_ascii_strdown(text, -1);

    while (*patterns && !g_pattern_match_simple(*patterns, lower))
        patterns++;
    return *patterns != NULL;
}

bool qfs_quantization_owns_file(const char *name)
{
    return matches_any(files, name);
}

bool qfs_quantization_owns_metadata(const struct qfs_container *container, const char *key)
{
    const char *value = g_hash_table_lookup(container->metadata, key);

    if (g_str_has_prefix(key, "modelspec."))
        return false;
    /* torchao describes each tensor, quantized or not, under the tensor's own name. */
    return matches_any(fields, key) ||
           (value && value[0] == '{' && strstr(value, "\"_type\"") &&
            (g_hash_table_contains(container->metadata, "tensor_names") ||
             g_str_has_suffix(key, "weight")));
}

bool qfs_quantization_strip(cJSON *json)
{
    bool has_removed = false;

    for (cJSON *item = json ? json->child : NULL, *next; item; item = next) {
        double number;

        next = item->next;
        /* With a number, the word is a token of a vocabulary, or a label. */
        if (item->string && g_strv_contains(keys, item->string) &&
            !qfs_json_number(item, &number)) {
            cJSON_Delete(cJSON_DetachItemViaPointer(json, item));
            has_removed = true;
        } else {
            has_removed |= qfs_quantization_strip(item);
        }
    }
    return has_removed;
}
