/*
 * ComfyUI's scaled files. The older have X.scale_weight beside an FP8 X.weight, and a marker called
 * scaled_fp8. The newer describe each layer in JSON: in X.comfy_quant, or in the metadata.
 *
 *   float8_e4m3fn, float8_e5m2    X.weight, perhaps as U8, times X.weight_scale
 *   int8_tensorwise               likewise, for the tensor or each row; with convrot, rotated
 *   mxfp8                         E4M3, with a tiled E8M0 scale for each 32 values
 *   nvfp4                         as in nvfp4.h, high nibble first and with tiled scales
 */
#include "codec/scheme/convention/conventions.h"

#include "codec/scheme/convention/modelopt/nvfp4.h"
#include "codec/scheme/scaled.h"
#include "codec/scheme/setting_check.h"
#include "codec/scheme/tiles.h"
#include "codec/tensor/numbers.h"

#include <string.h>

#define METADATA_KEY "_quantization_metadata"

enum {
    LAYER_JSON_BYTES_MAX = 4096,
    PREFIX_PARTS_MAX = 4,
    MXFP8_GROUP = 32,
    USUAL_ROTATION = 256,
};

/* What a layer's JSON says. */
struct layer {
    char name[32];               /* of its format */
    const struct format *format; /* NULL if that is unknown */
    uint64_t rotation;           /* how many values are rotated together, or 0 */
};

struct format {
    const char *name;
    const char *method; /* for the rules of its settings */
    const char *type;   /* of its codes, where they are stored as U8 */
    bool (*add)(struct qfs_plan *plan, const struct layer *layer, const struct qfs_stored *codes,
                const struct qfs_stored *scales, GError **error);
    uint64_t tiled_group; /* unless 0: its scales are in tiles, and each is for so many values */
};

static bool add_fp8(struct qfs_plan *plan, const struct layer *layer,
                    const struct qfs_stored *codes, const struct qfs_stored *scales, GError **error)
{
    return qfs_scaled_add_fp8(plan, codes, scales, error);
}

static bool add_int8(struct qfs_plan *plan, const struct layer *layer,
                     const struct qfs_stored *codes, const struct qfs_stored *scales,
                     GError **error)
{
    struct qfs_matrix matrix =
        qfs_scaled_matrix(codes, (struct qfs_code){QFS_CODE_SIGNED, 8}, scales);

    if (!qfs_dtype_is(codes->type, "I8") || scales->type->class != QFS_DTYPE_FLOAT)
        return qfs_fail(error, "it should be I8, with floating scales");
    /* With one scale, the tiling would forget how long the rows are. */
    if ((!layer->rotation || scales->values > 1) && !qfs_scaled_tile_plainly(&matrix))
        return qfs_scaled_fail_tiling(&matrix, "a scale for the tensor or each row", error);
    matrix.rotation = layer->rotation;
    return qfs_scaled_add(plan, codes->name, layer->rotation ? "INT8-ConvRot" : "INT8", &matrix,
                          error);
}

static bool add_mxfp8(struct qfs_plan *plan, const struct layer *layer,
                      const struct qfs_stored *codes, const struct qfs_stored *scales,
                      GError **error)
{
    struct qfs_matrix matrix =
        qfs_scaled_matrix(codes, (struct qfs_code){QFS_CODE_E4M3, 8}, scales);

    if (!qfs_dtype_is(codes->type, "F8_E4M3"))
        return qfs_fail(error, "it is %s and should be F8_E4M3", codes->type->name);
    return qfs_tiles_apply(plan, &matrix, MXFP8_GROUP, "F8_E8M0", error) &&
           qfs_scaled_add(plan, codes->name, "MXFP8", &matrix, error);
}

static bool add_nvfp4(struct qfs_plan *plan, const struct layer *layer,
                      const struct qfs_stored *codes, const struct qfs_stored *scales,
                      GError **error)
{
    return qfs_nvfp4_add(plan, codes, scales, (struct qfs_nvfp4_order){true, true}, error);
}

