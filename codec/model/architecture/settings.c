/* Writes what an architecture's tables say of config.json. */
#include "codec/model/architecture/name_mapper.h"

#include "codec/container/gguf_field.h"
#include "codec/model/tokenizer/token_ids.h"

#include <inttypes.h>

static bool write_count(struct qfs_name_mapper *mapper, const struct qfs_setting *setting,
                        double fallback, GError **error)
{
    uint64_t count;

    if (!qfs_keys_count(mapper->keys, setting->text, fallback, &count, error))
        return false;
    if (count == 0)
        cJSON_AddNullToObject(mapper->config, setting->key);
    else
        qfs_json_add_count(mapper->config, setting->key, count);
    return true;
}

static bool write_real(struct qfs_name_mapper *mapper, const struct qfs_setting *setting,
                       double fallback, GError **error)
{
    float real;

    if (!qfs_keys_real(mapper->keys, setting->text, fallback, &real, error))
        return false;
    if (real == 0)
        cJSON_AddNullToObject(mapper->config, setting->key);
    else
        qfs_json_add_real(mapper->config, setting->key, real);
    return true;
}

/* Some converters wrote -1 for a token that the model does not have. */
static void write_token(struct qfs_name_mapper *mapper, const struct qfs_setting *setting)
{
    uint64_t id = qfs_gguf_count(mapper->container, setting->text, UINT64_MAX);

    if (id < mapper->dims[VOCABULARY])
        qfs_json_add_count(mapper->config, setting->key, id);
    else
        cJSON_AddNullToObject(mapper->config, setting->key);
}

static bool write_ends(struct qfs_name_mapper *mapper, const struct qfs_setting *setting,
                       GError **error)
{
    g_autoptr(GArray) ids =
        qfs_token_ids_of_ends(mapper->container, mapper->dims[VOCABULARY], error);

    if (!ids)
        return false;
    cJSON_AddItemToObject(mapper->config, setting->key, qfs_token_ids_json(ids, true));
    return true;
}

static bool write_flag(struct qfs_name_mapper *mapper, const struct qfs_setting *setting,
                       GError **error)
{
    bool flag;

    if (!qfs_keys_flag(mapper->keys, setting->text, setting->number != 0, &flag, error))
        return false;
    cJSON_AddBoolToObject(mapper->config, setting->key, flag);
    return true;
}

static bool write_setting(struct qfs_name_mapper *mapper, const struct qfs_setting *setting,
                          GError **error)
{
    const uint64_t *dims = mapper->dims;
    double fallback = setting->number == 0 ? QFS_REQUIRED : setting->number;

    switch (setting->kind) {
    case LITERAL:
        cJSON_AddRawToObject(mapper->config, setting->key, setting->text);
        break;
    case WORD:
        qfs_json_add_text(mapper->config, setting->key, setting->text);
        break;
    case DIM:
        qfs_json_add_count(mapper->config, setting->key, dims[(int)setting->number]);
        break;
    case HAS:
    case LACKS:
        cJSON_AddBoolToObject(mapper->config, setting->key,
                              qfs_name_mapper_has(mapper, setting->text) == (setting->kind == HAS));
        break;
    case COUNT:
        return write_count(mapper, setting, fallback, error);
    case COUNT_OR_NULL:
        return write_count(mapper, setting, 0, error);
    case REAL:
        return write_real(mapper, setting, fallback, error);
    case REAL_OR_NULL:
        return write_real(mapper, setting,
                          qfs_keys_has(mapper->keys, setting->text) ? 0 : setting->number, error);
    case FLAG:
        return write_flag(mapper, setting, error);
    case END_TOKENS:
        return write_ends(mapper, setting, error);
    case TOKEN:
        write_token(mapper, setting);
        break;
    case QUERY_SCALAR: {
        uint64_t usual =
            dims[LAYERS] == (uint64_t)setting->number ? dims[HIDDEN] / dims[HEADS] : dims[HEAD];

        return write_count(mapper, setting, (double)usual, error);
    }
    }
    return true;
}

static void add_layer_type(cJSON *types, bool has_window)
{
    cJSON_AddItemToArray(types,
                         cJSON_CreateString(has_window ? "sliding_attention" : "full_attention"));
}

/* Of each `period` layers, all but the last have a window. With a period of 0, all have. */
static void write_period(struct qfs_name_mapper *mapper, uint64_t period)
{
    cJSON *types = cJSON_AddArrayToObject(mapper->config, "layer_types");

    for (uint64_t layer = 1; layer <= mapper->dims[LAYERS]; layer++)
        add_layer_type(types, period == 0 || layer % period != 0);
    qfs_json_add_count(mapper->config, "sliding_window_pattern",
                       period ? period : mapper->dims[LAYERS] + 1);
}

static bool write_listed_windows(struct qfs_name_mapper *mapper, const char *name, GError **error)
{
    g_autoptr(GArray) flags = qfs_gguf_numbers(mapper->container, name, error);

    if (!flags)
        return false;
    if (flags->len != mapper->dims[LAYERS])
        return qfs_fail(error, "its \"%s\" should have %" PRIu64 " items", name,
                        mapper->dims[LAYERS]);

    cJSON *types = cJSON_AddArrayToObject(mapper->config, "layer_types");

    for (guint layer = 0; layer < flags->len; layer++)
        add_layer_type(types, g_array_index(flags, double, layer) != 0);
    return true;
}

static bool write_windows(struct qfs_name_mapper *mapper, GError **error)
{
    static const char pattern_key[] = "attention.sliding_window_pattern";
    const struct qfs_architecture *architecture = mapper->architecture;
    g_autofree char *pattern = qfs_keys_take(mapper->keys, pattern_key);
    uint64_t period = architecture->window_period;
    uint64_t size;

    if (!qfs_keys_count(mapper->keys, "attention.sliding_window", architecture->window_default,
                        &size, error))
        return false;

    /* transformers wants a size even if no layer has a window. */
    qfs_json_add_count(mapper->config, "sliding_window", size ? size : mapper->dims[CONTEXT]);
    if (size == 0)
        period = 1;
    else if (pattern && qfs_gguf_find(mapper->container, pattern)->type == QFS_GGUF_ARRAY)
        return write_listed_windows(mapper, pattern, error);
    else if (pattern && !qfs_keys_count(mapper->keys, pattern_key, 0, &period, error))
        return false;
    write_period(mapper, period);
    return true;
}

bool qfs_name_mapper_write_settings(struct qfs_name_mapper *mapper, GError **error)
{
    const struct qfs_architecture *architecture = mapper->architecture;

    cJSON_AddItemToObject(mapper->config, "architectures",
                          cJSON_CreateStringArray(&architecture->class_name, 1));
    qfs_json_add_text(mapper->config, "model_type", architecture->model_type);
    for (int i = 0; i < PARTS_MAX && architecture->settings[i]; i++) {
        for (const struct qfs_setting *setting = architecture->settings[i]; setting->key;
             setting++) {
            if (!write_setting(mapper, setting, error))
                return false;
        }
    }
    return architecture->window_period == 0 || write_windows(mapper, error);
}
