/* Which buffers each `value_repr` of a described weight has, and what they must look like. */
#include "codec/scheme/convention/described/buffer.h"

#include "codec/base/size.h"

struct representation;

typedef bool claim_fn(struct qfs_described_parts *parts, const struct representation *how,
                      GError **error);

struct representation {
    const char *name, *format;
    claim_fn *claim;
    const char *suffix, *types; /* of its main buffer */
    struct qfs_code code;
};

static bool claim_codes(struct qfs_described_parts *parts, const struct representation *how,
                        GError **error)
{
    struct qfs_described *weight = &parts->weight;
    bool is_packed = how->code.kind > QFS_CODE_SIGNED;
    uint32_t bits = is_packed ? how->code.bits : 8; /* 8 also stands for any whole entry */

    weight->kind = is_packed ? QFS_DESCRIBED_PACKED : QFS_DESCRIBED_NUMBERS;
    weight->code = how->code;
    parts->codes =
        qfs_described_rows(parts, how->suffix, how->types, 1,
                           qfs_size_divide_up(weight->columns * bits, 8), &weight->codes, error);
    parts->padded_columns = weight->codes.stride * 8 / bits;
    return parts->codes != NULL;
}

static bool claim_scaled(struct qfs_described_parts *parts, const struct representation *how,
                         GError **error)
{
    return claim_codes(parts, how, error) && qfs_described_claim_scale(parts, error);
}

static bool claim_bins(struct qfs_described_parts *parts, GError **error)
{
    struct qfs_described *weight = &parts->weight;
    const struct qfs_stored *scales = qfs_described_rows(parts, ".bin_scales", QFS_DESCRIBED_FLOATS,
                                                         1, 1, &weight->scales, error);

    if (!scales || !qfs_described_rows(parts, ".bin_idx", QFS_DESCRIBED_INTEGERS, 1,
                                       weight->columns, &weight->bin_indices, error))
        return false;
    if (scales->shape.rank != 3 || scales->shape.dims[0] != weight->rows)
        return qfs_described_fail_shape(scales, "[out, groups, bins]", error);
    if (scales->shape.dims[2] > QFS_BINS_MAX)
        return qfs_fail(error, "it has more bins than the limit of %d", QFS_BINS_MAX);
    weight->bins = (uint32_t)scales->shape.dims[2];
    parts->format = "described binned";
    return qfs_described_settle_group(parts, scales->shape.dims[1], error) &&
           qfs_table_check_indices(&weight->bin_indices,
                                   (struct qfs_window){0, 0, weight->rows, weight->columns},
                                   weight->bins, error);
}

static bool claim_int(struct qfs_described_parts *parts, const struct representation *how,
                      GError **error)
{
    if (!qfs_described_setting_is(parts, "group_mode", "magnitude-binned"))
        return claim_scaled(parts, how, error);
    return claim_codes(parts, how, error) && claim_bins(parts, error);
}

static bool claim_outliers(struct qfs_described_parts *parts, const struct representation *how,
                           GError **error)
{
    const struct qfs_stored *positions =
        claim_scaled(parts, how, error)
            ? qfs_described_buffer(parts, ".outlier_indices", QFS_DESCRIBED_INTEGERS, error)
            : NULL;
    const struct qfs_stored *values =
        positions ? qfs_described_buffer(parts, ".outlier_values", QFS_DESCRIBED_FLOATS, error)
                  : NULL;

    if (!values)
        return false;
    if (values->values != positions->values)
        return qfs_described_fail_shape(values, "that of its indices", error);
    parts->weight.outlier_positions =
        (struct qfs_table){qfs_place_of(positions), positions->type, positions->values};
    parts->weight.outlier_values =
        (struct qfs_table){qfs_place_of(values), values->type, values->values};
    return qfs_described_check_outliers(&parts->weight, error);
}

static bool claim_pruned(struct qfs_described_parts *parts, const struct representation *how,
                         GError **error)
{
    struct qfs_described *weight = &parts->weight;

    if (!claim_codes(parts, how, error) ||
        !qfs_described_rows(parts, ".mask", "U8, BOOL", 1, weight->columns, &weight->scales, error))
        return false;
    weight->scales.type = qfs_dtype_by_safetensors_name("U8");
    weight->group = 1;
    return true;
}

