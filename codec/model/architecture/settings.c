/* Writes what an architecture's tables say of config.json. */
#include "codec/model/architecture/draft.h"

#include "codec/container/gguf_field.h"

static bool write_count(struct qfs_draft *draft, const struct qfs_setting *setting, double fallback,
                        GError **error)
{
    uint64_t count;

    if (!qfs_draft_count(draft, setting->text, fallback, &count, error))
        return false;
    if (count == 0)
        cJSON_AddNullToObject(draft->config, setting->key);
    else
        qfs_json_add_count(draft->config, setting->key, count);
    return true;
}

static bool write_real(struct qfs_draft *draft, const struct qfs_setting *setting, double fallback,
                       GError **error)
{
    float real;

    if (!qfs_draft_real(draft, setting->text, fallback, &real, error))
        return false;
    if (real == 0)
        cJSON_AddNullToObject(draft->config, setting->key);
    else
        qfs_json_add_real(draft->config, setting->key, real);
    return true;
}

/* Some converters wrote -1 for a token that the model does not have. */
static void write_token(struct qfs_draft *draft, const struct qfs_setting *setting)
{
    uint64_t id = qfs_gguf_count(draft->container, setting->text, UINT64_MAX);

    if (id < draft->dims[VOCABULARY])
        qfs_json_add_count(draft->config, setting->key, id);
    else
        cJSON_AddNullToObject(draft->config, setting->key);
}

static bool write_setting(struct qfs_draft *draft, const struct qfs_setting *setting,
                          GError **error)
{
    const uint64_t *dims = draft->dims;
    double fallback = setting->number == 0 ? QFS_REQUIRED : setting->number;

    switch (setting->kind) {
    case LITERAL:
        cJSON_AddRawToObject(draft->config, setting->key, setting->text);
        break;
    case DIM:
        qfs_json_add_count(draft->config, setting->key, dims[(int)setting->number]);
        break;
    case HAS:
    case LACKS:
        cJSON_AddBoolToObject(draft->config, setting->key,
                              qfs_draft_has(draft, setting->text) == (setting->kind == HAS));
        break;
    case COUNT:
        return write_count(draft, setting, fallback, error);
    case COUNT_OR_NULL:
        return write_count(draft, setting, 0, error);
    case REAL:
        return write_real(draft, setting, fallback, error);
    case REAL_OR_NULL:
        return write_real(draft, setting, 0, error);
    case TOKEN:
        write_token(draft, setting);
        break;
    case QUERY_SCALAR:
        qfs_json_add_count(draft->config, setting->key,
                           dims[LAYERS] == (uint64_t)setting->number ? dims[HIDDEN] / dims[HEADS]
                                                                     : dims[HEAD]);
        break;
    }
    return true;
}

static bool write_windows(struct qfs_draft *draft, GError **error)
{
    const struct qfs_architecture *architecture = draft->architecture;
    uint64_t size;
    uint64_t period;

    if (!qfs_draft_count(draft, "attention.sliding_window", architecture->window_default, &size,
                         error) ||
        !qfs_draft_count(draft, "attention.sliding_window_pattern", architecture->window_period,
                         &period, error))
        return false;

    /* transformers wants a size even if no layer has a window. */
    if (size == 0) {
        size = draft->dims[CONTEXT];
        period = 1;
    }
    qfs_json_add_count(draft->config, "sliding_window", size);
    qfs_json_add_count(draft->config, "sliding_window_pattern", period);

    cJSON *types = cJSON_AddArrayToObject(draft->config, "layer_types");

    for (uint64_t layer = 1; layer <= draft->dims[LAYERS]; layer++)
        cJSON_AddItemToArray(
            types, cJSON_CreateString(layer % period ? "sliding_attention" : "full_attention"));
    return true;
}

bool qfs_draft_write_settings(struct qfs_draft *draft, GError **error)
{
    const struct qfs_architecture *architecture = draft->architecture;

    cJSON_AddItemToObject(draft->config, "architectures",
                          cJSON_CreateStringArray(&architecture->class_name, 1));
    qfs_json_add_text(draft->config, "model_type", architecture->model_type);
    for (int i = 0; i < PARTS_MAX && architecture->settings[i]; i++) {
        for (const struct qfs_setting *setting = architecture->settings[i]; setting->key;
             setting++) {
            if (!write_setting(draft, setting, error))
                return false;
        }
    }
    return architecture->window_period == 0 || write_windows(draft, error);
}
