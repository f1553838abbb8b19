#include "codec/model/quantization/quantization.h"

#include "codec/base/text.h"
#include "codec/model/files/side_file.h"
#include "codec/model/files/side_scales.h"
#include "codec/scheme/convention/table.h"

#include <string.h>

#define IN_HEADER "its metadata"

/* Files that are settings and nothing else. A method is implied only where they name none. */
static const struct {
    const char *name, *method;
} own_files[] = {
    {"hf_quant_config.json", "modelopt"},
    {"quantize_config.json", "gptq"},
    {"quantization_config.json"},
    {"quant_config.json"},
};

/* Where a config has settings, at any depth. A model may use all but the first for its own ends. */
static const struct holder {
    const char *key, *method;
} holders[] = {
    {"quantization_config"}, {"quantization", "mlx"}, {"compression_config", "compressed-tensors"},
    {"quantize_config"},     {"quant_config"},        {"quantization_args"},
};

/* Keys that only a quantizer writes, some of which tell its method. */
static const struct {
    const char *key, *method;
    bool is_second; /* it tells of layers in that method, whichever the settings name */
} marks[] = {
    {"quant_algo", "modelopt", true},
    {"moe_quant_algo", "modelopt", true},
    {"autoround_version", "auto-round", true},
    {"qformat_weight", "fp8"},
    {"w_bit", "awq"},
    {"desc_act", "gptq"},
    {"checkpoint_format", "gptq"},
    {"quant_method"},
    {"bits"},
    {"group_size"},
    {"config_groups"},
    {"sparsity_config"},
};

static bool has_mark(const cJSON *settings)
{
    for (size_t i = 0; i < G_N_ELEMENTS(marks); i++) {
        if (cJSON_GetObjectItem(settings, marks[i].key))
            return true;
    }
    return false;
}

static void settle_method(struct qfs_announcement *announcement, const char *implied)
{
    const char *named = qfs_setting_text(announcement, "quant_method");

    for (size_t i = 0; i < G_N_ELEMENTS(marks); i++) {
        if (marks[i].method && qfs_setting(announcement, marks[i].key)) {
            implied = marks[i].method;
            announcement->also = marks[i].is_second ? implied : NULL;
            break;
        }
    }
    announcement->method = named ? named : implied;
}

/* Adds a copy of `settings`. */
static bool announce(struct qfs_quantization *quantization, const cJSON *settings,
                     const char *place, const char *implied, GError **error)
{
    if (quantization->count == QFS_ANNOUNCEMENTS_MAX)
        return qfs_fail(error, "it has quantization settings in more places than the limit of %d",
                        QFS_ANNOUNCEMENTS_MAX);

    struct qfs_announcement *announcement = &quantization->announcements[quantization->count++];

    *announcement = (struct qfs_announcement){
        .place = place,
        .is_in_header = g_str_equal(place, IN_HEADER),
        .settings = cJSON_Duplicate(settings, true),
        .by_key = g_hash_table_new(qfs_text_hash, g_str_equal),
    };
    /* ModelOpt's own file has most of them one level down. */
    qfs_settings_normalize(announcement->settings, "quantization");
    for (cJSON *member = announcement->settings->child; member; member = member->next)
        g_hash_table_insert(announcement->by_key, member->string, member);
    settle_method(announcement, implied);
    if (!quantization->method)
        quantization->method = announcement->method;
    return qfs_scheme_check_method(announcement, error);
}

static const struct holder *holder_of(const cJSON *member)
{
    for (size_t i = 0; member->string && cJSON_IsObject(member) && i < G_N_ELEMENTS(holders); i++) {
        if (g_ascii_strcasecmp(member->string, holders[i].key) == 0)
            return i == 0 || has_mark(member) ? &holders[i] : NULL;
    }
    return NULL;
}

static bool search(struct qfs_quantization *quantization, const cJSON *config, const char *place,
                   GError **error)
{
    for (const cJSON *member = config ? config->child : NULL; member; member = member->next) {
        const struct holder *holder = holder_of(member);

        if (holder ? !announce(quantization, member, place, holder->method, error)
                   : !search(quantization, member, place, error))
            return false;
    }
    return true;
}

/* A field may be settings, or a whole config. ComfyUI's list of layers is left to its scheme. */
static bool read_field(struct qfs_quantization *quantization, const char *key, const char *text,
                       GError **error)
{
    bool is_settings =
        qfs_is_one_of(key, "*quantization_config|quantization*|quantize_config|quant_*");

    if (text[strspn(text, " \t\r\n")] != '{' ||
        (!is_settings && !strstr(text, "\"quantization_config\"")))
        return true;

    g_autoptr(cJSON) json = qfs_json_parse_python(text, strlen(text), is_settings ? error : NULL);

    if (!is_settings)
        return search(quantization, json, IN_HEADER, error);
    return json ? announce(quantization, json, IN_HEADER, NULL, error)
                : qfs_fail_in(error, "metadata \"%.200s\": ", key);
}

static bool read_header(struct qfs_quantization *quantization, GHashTable *metadata, GError **error)
{
    g_autoptr(GList) keys = g_list_sort(g_hash_table_get_keys(metadata), (GCompareFunc)strcmp);

    for (const GList *key = keys; key; key = key->next) {
        if (!read_field(quantization, key->data, g_hash_table_lookup(metadata, key->data), error))
            return false;
    }
    return true;
}

/* Mistral's config. Others use the name too, for what need not even be an object. */
static bool read_params(struct qfs_sources *sources, const char *name, cJSON **json, GError **error)
{
    if (!qfs_sources_find(sources, name))
        return true;

    const struct qfs_source *source = qfs_sources_open(sources, name, error);
    g_autoptr(GString) text = source ? qfs_side_file_read(source, error) : NULL;

    if (!text)
        return source && qfs_source_blame(source, error);
    return !strcasestr(text->str, "quant") || qfs_side_file_json(sources, name, json, error);
}

static bool read_all(struct qfs_quantization *quantization, const struct qfs_container *container,
                     struct qfs_sources *sources, GError **error)
{
    static const char params_name[] = "params.json";
    g_autoptr(cJSON) params = NULL;

    if (!read_params(sources, params_name, &params, error))
        return false;
    if (!search(quantization, quantization->config, QFS_CONFIG_NAME, error) ||
        !search(quantization, params, params_name, error) ||
        !read_header(quantization, container->metadata, error))
        return qfs_source_blame(container->first_source, error);
    for (size_t i = 0; i < G_N_ELEMENTS(own_files); i++) {
        g_autoptr(cJSON) json = NULL;

        if (!qfs_side_file_json(sources, own_files[i].name, &json, error))
            return false;
        if (json && !announce(quantization, json, own_files[i].name, own_files[i].method, error))
            return qfs_source_blame(container->first_source, error);
    }
    return true;
}

struct qfs_quantization *qfs_quantization_read(const char *file, const cJSON *config,
                                               const struct qfs_container *container,
                                               struct qfs_sources *sources, GError **error)
{
    struct qfs_quantization *quantization = g_new0(struct qfs_quantization, 1);

    quantization->config = config;
    if (container->type->has_block_types ||
        (read_all(quantization, container, sources, error) &&
         qfs_side_scales_read(file, container, sources, &quantization->side_scales, error)))
        return quantization;
    qfs_quantization_free(quantization);
    return NULL;
}
