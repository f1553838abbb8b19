#include "codec/tensor/reworked.h"

#include "codec/base/parse_budget.h"
#include "codec/base/size.h"
#include "codec/kernel/method.h"
#include "codec/tensor/fetch.h"
#include "codec/tensor/numbers.h"

#include <float.h>
#include <math.h>
#include <string.h>

enum {
    GROUP_USUAL = 128, /* no longer group makes a kernel faster */
    GROUP_MIN = 32,    /* a shorter one makes it much slower */
};

/* Each of its rows is one entry. */
struct reworked {
    struct qfs_derived derived;
    struct qfs_span old;
    uint64_t repeats;
    const struct qfs_dtype *type;
    enum qfs_revaluing revaluing;
};

/* Each of its rows is one value. */
struct decoded {
    struct qfs_derived derived;
    struct qfs_recipe recipe;
};

const struct qfs_derived *qfs_derived_keep(const struct qfs_derived *derived, size_t size,
                                           GPtrArray **kept)
{
    struct qfs_derived *copy = g_memdup2(derived, size);

    qfs_parse_budget_add(size);
    if (!*kept)
        *kept = g_ptr_array_new_with_free_func(g_free);
    g_ptr_array_add(*kept, copy);
    return copy;
}

/* Where an operand is stored, from its start to the end of the recipe. */
static struct qfs_place place_of(const struct qfs_recipe *recipe, int operand)
{
    const struct qfs_span *span = &recipe->operands[operand];
    struct qfs_rate rate = recipe->method.rates[operand];
    uint64_t entries = qfs_size_divide_up(recipe->first + recipe->values, rate.values);

    return span->derived ? span->derived->stored
                         : (struct qfs_place){span->source, span->offset, entries * rate.bytes};
}

static void replace(struct qfs_recipe *recipe, int operand, struct reworked reworked,
                    GPtrArray **kept)
{
    struct qfs_span *span = &recipe->operands[operand];
    struct qfs_rate rate = recipe->method.rates[operand];
    uint64_t end = qfs_size_divide_up(recipe->first + recipe->values, rate.values);

    reworked.old = *span;
    reworked.derived.rows = end * reworked.repeats;
    reworked.derived.stored = place_of(recipe, operand);
    span->derived = qfs_derived_keep(&reworked.derived, sizeof reworked, kept);
}

static bool repeat(const struct qfs_derived *derived, uint64_t first, uint64_t count, void *rows,
                   GError **error)
{
    const struct reworked *reworked = (const struct reworked *)derived;
    size_t size = derived->row_bytes;
    uint64_t start = first / reworked->repeats;
    uint64_t end = qfs_size_divide_up(first + count, reworked->repeats);
    g_autofree char *entries = g_malloc((end - start) * size);

    if (!qfs_span_read(&reworked->old, NULL, entries, (end - start) * size, start * size, error))
        return false;
    for (uint64_t entry = start, at = first; entry < end; entry++) {
        const char *from = entries + (entry - start) * size;
        uint64_t last = MIN((entry + 1) * reworked->repeats, first + count);

        /* Most are F32, and copying a constant size takes no call. */
        for (; size == sizeof(float) && at < last; at++)
            memcpy((float *)rows + (at - first), from, sizeof(float));
        for (; at < last; at++)
            memcpy((char *)rows + (at - first) * size, from, size);
    }
    return true;
}

void qfs_recipe_shorten_groups(struct qfs_recipe *recipe, uint64_t columns, GPtrArray **kept)
{
    uint64_t longest = qfs_size_common_divisor(columns, GROUP_USUAL);

    /* The entries of these two stand for a whole row, and for a whole transform. */
    if (recipe->method.kernel == QFS_KERNEL_ACT_ORDER || recipe->method.kernel == QFS_KERNEL_TURBO2)
        return;
    for (int i = 1; i < QFS_OPERANDS_MAX; i++) {
        struct qfs_rate *rate = &recipe->method.rates[i];
        uint64_t group = qfs_size_common_divisor(rate->values, longest);

        if (rate->values <= group || rate->values == columns)
            continue;
        if (group < GROUP_MIN)
            return;
        replace(
            recipe, i,
            (struct reworked){{repeat, .row_bytes = rate->bytes}, .repeats = rate->values / group},
            kept);
        rate->values = (uint32_t)group;
    }
}

static bool decode(const struct qfs_derived *derived, uint64_t first, uint64_t count, void *rows,
                   GError **error)
{
    const struct qfs_recipe *recipe = &((const struct decoded *)derived)->recipe;
    uint32_t stride = qfs_job_stride(&recipe->method);

    for (uint64_t done = 0; done < count; done += stride) {
        if (!qfs_recipe_floats(recipe, first + done, (uint32_t)MIN(stride, count - done),
                               (float *)rows + done, error))
            return false;
    }
    return true;
}

void qfs_recipe_decode_first(struct qfs_recipe *recipe, GPtrArray **kept)
{
    struct decoded decoded = {{decode, place_of(recipe, 0), recipe->first + recipe->values,
                               sizeof(float), recipe->method.unit_values},
                              {.method = recipe->method}};

    memcpy(decoded.recipe.operands, recipe->operands, sizeof recipe->operands);
    memset(recipe->operands + 1, 0, sizeof recipe->operands - sizeof *recipe->operands);
    recipe->operands[0].derived = qfs_derived_keep(&decoded.derived, sizeof decoded, kept);
    qfs_method_for_type("F32", &recipe->method);
}