static const struct format formats[] = {
    {"float8_e4m3fn", "comfyui", "F8_E4M3", add_fp8},
    {"float8_e5m2", "comfyui", "F8_E5M2", add_fp8},
    {"fp8", "comfyui", "U8", add_fp8}, /* ModelOpt's name, which leaves the type to the tensor */
    {"int8_tensorwise", "comfyui-int8", "U8", add_int8},
    {"mxfp8", "comfyui-tiled", "F8_E4M3", add_mxfp8, MXFP8_GROUP},
    {"nvfp4", "comfyui-tiled", "U8", add_nvfp4, QFS_NVFP4_GROUP},
};

/* `json` is an object, or just the name of a format. */
static bool read_layer(cJSON *json, const char *place, struct layer *layer, GError **error)
{
    const char *name =
        qfs_json_string(cJSON_IsObject(json) ? cJSON_GetObjectItem(json, "format") : json);

    *layer = (struct layer){0};
    g_strlcpy(layer->name, name ? name : "", sizeof layer->name);
    for (size_t i = 0; i < G_N_ELEMENTS(formats); i++)
        layer->format = qfs_is_one_of(name, formats[i].name) ? &formats[i] : layer->format;
    if (!cJSON_IsObject(json))
        return true;
    if (!qfs_settings_check_layer(json, layer->format ? layer->format->method : "comfyui", place,
                                  error))
        return false;

    const cJSON *size = qfs_json_get(json, "convrot_groupsize");

    layer->rotation = qfs_setting_is_off(qfs_json_get(json, "convrot")) ? 0 : USUAL_ROTATION;
    return !layer->rotation || !size ||
           (qfs_json_count(size, &layer->rotation) && layer->rotation > 0) ||
           qfs_fail(error, "the convrot_groupsize in %s should be a positive whole number", place);
}

/* Makes the memo: from a layer's name to what the metadata says of it. */
static bool read_metadata(struct qfs_plan *plan, GError **error)
{
    const char *text = g_hash_table_lookup(plan->container->metadata, METADATA_KEY);

    plan->memo = g_hash_table_new_full(qfs_text_hash, g_str_equal, g_free, g_free);
    plan->free_memo = (GDestroyNotify)g_hash_table_unref;
    if (!text)
        return true;

    g_autoptr(cJSON) metadata = qfs_json_parse_python(text, strlen(text), error);
    g_autoptr(cJSON) layers = cJSON_DetachItemFromObject(metadata, "layers");

    if (!metadata)
        return false;
    if (!cJSON_IsObject(layers))
        return qfs_fail(error, "it lists no layers");
    for (cJSON *json = layers->child; json; json = json->next) {
        struct layer layer;

        if (!read_layer(json, "its entry", &layer, error))
            return qfs_fail_in(error, "layer \"%.200s\": ", json->string);
        g_hash_table_insert(plan->memo, g_strdup(json->string), g_memdup2(&layer, sizeof layer));
    }
    return qfs_settings_check_layer(metadata, NULL, "it", error);
}

/* The metadata may leave out a prefix such as "model.diffusion_model.". */
static const struct layer *find_listed(GHashTable *layers, const char *name)
{
    for (int parts = 0; parts <= PREFIX_PARTS_MAX; parts++) {
        const struct layer *layer = g_hash_table_lookup(layers, name);
        const char *dot = strchr(name, '.');

        if (layer || !dot)
            return layer;
        name = dot + 1;
    }
    return NULL;
}

static bool read_marker(const struct qfs_stored *stored, struct layer *layer, GError **error)
{
    char text[LAYER_JSON_BYTES_MAX + 1] = "";

    if (stored->size > LAYER_JSON_BYTES_MAX)
        return qfs_fail(error, "\"%s\" is larger than the limit of %d bytes", stored->name,
                        LAYER_JSON_BYTES_MAX);
    if (!qfs_source_read(stored->source, text, stored->size, stored->offset, error))
        return false;

    g_autoptr(cJSON) json = qfs_json_parse_python(text, stored->size, error);

    return json ? read_layer(json, "its comfy_quant", layer, error)
                : qfs_fail_in(error, "\"%s\": ", stored->name);
}

