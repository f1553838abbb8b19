/*
 * ComfyUI's scaled files. The older have X.scale_weight beside an FP8 X.weight, and a marker called
 * scaled_fp8. The newer name each layer's format in JSON: in X.comfy_quant, or in the metadata.
 *
 *   float8_e4m3fn, float8_e5m2    X.weight, perhaps as U8, times X.weight_scale
 *   nvfp4                         as in modelopt.c, but high nibble first and with tiled scales
 */
#include "codec/scheme/scheme.h"

#include "codec/base/size.h"
#include "codec/scheme/numbers.h"
#include "codec/scheme/scaled.h"

#include <string.h>

#define METADATA_KEY "_quantization_metadata"

enum {
    LAYER_JSON_BYTES_MAX = 4096,
    PREFIX_PARTS_MAX = 4,
    NVFP4_GROUP = 16,
    TILE_ROWS = 128,
    TILE_COLUMNS = 4,
    COLUMNS_AT_ONCE = 256,
};

static char *format_in(const cJSON *layer)
{
    const char *format =
        qfs_json_string(cJSON_IsObject(layer) ? qfs_json_get(layer, "format") : layer);

    return g_strdup(format ? format : "");
}

/* Makes the memo: from a layer's name to the format that the metadata gives it. */
static bool read_metadata(struct qfs_plan *plan, GError **error)
{
    const char *text = g_hash_table_lookup(plan->container->metadata, METADATA_KEY);

    plan->memo = g_hash_table_new_full(qfs_text_hash, g_str_equal, g_free, g_free);
    plan->free_memo = (GDestroyNotify)g_hash_table_unref;
    if (!text)
        return true;

    g_autoptr(cJSON) metadata = qfs_json_parse(text, strlen(text), error);
    const cJSON *layers = qfs_json_get(metadata, "layers");

    if (!metadata)
        return false;
    if (!cJSON_IsObject(layers))
        return qfs_fail(error, "it lists no layers");
    for (const cJSON *layer = layers->child; layer; layer = layer->next)
        g_hash_table_insert(plan->memo, g_strdup(layer->string), format_in(layer));
    return true;
}

/* The metadata may leave out a prefix such as "model.diffusion_model.". */
static const char *listed_format(GHashTable *formats, const char *layer)
{
    for (int parts = 0; parts <= PREFIX_PARTS_MAX; parts++) {
        const char *format = g_hash_table_lookup(formats, layer);
        const char *dot = strchr(layer, '.');

        if (format || !dot)
            return format;
        layer = dot + 1;
    }
    return NULL;
}

static char *read_format(const struct qfs_stored *stored, GError **error)
{
    char text[LAYER_JSON_BYTES_MAX + 1] = "";

    if (stored->size > LAYER_JSON_BYTES_MAX)
        return qfs_null(qfs_fail(error, "\"%s\" is larger than the limit of %d bytes", stored->name,
                                 LAYER_JSON_BYTES_MAX));
    if (!qfs_source_read(stored->source, text, stored->size, stored->offset, error))
        return NULL;

    g_autoptr(cJSON) layer = qfs_json_parse(text, stored->size, error);

    return layer ? format_in(layer) : qfs_null(qfs_fail_in(error, "\"%s\": ", stored->name));
}

static bool swap_nibbles(const struct qfs_derived *derived, uint64_t first, uint64_t count,
                         void *rows, GError **error)
{
    uint8_t *bytes = rows;
    size_t size = count * derived->row_bytes;

    if (!qfs_place_read(&derived->stored, rows, size, first * derived->row_bytes, error))
        return false;
    for (size_t i = 0; i < size; i++)
        bytes[i] = (uint8_t)(bytes[i] << 4 | bytes[i] >> 4);
    return true;
}

/* cuBLAS's order: tiles of 128 rows by 4 columns, in each of which rows 32 apart lie together. */
static void copy_tiled_row(const uint8_t *tiles, uint64_t row, uint8_t *to, size_t length)
{
    const uint8_t *from = tiles + (row % 32 * 4 + row % TILE_ROWS / 32) * TILE_COLUMNS;
    size_t column = 0;

    for (; column + TILE_COLUMNS <= length; column += TILE_COLUMNS)
        memcpy(to + column, from + column * TILE_ROWS, TILE_COLUMNS);
    if (column < length)
        memcpy(to + column, from + column * TILE_ROWS, length - column);
}

static bool untile(const struct qfs_derived *derived, uint64_t first, uint64_t count, void *rows,
                   GError **error)
{
    size_t length = derived->row_bytes;
    size_t padded = qfs_size_round_up(length, TILE_COLUMNS);
    uint8_t tiles[TILE_ROWS * COLUMNS_AT_ONCE];

    for (uint64_t top = first / TILE_ROWS * TILE_ROWS; top < first + count; top += TILE_ROWS) {
        for (size_t left = 0; left < length; left += COLUMNS_AT_ONCE) {
            size_t size = MIN(padded - left, COLUMNS_AT_ONCE) * TILE_ROWS;

            if (!qfs_place_read(&derived->stored, tiles, size, top * padded + left * TILE_ROWS,
                                error))
                return false;
            for (uint64_t row = MAX(top, first); row < MIN(top + TILE_ROWS, first + count); row++)
                copy_tiled_row(tiles, row, (uint8_t *)rows + (row - first) * length + left,
                               MIN(length - left, COLUMNS_AT_ONCE));
        }
    }
    return true;
}

