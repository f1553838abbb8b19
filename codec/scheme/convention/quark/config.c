#include "codec/scheme/convention/quark/config.h"

#include <string.h>

static const struct {
    const char *dtype;
    struct qfs_quark_kind kind;
} dtypes[] = {
    {"fp8_e4m3", {"F8_E4M3", "FP8", {QFS_CODE_E4M3, 8}}},
    {"fp8_e5m2", {"F8_E5M2", "FP8", {QFS_CODE_E5M2, 8}}},
    {"fp4", {"U8", "MXFP4", {QFS_CODE_E2M1, 4}}},
    {"int8", {"I8", "INT8", {QFS_CODE_SIGNED, 8}}},
    {"uint8", {"U8", "UINT8", {QFS_CODE_UNSIGNED, 8}}},
    {"int4", {"I32", "INT4", {QFS_CODE_SIGNED, 4}}},
    {"uint4", {"I32", "UINT4", {QFS_CODE_UNSIGNED, 4}}},
};

static const char *text_of(const cJSON *spec, const char *key)
{
    const char *text = qfs_setting_spelling(qfs_json_get(spec, key));

    return text ? text : "";
}

static bool read_block(const cJSON *spec, struct qfs_quark_kind *kind, GError **error)
{
    const char *scheme = text_of(spec, "qscheme");
    const char *axis = text_of(spec, "ch_axis");
    bool is_grouped = qfs_is_one_of(scheme, "per_group");

    if (!*scheme || qfs_is_one_of(scheme, "per_tensor"))
        return true;
    if (qfs_is_one_of(scheme, "per_block"))
        kind->block = qfs_block_size_from_json(qfs_json_get(spec, "block_size"));
    else if (*axis && !qfs_is_one_of(axis, is_grouped ? "1|-1" : "0|-2"))
        return qfs_fail(error, "%.200s with the ch_axis %.200s is not supported", scheme, axis);
    else if (qfs_is_one_of(scheme, "per_channel"))
        return true;
    if (is_grouped && qfs_json_count(qfs_json_get(spec, "group_size"), &kind->block.columns))
        kind->block.rows = 1;
    return kind->block.columns > 0 ||
           qfs_fail(error, "the qscheme \"%.200s\" is not supported, or has no size", scheme);
}

static bool add_kind(struct qfs_quark_config *config, struct qfs_quark_kind kind, GError **error)
{
    for (const struct qfs_quark_kind *known = config->kinds; known < config->kinds + config->count;
         known++) {
        if (known->code.kind == kind.code.kind && known->code.bits == kind.code.bits &&
            known->is_asymmetric == kind.is_asymmetric &&
            memcmp(&known->block, &kind.block, sizeof kind.block) == 0)
            return true;
    }
    if (config->count == QFS_QUARK_KINDS_MAX)
        return qfs_fail(error, "it has more different configs than the limit of %d",
                        QFS_QUARK_KINDS_MAX);
    config->kinds[config->count++] = kind;
    return true;
}

/* A list is a chain of quantizers. The one that is supported is NVFP4: FP4, then its scales. */
static bool is_nvfp4(const cJSON *chain)
{
    const cJSON *second = chain->child->next;

    return !second->next && qfs_is_one_of(text_of(chain->child, "dtype"), "fp4") &&
           qfs_is_one_of(text_of(second, "dtype"), "fp8_e4m3") &&
           qfs_is_one_of(text_of(second, "qscheme"), "per_tensor") &&
           cJSON_IsTrue(qfs_json_get(second, "is_scale_quant"));
}

static bool read_layer(struct qfs_quark_config *config, const cJSON *layer, GError **error)
{
    const cJSON *weight = qfs_json_get(layer, "weight");
    const cJSON *spec = cJSON_IsArray(weight) ? weight->child : weight;
    const char *dtype = text_of(spec, "dtype");

    if (!cJSON_IsObject(spec) || qfs_is_one_of(dtype, "float16|bfloat16"))
        return true;
    if (spec != weight && spec->next && !is_nvfp4(weight))
        return qfs_fail(error, "weights that are quantized twice are not supported, but for NVFP4");
    for (size_t i = 0; i < G_N_ELEMENTS(dtypes); i++) {
        struct qfs_quark_kind kind = dtypes[i].kind;

        kind.is_asymmetric =
            kind.code.kind <= QFS_CODE_SIGNED &&
            (kind.code.kind == QFS_CODE_UNSIGNED || cJSON_IsFalse(qfs_json_get(spec, "symmetric")));
        if (qfs_is_one_of(dtype, dtypes[i].dtype))
            return read_block(spec, &kind, error) && add_kind(config, kind, error);
    }
    return qfs_fail(error, "weights of the dtype \"%.200s\" are not supported", dtype);
}

static bool read_announcement(struct qfs_quark_config *config,
                              const struct qfs_announcement *announcement, GError **error)
{
    static const char *const lists[] = {"layer_quant_config", "layer_type_quant_config"};

    for (size_t i = 0; i < G_N_ELEMENTS(lists); i++) {
        const cJSON *list = qfs_setting(announcement, lists[i]);

        for (const cJSON *layer = list ? list->child : NULL; layer; layer = layer->next) {
            if (!read_layer(config, layer, error))
                return false;
        }
    }
    return read_layer(config, qfs_setting(announcement, "global_quant_config"), error);
}

bool qfs_quark_config_read(struct qfs_quark_config *config,
                           const struct qfs_quantization *quantization, GError **error)
{
    bool is_first = true;

    QFS_EACH_ANNOUNCEMENT (announcement, quantization, "quark") {
        const char *order = text_of(qfs_setting(announcement, "export"), "pack_method");

        if (!is_first && config->has_plain_order != qfs_is_one_of(order, "order"))
            return qfs_fail(error, "its settings give two pack_methods, and they disagree");
        config->has_plain_order = qfs_is_one_of(order, "order");
        is_first = false;
        if (!read_announcement(config, announcement, error))
            return qfs_fail_in(error, "in %s, ", announcement->place);
    }
    return true;
}