static bool widen(const struct qfs_derived *derived, uint64_t first, uint64_t count, void *rows,
                  GError **error)
{
    const struct reworked *reworked = (const struct reworked *)derived;
    size_t size = reworked->type->block_bytes;
    g_autofree char *narrow = g_malloc(count * size);

    return qfs_span_read(&reworked->old, NULL, narrow, count * size, first * size, error) &&
           qfs_numbers_to_floats(reworked->type, narrow, count, rows);
}

bool qfs_recipe_widen(struct qfs_recipe *recipe, GPtrArray **kept)
{
    enum qfs_kernel kernel = recipe->method.kernel;

    if (recipe->method.settings.has_second_scale)
        return false;
    if (kernel != QFS_KERNEL_F16 && kernel != QFS_KERNEL_BF16)
        return kernel == QFS_KERNEL_F32;
    replace(recipe, 0,
            (struct reworked){{widen, .row_bytes = sizeof(float)},
                              .repeats = 1,
                              .type = qfs_dtype_by_name(kernel == QFS_KERNEL_F16 ? "F16" : "BF16")},
            kept);
    return qfs_method_for_type("F32", &recipe->method);
}

/*
 * Near 0, many floats give the same `image` in f32. Of those around `exact`, this prefers one that
 * is a bf16 or else an f16, as the original nearly always was. PyTorch may be off by `slack` last
 * bits.
 */
static float shortest_origin(double exact, double (*function)(double), float image, double slack)
{
    static const int precisions[] = {8, 11};
    int exponent;
    double fraction = frexp(exact, &exponent);

    for (size_t i = 0; isfinite(exact) && i < G_N_ELEMENTS(precisions); i++) {
        double rounded = ldexp(round(ldexp(fraction, precisions[i])), exponent - precisions[i]);

        if (fabs(function(rounded) - image) <= ldexp(slack * FLT_EPSILON, ilogbf(image)))
            return (float)rounded;
    }
    return (float)exact;
}

static double softplus(double x)
{
    return MAX(x, 0) + log1p(exp(-fabs(x)));
}

static bool revalue_one(const struct reworked *reworked, float *value, GError **error)
{
    const char *path = reworked->derived.stored.source->path;
    double old = *value;

    switch (reworked->revaluing) {
    case QFS_LOG_NEGATED:
        *value = shortest_origin(log(-old), exp, -*value, 1);
        return !(old > 0) ||
               qfs_fail(error, "%s: a rate of decay is %g and should be negative", path, old);
    case QFS_BEFORE_SOFTPLUS:
        *value = shortest_origin(old + log(-expm1(-old)), softplus, *value, 2);
        return !(old < 0) || qfs_fail(error, "%s: a scale is %g and should be positive", path, old);
    case QFS_ONES:
        *value = 1;
    }
    return true;
}

static bool revalue(const struct qfs_derived *derived, uint64_t first, uint64_t count, void *rows,
                    GError **error)
{
    const struct reworked *reworked = (const struct reworked *)derived;
    float value;

    if (!qfs_span_read(&reworked->old, NULL, rows, count * sizeof value, first * sizeof value,
                       error))
        return false;
    for (char *at = rows; count > 0; count--, at += sizeof value) {
        memcpy(&value, at, sizeof value);
        if (!revalue_one(reworked, &value, error))
            return false;
        memcpy(at, &value, sizeof value);
    }
    return true;
}

void qfs_recipe_revalue(struct qfs_recipe *recipe, enum qfs_revaluing revaluing, GPtrArray **kept)
{
    replace(recipe, 0,
            (struct reworked){{revalue, .row_bytes = sizeof(float), .is_from_f32 = true},
                              .repeats = 1,
                              .revaluing = revaluing},
            kept);
}

struct filled {
    struct qfs_derived derived;
    float value;
};

static bool fill(const struct qfs_derived *derived, uint64_t first, uint64_t count, void *rows,
                 GError **error)
{
    for (uint64_t i = 0; i < count; i++)
        memcpy((char *)rows + i * sizeof(float), &((const struct filled *)derived)->value,
               sizeof(float));
    return true;
}

void qfs_recipe_fill(struct qfs_recipe *recipe, float value, uint64_t values, GPtrArray **kept)
{
    struct filled filled = {{fill, place_of(recipe, 0), values, sizeof(float)}, value};
    struct qfs_span span = recipe->operands[0];

    span.derived = qfs_derived_keep(&filled.derived, sizeof filled, kept);
    *recipe = (struct qfs_recipe){.operands = {span}, .values = values};
    qfs_method_for_type("F32", &recipe->method);
}

/* The values follow it. */
static bool copy_listed(const struct qfs_derived *derived, uint64_t first, uint64_t count,
                        void *rows, GError **error)
{
    memcpy(rows, (const float *)(derived + 1) + first, count * sizeof(float));
    return true;
}

void qfs_recipe_of_floats(struct qfs_recipe *recipe, const float *values, uint64_t count,
                          GPtrArray **kept)
{
    size_t size = sizeof(struct qfs_derived) + count * sizeof(float);
    g_autofree struct qfs_derived *listed = g_malloc(size);

    *listed = (struct qfs_derived){copy_listed, .rows = count, .row_bytes = sizeof(float)};
    memcpy(listed + 1, values, count * sizeof(float));
    recipe->operands[0].derived = qfs_derived_keep(listed, size, kept);
}
