#include "codec/model/quantization.h"

#include "codec/model/config.h"
#include "codec/model/side_file.h"
#include "codec/scheme/scheme.h"

/* In order of precedence. A method is implied only where the settings name none. */
static const struct place {
    const char *file, *outer_key, *key, *method;
} places[] = {
    {QFS_CONFIG_NAME, NULL, "quantization", "mlx"},
    {QFS_CONFIG_NAME, NULL, "quantization_config"},
    {QFS_CONFIG_NAME, "text_config", "quantization_config"},
    {QFS_CONFIG_NAME, NULL, "compression_config", "compressed-tensors"},
    {"hf_quant_config.json", NULL, "quantization", "modelopt"},
    {"quantize_config.json", NULL, NULL, "gptq"},
    {"quant_config.json"},
};

static bool take(struct qfs_quantization *quantization, const struct place *place,
                 const cJSON *file)
{
    const cJSON *outer = place->outer_key ? qfs_json_get(file, place->outer_key) : file;
    const cJSON *settings = place->key ? qfs_json_get(outer, place->key) : outer;
    const char *method = qfs_json_string(qfs_json_get(settings, "quant_method"));

    if (!cJSON_IsObject(settings))
        return false;
    quantization->settings = settings;
    quantization->method = method ? method : place->method;
    quantization->found_in = place->file;
    return true;
}

static bool find(struct qfs_quantization *quantization, struct qfs_sources *sources,
                 cJSON **side_file, GError **error)
{
    for (const struct place *place = places; place < places + G_N_ELEMENTS(places); place++) {
        bool is_config = g_str_equal(place->file, QFS_CONFIG_NAME);

        g_clear_pointer(side_file, cJSON_Delete);
        if (!is_config && !qfs_side_file_json(sources, place->file, side_file, error))
            return false;
        if (take(quantization, place, is_config ? quantization->config : *side_file))
            break;
    }
    return true;
}

struct qfs_quantization *qfs_quantization_read(const char *file, const cJSON *config,
                                               const struct qfs_container *container,
                                               struct qfs_sources *sources, GError **error)
{
    struct qfs_quantization *quantization = g_new0(struct qfs_quantization, 1);

    quantization->config = config;
    if (container->kind == QFS_GGUF ||
        (find(quantization, sources, &quantization->side_file, error) &&
         (qfs_scheme_check_method(quantization, error) ||
          qfs_source_blame(container->first_source, error))))
        return quantization;
    qfs_quantization_free(quantization);
    return NULL;
}

void qfs_quantization_free(struct qfs_quantization *quantization)
{
    cJSON_Delete(quantization->side_file);
    g_free(quantization);
}
