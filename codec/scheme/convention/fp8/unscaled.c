/* FP8 that has no scales beside it. It is just cast, unless another file has them. */
#include "codec/scheme/convention/conventions.h"

#include "codec/kernel/method.h"
#include "codec/scheme/scaled.h"
#include "codec/tensor/numbers.h"

#include <string.h>

/*
 * The name of the tensor that this one would scale, to judge by its own: X.weight for X.scales or
 * X.weight_quantizer._scale, and X.experts for X.experts_scale. NULL if it does not look like one.
 */
static char *scaled_by(const char *name)
{
    const char *dot = strrchr(name, '.');
    const char *leaf = dot ? dot + 1 : name;
    const char *word = strstr(leaf, "scale");
    const char *weight = g_strrstr(name, ".weight");

    if (!word)
        return NULL;
    if (weight)
        return g_strndup(name, (gsize)(weight - name) + strlen(".weight"));
    if (word - leaf < 3) /* scale, _scale, qscale, w_scale */
        return g_strdup_printf("%.*sweight", (int)(leaf - name), name);

    const char *qualifier = strstr(leaf, "_weight_");

    return g_strndup(name, (gsize)((qualifier ? qualifier : word - 1) - name));
}

/* From the name of a tensor to an unclaimed one that looks like its scales. */
static GHashTable *stray_scales(struct qfs_plan *plan)
{
    if (plan->memo)
        return plan->memo;
    plan->memo = g_hash_table_new_full(qfs_text_hash, g_str_equal, g_free, NULL);
    plan->free_memo = (GDestroyNotify)g_hash_table_unref;
    for (guint i = 0; i < plan->container->tensors->len; i++) {
        struct qfs_stored *stored = plan->container->tensors->pdata[i];
        char *owner = plan->claimed[i] ? NULL : scaled_by(stored->name);

        if (owner)
            g_hash_table_insert(plan->memo, owner, stored);
    }
    return plan->memo;
}

static bool check_unscaled(struct qfs_plan *plan, const struct qfs_stored *stored, GError **error)
{
    const struct qfs_stored *stray = g_hash_table_lookup(stray_scales(plan), stored->name);
    const struct qfs_announcement *scaling = qfs_announcement_next(
        plan->quantization, NULL, "*fp8|modelopt*|compressed-tensors|quark|" QFS_AUTO_ROUND);

    if (stray)
        return qfs_fail(error, "\"%s\" may be its scales, in a convention that is not supported",
                        stray->name);
    return !scaling || plan->quantization->side_scales ||
           qfs_fail(error, "its scales are missing, though %s announces %.200s", scaling->place,
                    scaling->method);
}

/* A scale there is named after its layer or its weight. */
static bool take_side_scale(const struct qfs_container *side, struct qfs_matrix *matrix,
                            GError **error)
{
    static const char *const suffixes[] = {"", ".weight", ".weight_scale", ".scale_weight",
                                           ".scale"};
    const char *name = matrix->codes->name;
    g_autofree char *layer = qfs_text_strip_suffix(name, (const char *const[]){".weight", NULL});
    const struct qfs_stored *scale = NULL;
    float number;

    for (size_t i = 0; !scale && i < G_N_ELEMENTS(suffixes); i++)
        scale = qfs_container_find(side, layer ? layer : name, suffixes[i]);
    if (!scale)
        return qfs_fail(error, "its scale is missing from %s", side->first_source->name);
    if (!qfs_stored_number(scale, &number, error))
        return qfs_fail_in(error, "in %s, ", side->first_source->name);
    matrix->scales.stored = scale;
    /* Nothing says whether it multiplies or divides, but only weights of hundreds have such. */
    return number <= 1 || qfs_fail(error, "its scale in %s is above 1, and may be meant to divide",
                                   side->first_source->name);
}

static bool add_unscaled(struct qfs_plan *plan, const struct qfs_stored *stored,
                         struct qfs_code code, GError **error)
{
    struct qfs_matrix matrix = qfs_scaled_matrix(stored, code, NULL);
    const struct qfs_container *side = plan->quantization->side_scales;
    struct qfs_method any;

    if (stored->shape.rank >= 2 &&
        (!check_unscaled(plan, stored, error) || (side && !take_side_scale(side, &matrix, error))))
        return false;
    qfs_plan_claim(plan, stored);
    if (stored->values == 0)
        return qfs_method_for_type("F16", &any) &&
               qfs_plan_add(plan, stored->name, "FP8", &stored->shape, &any, &stored, 0, error);
    qfs_scaled_tile_whole(&matrix);
    return qfs_plan_add_matrix(plan, stored->name, "FP8", &matrix, error);
}

bool qfs_scheme_fp8_unscaled(struct qfs_plan *plan, const struct qfs_stored *stored, GError **error)
{
    struct qfs_code code;

    return !qfs_scaled_fp8_code(stored->type, &code) || add_unscaled(plan, stored, code, error) ||
           qfs_fail_in(error, "FP8 tensor \"%s\": ", stored->name);
}
