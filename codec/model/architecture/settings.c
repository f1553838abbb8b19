/* Writes what an architecture's tables say of config.json. */
#include "codec/model/architecture/draft.h"

#include "codec/container/gguf_field.h"
#include "codec/model/tokenizer/token_ids.h"

#include <inttypes.h>

static bool write_count(struct qfs_draft *draft, const struct qfs_setting *setting, double fallback,
                        GError **error)
{
    uint64_t count;

    if (!qfs_keys_count(draft->keys, setting->text, fallback, &count, error))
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

    if (!qfs_keys_real(draft->keys, setting->text, fallback, &real, error))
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

static bool write_ends(struct qfs_draft *draft, const struct qfs_setting *setting, GError **error)
{
    g_autoptr(GArray) ids = qfs_token_ids_of_ends(draft->container, draft->dims[VOCABULARY], error);

    if (!ids)
        return false;
    cJSON_AddItemToObject(draft->config, setting->key, qfs_token_ids_json(ids, true));
    return true;
}

static bool write_flag(struct qfs_draft *draft, const struct qfs_setting *setting, GError **error)
{
    bool flag;

    if (!qfs_keys_flag(draft->keys, setting->text, setting->number != 0, &flag, error))
        return false;
    cJSON_AddBoolToObject(draft->config, setting->key, flag);
    return true;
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
    case WORD:
        qfs_json_add_text(draft->config, setting->key, setting->text);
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
        return write_real(draft, setting,
                          qfs_keys_has(draft->keys, setting->text) ? 0 : setting->number, error);
    case FLAG:
        return write_flag(draft, setting, error);
    case END_TOKENS:
        return write_ends(draft, setting, error);
    case TOKEN:
        write_token(draft, setting);
        break;
    case QUERY_SCALAR: {
        uint64_t usual =
            dims[LAYERS] == (uint64_t)setting->number ? dims[HIDDEN] / dims[HEADS] : dims[HEAD];

        return write_count(draft, setting, (double)usual, error);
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
static void write_period(struct qfs_draft *draft, uint64_t period)
{
    cJSON *types = cJSON_AddArrayToObject(draft->config, "layer_types");

    for (uint64_t layer = 1; layer <= draft->dims[LAYERS]; layer++)
        add_layer_type(types, period == 0 || layer % period != 0);
    qfs_json_add_count(draft->config, "sliding_window_pattern",
                       period ? period : draft->dims[LAYERS] + 1);
}

static bool write_listed_windows(struct qfs_draft *draft, const char *name, GError **error)
{
    g_autoptr(GArray) flags = qfs_gguf_numbers(draft->container, name, error);

    if (!flags)
        return false;
    if (flags->len != draft->dims[LAYERS])
        return qfs_fail(error, "its \"%s\" should have %" PRIu64 " items", name,
                        draft->dims[LAYERS]);

    cJSON *types = cJSON_AddArrayToObject(draft->config, "layer_types");

    for (guint layer = 0; layer < flags->len; layer++)
        add_layer_type(types, g_array_index(flags, double, layer) != 0);
    return true;
}

static bool write_windows(struct qfs_draft *draft, GError **error)
{
    static const char pattern_key[] = "attention.sliding_window_pattern";
    const struct qfs_architecture *architecture = draft->architecture;
    g_autofree char *pattern = qfs_keys_take(draft->keys, pattern_key);
    uint64_t period = architecture->window_period;
    uint64_t size;

    if (!qfs_keys_count(draft->keys, "attention.sliding_window", architecture->window_default,
                        &size, error))
        return false;

    /* transformers wants a size even if no layer has a window. */
    qfs_json_add_count(draft->config, "sliding_window", size ? size : draft->dims[CONTEXT]);
    if (size == 0)
        period = 1;
    else if (pattern && qfs_gguf_find(draft->container, pattern)->type == QFS_GGUF_ARRAY)
        return write_listed_windows(draft, pattern, error);
    else if (pattern && !qfs_keys_count(draft->keys, pattern_key, 0, &period, error))
        return false;
    write_period(draft, period);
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
