#include "codec/scheme/convention/compressed_tensors/config.h"

#include <string.h>

static const char formats[] = "dense|pack-quantized|int-quantized|float-quantized|naive-quantized|"
                              "mixed-precision|nvfp4-pack-quantized|mxfp4-pack-quantized|"
                              "mxfp8-quantized";

static const char *text_of(const cJSON *object, const char *key, const char *otherwise)
{
    const char *text = qfs_json_string(qfs_json_get(object, key));

    return text ? text : otherwise;
}

static const cJSON *first_in(const cJSON *object, const char *key)
{
    const cJSON *list = qfs_json_get(object, key);

    return list ? list->child : NULL;
}

static bool check_format(const cJSON *object, GError **error)
{
    const char *format = text_of(object, "format", "dense");

    return qfs_is_one_of(format, formats) ||
           qfs_fail(error, "the format \"%.200s\" is not supported", format);
}

/* Those at a weight's input or output were multiplied into it before it was quantized. */
static bool check_transforms(const cJSON *transforms, GError **error)
{
    for (const cJSON *group = first_in(transforms, "config_groups"); group; group = group->next) {
        for (const cJSON *use = first_in(group, "apply"); use; use = use->next) {
            const char *location = text_of(use, "location", "");

            if (!qfs_is_one_of(location, "weight_input|weight_output"))
                return qfs_fail(error,
                                "its transform_config rotates \"%.200s\" at run time, which is not "
                                "supported",
                                location);
        }
    }
    return true;
}

static bool read_block(const cJSON *weights, struct qfs_block_size *block, GError **error)
{
    uint64_t group = 0;
    bool has_group = qfs_json_count(qfs_json_get(weights, "group_size"), &group) && group > 0;
    const char *strategy = text_of(weights, "strategy", has_group ? "group" : "tensor");

    if (qfs_is_one_of(strategy, "tensor|channel"))
        return true;
    if (qfs_is_one_of(strategy, "block"))
        *block = qfs_block_size_from_json(qfs_json_get(weights, "block_structure"));
    else if (qfs_is_one_of(strategy, "group|tensor_group"))
        *block = (struct qfs_block_size){1, group};
    else
        return qfs_fail(error, "the strategy \"%.200s\" is not supported", strategy);
    return block->columns > 0 || qfs_fail(error, "the strategy \"%s\" has no size", strategy);
}

static bool read_kind(const cJSON *weights, struct qfs_compressed_kind *kind, GError **error)
{
    const char *type = text_of(weights, "type", "int");
    const cJSON *num_bits = qfs_json_get(weights, "num_bits");
    uint64_t bits = 8;

    if (num_bits && (!qfs_json_count(num_bits, &bits) || bits < 1 || bits > 8))
        return qfs_fail(error, "its num_bits should be 1 to 8");
    *kind = (struct qfs_compressed_kind){(uint32_t)bits, qfs_is_one_of(type, "float"),
                                         cJSON_IsFalse(qfs_json_get(weights, "symmetric"))};
    if (kind->is_float ? bits != 4 && bits != 8 : !qfs_is_one_of(type, "int"))
        return qfs_fail(error, "the type \"%.200s\" of %u bits is not supported", type, kind->bits);
    if (!read_block(weights, &kind->block, error))
        return false;
    kind->is_reordered = kind->block.rows == 1 &&
                         qfs_is_one_of(qfs_setting_spelling(qfs_json_get(weights, "actorder")),
                                       "group|dynamic|true");
    return true;
}

static bool add_kind(struct qfs_compressed_config *config, struct qfs_compressed_kind kind,
                     GError **error)
{
    for (const struct qfs_compressed_kind *known = config->kinds;
         known < config->kinds + config->count; known++) {
        if (known->bits == kind.bits && known->is_float == kind.is_float &&
            known->has_zero_points == kind.has_zero_points &&
            known->is_reordered == kind.is_reordered &&
            known->may_have_gaps == kind.may_have_gaps && known->block.rows == kind.block.rows &&
            known->block.columns == kind.block.columns)
            return true;
    }
    if (config->count == QFS_COMPRESSED_KINDS_MAX)
        return qfs_fail(error, "it has more different config_groups than the limit of %d",
                        QFS_COMPRESSED_KINDS_MAX);
    config->kinds[config->count++] = kind;
    return true;
}

static bool read_settings(struct qfs_compressed_config *config, const cJSON *settings,
                          GError **error)
{
    if (!check_format(settings, error) ||
        !check_format(qfs_json_get(settings, "sparsity_config"), error) ||
        !check_transforms(qfs_json_get(settings, "transform_config"), error))
        return false;

    bool may_have_gaps = strverscmp(text_of(settings, "version", "0"), "0.18") < 0;

    for (const cJSON *group = first_in(settings, "config_groups"); group; group = group->next) {
        const cJSON *weights = qfs_json_get(group, "weights");
        struct qfs_compressed_kind kind;

        if (!check_format(group, error))
            return false;
        if (!cJSON_IsObject(weights))
            continue;
        if (!read_kind(weights, &kind, error))
            return false;
        kind.may_have_gaps = may_have_gaps;
        if (!add_kind(config, kind, error))
            return false;
    }
    return true;
}

bool qfs_compressed_config_read(struct qfs_compressed_config *config,
                                const struct qfs_quantization *quantization, GError **error)
{
    /* AutoRound has no groups, and stores its NVFP4 and MXFP4 in this way. */
    for (uint64_t group = 16; group <= 32 && qfs_quantization_is(quantization, QFS_AUTO_ROUND);
         group *= 2)
        config->kinds[config->count++] =
            (struct qfs_compressed_kind){4, .is_float = true, .block = {1, group}};
    QFS_EACH_ANNOUNCEMENT (announcement, quantization, "compressed-tensors") {
        if (!read_settings(config, announcement->settings, error))
            return qfs_fail_in(error, "in %s, ", announcement->place);
    }
    return true;
}
