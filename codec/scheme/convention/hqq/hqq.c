/*
 * HQQ. A layer L of n values has G groups. Along axis 1 a group is n / G values in a row, and along
 * axis 0 value i is in group i mod G.
 *
 *   L.W_q           the codes, as hqq_packing.h describes; perhaps labelled as floats
 *   L.scale, .zero  [G, 1] or [1, G]: value = (code - zero) * scale
 *   L.shape         I64
 *   L.axis          a number
 *   L.packing       U8: the name of a row of `packings`
 */
#include "codec/scheme/convention/conventions.h"

#include "codec/base/size.h"
#include "codec/scheme/convention/hqq/hqq_packing.h"
#include "codec/scheme/matrix.h"
#include "codec/tensor/numbers.h"

#include <string.h>

static const struct packing {
    const char *name, *format;
    uint32_t bits, slabs, word_bytes;
} packings[] = {
    {"8bit_u8", "hqq8", 8, 1, 1}, {"4bit_u8", "hqq4", 4, 2, 1}, {"3bit_32", "hqq3", 3, 10, 4},
    {"2bit_u8", "hqq2", 2, 4, 1}, {"1bit_u8", "hqq1", 1, 8, 1},
};

/* Settings that are stored as tensors, and that the others make redundant. */
static const char *const redundant[] = {
    ".nbits",        ".group_size",         ".unpack_view_dtype",   ".view_as_float",
    ".quant_scale",  ".quant_zero",         ".compute_dtype",       ".offload_meta",
    ".channel_wise", ".encoded_state_dict", ".stores_quant_config", ".optimize",
    ".round_zero",
};

struct layer {
    const char *name;
    const struct packing *packing;
    const struct qfs_stored *codes, *scales, *zeros;
    struct qfs_shape shape;
    struct qfs_hqq_packing slabs;
};

struct unpacked {
    struct qfs_derived derived;
    struct qfs_hqq_packing slabs;
    uint32_t width;
};

static bool unpack(const struct qfs_derived *derived, uint64_t first, uint64_t count, void *rows,
                   GError **error)
{
    const struct unpacked *unpacked = (const struct unpacked *)derived;
    uint64_t columns = derived->row_bytes * 8 / unpacked->width;

    return qfs_hqq_packing_read(&unpacked->slabs, first * columns, count * columns, unpacked->width,
                                rows, error);
}

/* Rows of `columns` codes, each of which takes `width` bits there. */
static struct unpacked unpacked_of(const struct layer *layer, uint64_t columns)
{
    bool has_pairs = columns % 2 == 0 && qfs_hqq_packing_length(&layer->slabs) % 2 == 0;
    uint32_t width = layer->slabs.bits <= 4 && has_pairs ? 4 : 8;
    struct unpacked unpacked = {{unpack, layer->slabs.stored,
                                 qfs_shape_values(&layer->shape) / columns, columns * width / 8},
                                layer->slabs,
                                width};

    /*
     * Unless the tensor is made whole, a stored word is read once for each of its codes. That costs
     * less than caching where words are bytes, but not where each code of 3 bits takes 32.
     */
    if (layer->slabs.word_bytes > 1)
        unpacked.derived.cached_bytes = unpacked.derived.rows * unpacked.derived.row_bytes;
    return unpacked;
}

static bool add_along_rows(struct qfs_plan *plan, const char *name, const struct layer *layer,
                           GError **error)
{
    uint64_t values = qfs_shape_values(&layer->shape);
    bool is_one_group = layer->scales->values == 1;
    uint64_t columns = is_one_group ? layer->shape.dims[1] : values / layer->scales->values;
    struct unpacked unpacked = unpacked_of(layer, columns);
    struct qfs_matrix matrix = {
        .shape = layer->shape,
        .tiling = {.columns = columns, .block_rows = !is_one_group},
        .code = {QFS_CODE_UNSIGNED, unpacked.width},
        .codes = layer->codes,
        .unpacked =
            layer->slabs.count > 1 ? qfs_plan_keep(plan, &unpacked.derived, sizeof unpacked) : NULL,
        .scales.stored = layer->scales,
        .offsets.stored = layer->zeros,
    };

    return qfs_plan_add_matrix(plan, name, layer->packing->format, &matrix, error);
}