/* Sets the weight's `books`, `entries` and `length`, given its `levels`. */
static bool claim_books(struct qfs_described_parts *parts, bool has_vectors, GError **error)
{
    struct qfs_described *weight = &parts->weight;
    bool is_residual = weight->levels > 1;
    const struct qfs_stored *books =
        qfs_described_buffer(parts, is_residual ? ".codebooks" : ".codebook", "F32", error);

    if (!books)
        return false;
    if (books->size > QFS_CODEBOOK_BYTES_MAX)
        return qfs_fail(error, "\"%s\" is larger than the limit of %d bytes", books->name,
                        QFS_CODEBOOK_BYTES_MAX);
    if (is_residual && (books->shape.rank != 2 || books->shape.dims[0] != weight->levels))
        return qfs_described_fail_shape(books, "[residual_levels, K]", error);
    if (!is_residual && books->shape.rank != 1U + has_vectors)
        return qfs_described_fail_shape(books, has_vectors ? "[K, v]" : "[K]", error);
    weight->books = qfs_place_of(books);
    weight->entries = weight->sizes[0] = (uint32_t)books->shape.dims[is_residual];
    weight->length = has_vectors ? (uint32_t)books->shape.dims[1] : 1;
    return books->values > 0 || qfs_fail(error, "\"%s\" is empty", books->name);
}

static bool claim_book_sizes(struct qfs_described_parts *parts, GError **error)
{
    struct qfs_described *weight = &parts->weight;
    const struct qfs_stored *sizes =
        qfs_described_buffer(parts, ".codebook_sizes", QFS_DESCRIBED_INTEGERS, error);
    uint64_t numbers[QFS_CODEBOOK_LEVELS_MAX];

    if (!sizes)
        return false;
    if (sizes->values != weight->levels)
        return qfs_described_fail_shape(sizes, "[residual_levels]", error);
    if (!qfs_table_read_integers(&(struct qfs_table){qfs_place_of(sizes), sizes->type},
                                 (struct qfs_window){0, 0, 1, weight->levels}, numbers, error))
        return false;
    for (uint32_t level = 0; level < weight->levels; level++) {
        if (numbers[level] == 0 || numbers[level] > weight->entries)
            return qfs_fail(error, "\"%s\" should be from 1 to %u", sizes->name, weight->entries);
        weight->sizes[level] = (uint32_t)numbers[level];
    }
    return true;
}

static bool claim_indices(struct qfs_described_parts *parts, GError **error)
{
    struct qfs_described *weight = &parts->weight;
    uint64_t columns = qfs_size_divide_up(weight->columns, weight->length);

    parts->codes =
        qfs_described_rows(parts, weight->levels > 1 ? ".indices_per_level" : ".indices",
                           QFS_DESCRIBED_INTEGERS, weight->levels, columns, &weight->codes, error);
    parts->padded_columns = qfs_size_multiply(weight->codes.stride, weight->length);
    for (uint32_t level = 0; parts->codes && level < weight->levels; level++) {
        struct qfs_window whole = {level * weight->rows, 0, weight->rows, columns};

        if (!qfs_table_check_indices(&weight->codes, whole, weight->sizes[level], error))
            return false;
    }
    return parts->codes != NULL;
}

static bool claim_codebook(struct qfs_described_parts *parts, const struct representation *how,
                           GError **error)
{
    const cJSON *stated = qfs_json_get(parts->settings, "residual_levels");
    bool has_vectors = qfs_described_setting_is(parts, "codebook_source", "vq");
    uint64_t levels = 1;

    if (stated && !cJSON_IsNull(stated) &&
        (!qfs_json_count(stated, &levels) || levels > QFS_CODEBOOK_LEVELS_MAX))
        return qfs_fail(error, "its residual_levels is not a whole number up to the limit of %d",
                        QFS_CODEBOOK_LEVELS_MAX);
    if (has_vectors && levels > 1)
        return qfs_fail(error, "a vector codebook cannot have residual levels");
    parts->weight.kind = QFS_DESCRIBED_CODEBOOK;
    parts->weight.levels = (uint32_t)MAX(levels, 1);
    return claim_books(parts, has_vectors, error) &&
           (levels <= 1 || claim_book_sizes(parts, error)) && claim_indices(parts, error) &&
           qfs_described_claim_scale(parts, error);
}