static bool add_layer(struct qfs_plan *plan, const struct qfs_stored *weight,
                      const struct layer *layer, GError **error)
{
    const struct qfs_stored *scales = qfs_container_find(plan->container, weight->name, "_scale");
    struct qfs_stored codes = *weight;

    if (!layer->format)
        return qfs_fail(error, "its format \"%s\" is not supported", layer->name);
    if (!scales)
        return qfs_fail(error, "its companion \"%s_scale\" is missing", weight->name);
    if (qfs_dtype_is(weight->type, "U8"))
        codes.type = qfs_dtype_by_safetensors_name(layer->format->type);
    return layer->format->add(plan, layer, &codes, scales, error);
}

/* ModelOpt can list its layers as ComfyUI does, and keeps its own order all the same. */
static bool add_listed(struct qfs_plan *plan, const struct qfs_stored *weight,
                       const struct layer *layer, GError **error)
{
    const struct format *format = layer->format;
    const struct qfs_stored *scales = qfs_container_find(plan->container, weight->name, "_scale");
    const struct qfs_announcement *modelopt =
        qfs_announcement_next(plan->quantization, NULL, "modelopt*");

    if (!modelopt || !scales || (format && !format->tiled_group))
        return add_layer(plan, weight, layer, error);
    if (qfs_header_announces(plan->quantization, "modelopt*"))
        return true;
    if (!format)
        return add_layer(plan, weight, layer, error);

    struct qfs_matrix matrix = qfs_scaled_matrix(
        weight, (struct qfs_code){format->add == add_nvfp4 ? QFS_CODE_E2M1 : QFS_CODE_E4M3},
        scales);

    if (!qfs_tiles_fit(&matrix, format->tiled_group))
        return true;
    if (qfs_is_one_of(qfs_setting_spelling(qfs_setting(modelopt, "swap_weight_nibbles")), "true"))
        return add_layer(plan, weight, layer, error);
    return qfs_fail(error, "%s announces ModelOpt, whose order of nibbles and scales is another",
                    modelopt->place);
}

/* Some converters give a scale of 1 to the layers that they leave as they are. */
static bool add_legacy(struct qfs_plan *plan, const struct qfs_stored *weight,
                       const struct qfs_stored *scale, const char *name, GError **error)
{
    float number;

    if (weight->type->class != QFS_DTYPE_FLOAT)
        return qfs_scaled_add_fp8(plan, weight, scale, error);
    if (!qfs_stored_number(scale, &number, error))
        return false;
    qfs_plan_claim(plan, scale);
    qfs_plan_claim_any(plan, name, ".scale_input");
    return number == 1 ||
           qfs_fail(error, "it has a scale, so it should be FP8 and not %s", weight->type->name);
}

static bool claim(struct qfs_plan *plan, const struct qfs_stored *weight, const char *name,
                  GError **error)
{
    const struct qfs_stored *legacy = qfs_container_find(plan->container, name, ".scale_weight");
    const struct qfs_stored *marker = qfs_plan_claim_any(plan, name, ".comfy_quant");
    const struct layer *listed = find_listed(plan->memo, name);
    struct layer marked;

    if (marker && !read_marker(marker, &marked, error))
        return false;
    if (legacy)
        return add_legacy(plan, weight, legacy, name, error);
    if (marker && listed && listed->format &&
        (listed->format != marked.format || listed->rotation != marked.rotation))
        return qfs_fail(error, "its comfy_quant disagrees with the " METADATA_KEY);
    if (marker)
        return add_layer(plan, weight, &marked, error);

    /* With a prefix left out, another model in the file may have a plain layer of that name. */
    return !listed || weight->type->class == QFS_DTYPE_FLOAT ||
           add_listed(plan, weight, listed, error);
}

bool qfs_scheme_comfyui(struct qfs_plan *plan, const struct qfs_stored *stored, GError **error)
{
    if (!plan->memo && !read_metadata(plan, error))
        return qfs_fail_in(error, "ComfyUI's " METADATA_KEY ": ");
    if (g_str_equal(stored->name, "scaled_fp8") || g_str_has_suffix(stored->name, ".scaled_fp8")) {
        qfs_plan_claim(plan, stored);
        return true;
    }

    g_autofree char *name =
        qfs_text_strip_suffix(stored->name, (const char *const[]){".weight", NULL});

    return !name || claim(plan, stored, name, error) ||
           qfs_fail_in(error, "ComfyUI tensor \"%s\": ", stored->name);
}
