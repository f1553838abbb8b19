/*
 * MLX. For a module M, whose rows are cut into groups:
 *
 *   M.weight   U32, each row a stream of codes with the lowest bits first
 *   M.scales   one per group: floating in the affine mode, else U8 that holds E8M0 or E4M3
 *   M.biases   one per group, added to the product; only in the affine mode
 *
 * The shapes give only the product of bits and group size, so those two come from the config.
 */
#include "codec/scheme/scheme.h"

#include "codec/base/footprint.h"
#include "codec/base/size.h"
#include "codec/scheme/matrix.h"

#include <inttypes.h>

static const struct mode {
    const char *name, *format;
    enum qfs_code_kind kind;
    uint64_t bits, group;   /* the defaults; only the affine mode allows others */
    const char *scale_type; /* NULL for the affine mode */
} modes[] = {
    {"affine", NULL, QFS_CODE_UNSIGNED, 4, 64},
    {"mxfp4", "MLX-MXFP4", QFS_CODE_E2M1, 4, 32, "F8_E8M0"},
    {"mxfp8", "MLX-MXFP8", QFS_CODE_E4M3, 8, 32, "F8_E8M0"},
    {"nvfp4", "MLX-NVFP4", QFS_CODE_E2M1, 4, 16, "F8_E4M3"},
};

static const char *const affine_formats[] = {
    [1] = "MLX-Q1", [2] = "MLX-Q2", [3] = "MLX-Q3", [4] = "MLX-Q4",
    [5] = "MLX-Q5", [6] = "MLX-Q6", [8] = "MLX-Q8",
};

struct packing {
    const struct mode *mode;
    uint64_t bits, group;
};

struct memo {
    struct packing usual;
    GHashTable *overrides; /* a module's name to its cJSON settings */
};

static void free_memo(void *memo)
{
    g_hash_table_unref(((struct memo *)memo)->overrides);
    g_free(memo);
}

static uint64_t last_dim(const struct qfs_stored *stored)
{
    return stored && stored->shape.rank ? stored->shape.dims[stored->shape.rank - 1] : 0;
}

static bool read_count(const cJSON *settings, const char *key, uint64_t *count, GError **error)
{
    const cJSON *item = qfs_json_get(settings, key);

    return !item || cJSON_IsNull(item) || (qfs_json_count(item, count) && *count > 0) ||
           qfs_fail(error, "its \"%s\" should be a positive whole number", key);
}

/* What a module's own settings leave out is MLX's default, and not what the model's say. */
static bool read_packing(const cJSON *settings, struct packing *packing, GError **error)
{
    const cJSON *item = qfs_json_get(settings, "mode");
    const char *name = item ? qfs_json_string(item) : modes->name;

    for (const struct mode *mode = modes; mode < modes + G_N_ELEMENTS(modes); mode++) {
        if (g_strcmp0(mode->name, name) != 0)
            continue;
        *packing = (struct packing){mode, mode->bits, mode->group};
        return read_count(settings, "bits", &packing->bits, error) &&
               read_count(settings, "group_size", &packing->group, error);
    }
    return qfs_fail(error, "the mode \"%.100s\" is not supported", name ? name : "");
}

/* moshi's releases have no settings, but a norm tells how long the rows of their head are. */
static bool infer_for_moshi(const struct qfs_container *container, struct packing *packing)
{
    uint64_t columns = last_dim(qfs_container_find(container, "out_norm.weight", ""));
    uint64_t words = last_dim(qfs_container_find(container, "text_linear.weight", ""));
    uint64_t groups = last_dim(qfs_container_find(container, "text_linear.scales", ""));
    uint64_t row_bits = qfs_size_multiply(words, 32);

    if (!qfs_container_find(container, "audio_embs.0.weight", "") || !columns || !groups ||
        row_bits % columns != 0 || columns % groups != 0)
        return false;
    *packing = (struct packing){modes, row_bits / columns, columns / groups};
    return true;
}