#define REPRESENTATION(name, ...)            \
    {                                        \
        name, "described " name, __VA_ARGS__ \
    }

static const struct representation representations[] = {
    REPRESENTATION("int", claim_int, ".weight_int", "I8", {QFS_CODE_SIGNED, 8}),
    REPRESENTATION("binary", claim_scaled, ".weight_binary", "I8", {QFS_CODE_SIGNED, 8}),
    REPRESENTATION("ternary", claim_scaled, ".weight_ternary", "I8", {QFS_CODE_SIGNED, 8}),
    REPRESENTATION("fp8_e4m3", claim_scaled, ".weight_packed", "U8, I8, F8_E4M3",
                   {QFS_CODE_E4M3, 8}),
    REPRESENTATION("fp8_e5m2", claim_scaled, ".weight_packed", "U8, I8, F8_E5M2",
                   {QFS_CODE_E5M2, 8}),
    REPRESENTATION("nf4_lut", claim_scaled, ".weight_packed", "U8", {QFS_CODE_NF4, 4}),
    REPRESENTATION("fp4_e2m1", claim_scaled, ".weight_packed", "U8", {QFS_CODE_E2M1, 4}),
    REPRESENTATION("fp6_e3m2", claim_scaled, ".weight_packed", "U8", {QFS_CODE_E3M2, 6}),
    REPRESENTATION("fp6_e2m3", claim_scaled, ".weight_packed", "U8", {QFS_CODE_E2M3, 6}),
    REPRESENTATION("codebook", claim_codebook),
    REPRESENTATION("outlier", claim_outliers, ".dense_int", "I8", {QFS_CODE_SIGNED, 8}),
    REPRESENTATION("prune", claim_pruned, ".weight_pruned", QFS_DESCRIBED_FLOATS),
    REPRESENTATION("none", claim_codes, ".weight_fp", QFS_DESCRIBED_FLOATS),
};

static bool read_shape(struct qfs_described_parts *parts, GError **error)
{
    const struct qfs_shape *shape = &parts->shape;

    if (!qfs_shape_from_json(&parts->shape, qfs_json_get(parts->settings, "original_shape"), error))
        return qfs_fail_in(error, "original_shape: ");

    uint64_t values = qfs_shape_values(shape);

    if (values == 0 || values > INT64_MAX / 16)
        return qfs_fail(error, "its original_shape is empty, or overflows");
    parts->weight.rows = shape->rank > 1 ? shape->dims[0] : 1;
    parts->weight.columns = values / parts->weight.rows;
    return true;
}

static bool claim_rotation(struct qfs_described_parts *parts, GError **error)
{
    const cJSON *stated = qfs_json_get(parts->settings, "has_rotation");
    uint64_t columns = parts->weight.columns;

    if (!cJSON_IsTrue(stated))
        return !stated || cJSON_IsFalse(stated) || cJSON_IsNull(stated) ||
               qfs_fail(error, "its has_rotation is neither true nor false");
    if (columns > QFS_ROTATION_COLUMNS_MAX)
        return qfs_fail(error, "its rows are longer than the limit of %d for a rotation",
                        QFS_ROTATION_COLUMNS_MAX);
    parts->rotation = qfs_described_buffer(parts, ".rotation_Q", "F32", error);
    if (!parts->rotation)
        return false;

    const struct qfs_shape *shape = &parts->rotation->shape;

    return (shape->rank == 2 && shape->dims[0] == columns && shape->dims[1] == columns) ||
           qfs_described_fail_shape(parts->rotation, "[in, in]", error);
}

bool qfs_described_claim(struct qfs_described_parts *parts, GError **error)
{
    const char *name = qfs_json_string(qfs_json_get(parts->settings, "value_repr"));

    parts->weight = (struct qfs_described){.factor = 1, .bins = 1};
    for (size_t i = 0; name && i < G_N_ELEMENTS(representations); i++) {
        const struct representation *how = &representations[i];

        if (g_str_equal(name, how->name)) {
            parts->format = how->format;
            return read_shape(parts, error) && claim_rotation(parts, error) &&
                   how->claim(parts, how, error);
        }
    }
    return name ? qfs_fail(error, "the value_repr \"%.200s\" is not supported", name)
                : qfs_fail(error, "it has no value_repr");
}
