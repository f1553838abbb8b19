/*
 * MLX. For a module M, whose rows are cut into groups:
 *
 *   M.weight   U32, each row a stream of codes with the lowest bits first
 *   M.scales   one per group: floating in the affine mode, else U8 that holds E8M0 or E4M3
 *   M.biases   one per group, added to the product; only in the affine mode
 *
 * The shapes give only the product of bits and group size, so those two come from the config.
 */
#include "codec/scheme/convention/conventions.h"

#include "codec/base/size.h"
#include "codec/scheme/matrix.h"

#include <inttypes.h>
#include <string.h>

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

static uint64_t last_dim(const struct qfs_stored *stored)
{
    return stored && stored->shape.rank ? stored->shape.dims[stored->shape.rank - 1] : 0;
}

/* A module's own settings, or else the model's. */
struct source {
    const struct qfs_announcement *announcement;
    const cJSON *own;
};

static const cJSON *setting_of(struct source source, const char *key)
{
    return source.own ? qfs_json_get(source.own, key) : qfs_setting(source.announcement, key);
}

static bool read_count(struct source settings, const char *key, uint64_t *count, GError **error)
{
    const cJSON *item = setting_of(settings, key);

    return !item || cJSON_IsNull(item) || (qfs_json_count(item, count) && *count > 0) ||
           qfs_fail(error, "its \"%s\" should be a positive whole number", key);
}

/* What a module's own settings leave out is MLX's default, and not what the model's say. */
static bool read_packing(struct source settings, struct packing *packing, GError **error)
{
    const cJSON *item = setting_of(settings, "mode");
    const char *name = item ? qfs_json_string(item) : modes->name;

    for (const struct mode *mode = modes; mode < modes + G_N_ELEMENTS(modes); mode++) {
        if (!qfs_is_one_of(name, mode->name))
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

static bool fits(struct packing packing, const struct qfs_stored *codes,
                 const struct qfs_stored *scales)
{
    return qfs_size_multiply(qfs_size_multiply(last_dim(scales), packing.group), packing.bits) ==
           qfs_size_multiply(last_dim(codes), 32);
}

/* How well one place's settings suit a module. The best decide, and must agree among themselves. */
static int rank_of(struct packing packing, bool is_own, const struct qfs_stored *codes,
                   const struct qfs_stored *scales)
{
    bool has_type = (packing.mode->scale_type != NULL) == qfs_dtype_is(scales->type, "U8");

    return 1 + is_own + 2 * (has_type && fits(packing, codes, scales));
}

static bool find_packing(const struct qfs_plan *plan, const char *module,
                         const struct qfs_stored *codes, struct packing *packing, GError **error)
{
    const struct qfs_stored *scales = qfs_container_find(plan->container, module, ".scales");
    g_autofree char *key = g_ascii_strdown(module, -1);
    bool is_disputed = false;
    int best = 0;

    for (size_t i = 0; i < plan->quantization->count; i++) {
        const struct qfs_announcement *announcement = &plan->quantization->announcements[i];
        const cJSON *own = qfs_setting(announcement, key);
        struct packing stated;

        if ((announcement->method && !qfs_announces(announcement, "mlx")) ||
            !qfs_setting(announcement, "bits") || !qfs_setting(announcement, "group_size"))
            continue;
        if (own && !cJSON_IsObject(own) && !cJSON_IsTrue(own))
            return qfs_fail(error, "the config says that it is not quantized");
        if (!read_packing((struct source){announcement, cJSON_IsObject(own) ? own : NULL}, &stated,
                          error))
            return false;

        int rank = rank_of(stated, cJSON_IsObject(own), codes, scales);

        if (rank < best)
            continue;
        is_disputed = rank == best && (is_disputed || memcmp(packing, &stated, sizeof stated) != 0);
        *packing = stated;
        best = rank;
    }
    if (is_disputed)
        return qfs_fail(error, "its settings are in two places, and they disagree");
    return best > 0 || infer_for_moshi(plan->container, packing) ||
           qfs_fail(error,
                    "it needs a config.json whose \"quantization\" gives its bits and group_size");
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
        find_packing(plan, module, codes, &packing, error) ? format_of(packing, error) : NULL;

    qfs_plan_claim(plan, codes);
    if (!format || !claim_grids(plan, module, packing.mode, &matrix, error))
        return false;

    uint64_t columns = qfs_size_multiply(last_dim(matrix.scales.stored), packing.group);

    if (codes->shape.rank < 2 || !fits(packing, codes, matrix.scales.stored))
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