/* Along axis 0 no two neighbours share a scale: the groups come round again and again. */
static bool add_across_rows(struct qfs_plan *plan, const char *name, const struct layer *layer,
                            GError **error)
{
    uint64_t values = qfs_shape_values(&layer->shape);
    struct unpacked unpacked = unpacked_of(layer, values % 2 ? 1 : 2);
    struct qfs_tiling tiling = {1, layer->scales->values, 1, 1, 1};
    const struct qfs_stored *numbers[] = {layer->scales, layer->zeros};
    struct qfs_recipe recipe = {
        .method = qfs_method_lanewise((struct qfs_code){QFS_CODE_UNSIGNED, unpacked.width},
                                      unpacked.width),
        .operands = {{layer->codes->source,
                      .derived = qfs_plan_keep(plan, &unpacked.derived, sizeof unpacked)}},
        .values = values};

    for (size_t i = 0; i < G_N_ELEMENTS(numbers); i++) {
        struct qfs_grid grid = {numbers[i], .repeats = values / layer->scales->values};
        struct qfs_span *span = &recipe.operands[1 + i];

        span->source = numbers[i]->source;
        span->derived = qfs_grid_derive(plan, &grid, &tiling, 1, 0, layer->codes, error);
        if (!span->derived)
            return false;
    }
    plan->quantized = true;
    qfs_plan_add_recipe(plan, name, layer->packing->format, &layer->shape, &recipe);
    return true;
}

static bool read_packing(struct qfs_plan *plan, struct layer *layer, GError **error)
{
    const struct qfs_stored *stored = qfs_plan_require(plan, layer->name, ".packing", "U8", error);
    char name[32] = {0};

    if (!stored || !qfs_source_read(stored->source, name, MIN(stored->size, sizeof name - 1),
                                    stored->offset, error))
        return false;
    for (const struct packing *p = packings; p < packings + G_N_ELEMENTS(packings); p++) {
        if (g_str_equal(name, p->name)) {
            layer->packing = p;
            layer->slabs = (struct qfs_hqq_packing){qfs_place_of(layer->codes), p->bits, p->slabs,
                                                    p->word_bytes};
            return true;
        }
    }
    return qfs_fail(error, "the packing \"%s\" is not supported", name);
}

static const struct qfs_stored *require_floats(struct qfs_plan *plan, const char *name,
                                               const char *suffix, GError **error)
{
    const struct qfs_stored *stored = qfs_plan_require(plan, name, suffix, NULL, error);

    if (stored && (stored->type->class != QFS_DTYPE_FLOAT || stored->values == 0))
        return qfs_null(qfs_fail(error, "\"%s\" should hold floats", stored->name));
    return stored;
}

/* Slabs are whole rows of the matrix that was packed, and only those of 3 bits are padded. */
static bool check_sizes(const struct layer *layer, uint32_t axis, GError **error)
{
    const struct qfs_shape *grid = &layer->scales->shape;
    uint64_t values = qfs_shape_values(&layer->shape);
    uint64_t groups = layer->scales->values;

    if (layer->shape.rank != 2 || values == 0 || values > INT64_MAX / 16 || values % groups != 0 ||
        layer->zeros->values != groups ||
        (groups > 1 && (grid->rank != 2 || grid->dims[axis] != 1)))
        return qfs_fail(error, "its sizes disagree: its scales and zeros do not fit its shape");

    uint64_t columns = groups == 1 ? layer->shape.dims[1] : axis == 0 ? groups : values / groups;
    uint64_t words = qfs_size_divide_up(values / columns, layer->slabs.count) * columns;

    return (layer->codes->size == qfs_size_multiply(words, layer->slabs.word_bytes) &&
            (layer->slabs.bits == 3 || values / columns % layer->slabs.count == 0)) ||
           qfs_fail(error, "its sizes disagree: its codes do not fit its shape");
}

static bool claim(struct qfs_plan *plan, struct layer *layer, GError **error)
{
    g_autofree char *name = g_strconcat(layer->name, ".weight", NULL);
    const struct qfs_stored *stored = qfs_plan_require(plan, layer->name, ".axis", NULL, error);
    struct qfs_record shape;
    float axis;

    if (!stored || !qfs_stored_number(stored, &axis, error) || !read_packing(plan, layer, error) ||
        !qfs_plan_record(plan, layer->name, ".shape", &shape, error) ||
        !qfs_record_shape(&shape, shape.count, &layer->shape, error))
        return false;
    if (axis != 0 && axis != 1)
        return qfs_fail(error, "its axis should be 0 or 1");
    layer->scales = require_floats(plan, layer->name, ".scale", error);
    layer->zeros = layer->scales ? require_floats(plan, layer->name, ".zero", error) : NULL;
    if (!layer->zeros || !check_sizes(layer, (uint32_t)axis, error))
        return false;
    qfs_plan_claim(plan, layer->codes);
    for (size_t i = 0; i < G_N_ELEMENTS(redundant); i++)
        qfs_plan_claim_any(plan, layer->name, redundant[i]);
    return axis == 1 || layer->scales->values == 1 ? add_along_rows(plan, name, layer, error)
                                                   : add_across_rows(plan, name, layer, error);
}

bool qfs_scheme_hqq(struct qfs_plan *plan, const struct qfs_stored *stored, GError **error)
{
    g_autofree char *name =
        qfs_text_strip_suffix(stored->name, (const char *const[]){".W_q", NULL});

    return !name || claim(plan, &(struct layer){name, .codes = stored}, error) ||
           qfs_fail_in(error, "tensor \"%s\": HQQ: ", stored->name);
}