static bool make_memo(struct qfs_plan *plan, GError **error)
{
    const cJSON *settings = plan->quantization->settings;
    struct memo *memo = g_new0(struct memo, 1);

    memo->overrides = g_hash_table_new(qfs_text_hash, g_str_equal);
    plan->memo = memo;
    plan->free_memo = free_memo;
    if ((plan->quantization->method && !qfs_quantization_is(plan->quantization, "mlx")) ||
        !qfs_json_get(settings, "bits") || !qfs_json_get(settings, "group_size"))
        return infer_for_moshi(plan->container, &memo->usual) ||
               qfs_fail(error, "it needs a config.json whose \"quantization\" gives its bits and "
                               "group_size");
    for (cJSON *item = settings->child; item; item = item->next) {
        qfs_footprint_add(4 * sizeof(void *));
        g_hash_table_insert(memo->overrides, item->string, item);
    }
    return read_packing(settings, &memo->usual, error);
}

static bool find_packing(struct qfs_plan *plan, const char *module, struct packing *packing,
                         GError **error)
{
    if (!plan->memo && !make_memo(plan, error))
        return false;

    const struct memo *memo = plan->memo;
    const cJSON *own = g_hash_table_lookup(memo->overrides, module);

    *packing = memo->usual;
    if (cJSON_IsObject(own))
        return read_packing(own, packing, error);
    return !own || cJSON_IsTrue(own) || qfs_fail(error, "the config says that it is not quantized");
}

static const char *format_of(struct packing packing, GError **error)
{
    const struct mode *mode = packing.mode;

    if (mode->scale_type && packing.bits == mode->bits && packing.group == mode->group)
        return mode->format;
    if (!mode->scale_type && packing.bits < G_N_ELEMENTS(affine_formats) &&
        affine_formats[packing.bits])
        return affine_formats[packing.bits];
    return qfs_null(qfs_fail(error,
                             "the %s mode has no %" PRIu64 "-bit codes in groups of %" PRIu64,
                             mode->name, packing.bits, packing.group));
}

static bool claim_grids(struct qfs_plan *plan, const char *module, const struct mode *mode,
                        struct qfs_matrix *matrix, GError **error)
{
    const struct qfs_stored *scales =
        qfs_plan_require(plan, module, ".scales", mode->scale_type ? "U8" : NULL, error);

    if (!scales)
        return false;
    if (qfs_container_find(plan->container, module, ".global_scale"))
        return qfs_fail(error, "a global_scale is not supported");
    matrix->scales = (struct qfs_grid){scales, mode->scale_type};
    if (mode->scale_type)
        return !qfs_container_find(plan->container, module, ".biases") ||
               qfs_fail(error, "it has biases, which the %s mode has not", mode->name);
    if (scales->type->class == QFS_DTYPE_EXACT)
        return qfs_fail(error, "its scales are %s, and the affine mode's are floating",
                        scales->type->name);
    matrix->offsets.stored = qfs_plan_require(plan, module, ".biases", scales->type->name, error);
    matrix->adds_offsets = true;
    return matrix->offsets.stored != NULL;
}

static bool claim(struct qfs_plan *plan, const char *module, const struct qfs_stored *codes,
                  GError **error)
{
    struct qfs_matrix matrix = {.shape = codes->shape, .codes = codes};
    struct packing packing;
    const char *format =
        find_packing(plan, module, &packing, error) ? format_of(packing, error) : NULL;

    qfs_plan_claim(plan, codes);
    if (!format || !claim_grids(plan, module, packing.mode, &matrix, error))
        return false;

    uint64_t columns = qfs_size_multiply(last_dim(matrix.scales.stored), packing.group);

    if (codes->shape.rank < 2 ||
        qfs_size_multiply(columns, packing.bits) != qfs_size_multiply(last_dim(codes), 32))
        return qfs_fail(error,
                        "its shapes are not those of %" PRIu64 "-bit codes in groups of %" PRIu64,
                        packing.bits, packing.group);
    matrix.shape.dims[matrix.shape.rank - 1] = columns;
    matrix.tiling = (struct qfs_tiling){.block_rows = 1, .block_columns = packing.group};
    matrix.code = (struct qfs_code){packing.mode->kind, (uint32_t)packing.bits};
    return qfs_plan_add_matrix(plan, codes->name, format, &matrix, error);
}

bool qfs_scheme_mlx(struct qfs_plan *plan, const struct qfs_stored *stored, GError **error)
{
    if (!qfs_dtype_is(stored->type, "U32"))
        return true;

    g_autofree char *module =
        qfs_text_strip_suffix(stored->name, (const char *[]){".weight", NULL});

    return !module || !qfs_container_find(plan->container, module, ".scales") ||
           claim(plan, module, stored, error) ||
           qfs_fail_in(error, "MLX tensor \"%s\": ", stored->name);
}