static bool add_nvfp4(struct qfs_plan *plan, const struct qfs_stored *codes,
                      const struct qfs_stored *scales, GError **error)
{
    const struct qfs_stored *second = qfs_plan_require(plan, codes->name, "_scale_2", NULL, error);
    struct qfs_matrix matrix =
        qfs_scaled_matrix(codes, (struct qfs_code){QFS_CODE_E2M1, 4}, scales);
    const uint64_t *sides = matrix.shape.dims;
    float factor;

    if (!second || !qfs_stored_number(second, &factor, error))
        return false;
    if (!qfs_dtype_is(codes->type, "U8") || codes->shape.rank != 2 || codes->values == 0 ||
        sides[1] % NVFP4_GROUP != 0)
        return qfs_fail(error, "it should be a U8 matrix with whole groups of %d", NVFP4_GROUP);
    if (!qfs_dtype_is(scales->type, "F8_E4M3") && !qfs_dtype_is(scales->type, "U8"))
        return qfs_fail(error, "\"%s\" is %s and should be F8_E4M3", scales->name,
                        scales->type->name);

    struct qfs_derived untiled = {untile, qfs_place_of(scales), sides[0], sides[1] / NVFP4_GROUP};
    struct qfs_derived swapped = {swap_nibbles, qfs_place_of(codes), sides[0], sides[1] / 2};

    if (scales->size != qfs_size_multiply(qfs_size_round_up(sides[0], TILE_ROWS),
                                          qfs_size_round_up(untiled.row_bytes, TILE_COLUMNS)))
        return qfs_scaled_fail_tiling(&matrix, "tiles of 128 by 4 groups", error);
    matrix.unpacked = qfs_plan_keep(plan, &swapped, sizeof swapped);
    matrix.tiling = (struct qfs_tiling){.block_rows = 1, .block_columns = NVFP4_GROUP};
    matrix.scales.type = "F8_E4M3";
    matrix.scales.unpacked = qfs_plan_keep(plan, &untiled, sizeof untiled);
    matrix.scales.times = &factor;
    return qfs_scaled_add(plan, codes->name, "NVFP4", &matrix, error);
}

static bool add_formatted(struct qfs_plan *plan, const struct qfs_stored *weight,
                          const char *format, GError **error)
{
    const char *fp8 = g_str_equal(format, "float8_e4m3fn") ? "F8_E4M3"
                      : g_str_equal(format, "float8_e5m2") ? "F8_E5M2"
                                                           : NULL;
    const struct qfs_stored *scales = qfs_container_find(plan->container, weight->name, "_scale");
    struct qfs_stored codes = *weight;

    if (!fp8 && !g_str_equal(format, "nvfp4"))
        return qfs_fail(error, "its format \"%.200s\" is not supported", format);
    if (!scales)
        return qfs_fail(error, "its companion \"%s_scale\" is missing", weight->name);
    if (!fp8)
        return add_nvfp4(plan, weight, scales, error);
    if (qfs_dtype_is(weight->type, "U8"))
        codes.type = qfs_dtype_by_safetensors_name(fp8);
    return qfs_scaled_add_fp8(plan, &codes, scales, (struct qfs_block_size){0}, error);
}

/* Some converters give a scale of 1 to the layers that they leave as they are. */
static bool add_legacy(struct qfs_plan *plan, const struct qfs_stored *weight,
                       const struct qfs_stored *scale, const char *layer, GError **error)
{
    float number;

    if (weight->type->class != QFS_DTYPE_FLOAT)
        return qfs_scaled_add_fp8(plan, weight, scale, (struct qfs_block_size){0}, error);
    if (!qfs_stored_number(scale, &number, error))
        return false;
    qfs_plan_claim(plan, scale);
    qfs_plan_claim_any(plan, layer, ".scale_input");
    return number == 1 ||
           qfs_fail(error, "it has a scale, so it should be FP8 and not %s", weight->type->name);
}

static bool claim(struct qfs_plan *plan, const struct qfs_stored *weight, const char *layer,
                  GError **error)
{
    const struct qfs_stored *legacy = qfs_container_find(plan->container, layer, ".scale_weight");
    const struct qfs_stored *json = qfs_plan_claim_any(plan, layer, ".comfy_quant");

    if (legacy)
        return add_legacy(plan, weight, legacy, layer, error);
    if (json) {
        g_autofree char *format = read_format(json, error);

        return format && add_formatted(plan, weight, format, error);
    }

    const char *format = listed_format(plan->memo, layer);

    /* With a prefix left out, another model in the file may have a plain layer of that name. */
    return !format || weight->type->class == QFS_DTYPE_FLOAT ||
           add_formatted(plan, weight, format, error);
}

bool qfs_scheme_comfyui(struct qfs_plan *plan, const struct qfs_stored *stored, GError **error)
{
    if (!plan->memo && !read_metadata(plan, error))
        return qfs_fail_in(error, "ComfyUI's " METADATA_KEY ": ");
    if (g_str_equal(stored->name, "scaled_fp8") || g_str_has_suffix(stored->name, ".scaled_fp8")) {
        qfs_plan_claim(plan, stored);
        return true;
    }

    g_autofree char *layer =
        qfs_text_strip_suffix(stored->name, (const char *const[]){".weight", NULL});

    return !layer || claim(plan, stored, layer, error) ||
           qfs_fail_in(error, "ComfyUI tensor \"%s\": ", stored->name);
}
