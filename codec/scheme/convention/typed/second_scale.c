#include "codec/scheme/convention/typed/second_scale.h"

#include "codec/base/parse_budget.h"
#include "codec/kernel/method.h"
#include "codec/tensor/numbers.h"

/* The tensor whose name has `suffix` in place of one of `own_suffixes`. */
static const struct qfs_stored *sibling(const struct qfs_plan *plan,
                                        const struct qfs_stored *stored,
                                        const char *const *own_suffixes, const char *suffix)
{
    if (!plan->container->type->has_block_types)
        return NULL;

    g_autofree char *module = qfs_text_strip_suffix(stored->name, own_suffixes);

    return module ? qfs_container_find(plan->container, module, suffix) : NULL;
}

static bool needs_scale(const struct qfs_stored *weight)
{
    return qfs_dtype_is(weight->type, "NVFP4") || qfs_dtype_is(weight->type, "F8_E4M3");
}

/* Gemma 4's router has a scale for each input and for each expert, and both are parameters. */
static bool is_routers(const struct qfs_plan *plan, const struct qfs_stored *scale)
{
    static const char *const own_suffixes[] = {".ffn_down_exps.scale", NULL};
    const struct qfs_stored *of_input = sibling(plan, scale, own_suffixes, ".ffn_gate_inp.scale");

    return of_input && of_input->values > 1;
}

/* Other tensors have these names too, such as the parameters of a norm or of a router. */
static bool belongs_to(const struct qfs_plan *plan, const struct qfs_stored *scale,
                       const struct qfs_stored *weight)
{
    bool is_matrix = weight->type->class == QFS_DTYPE_BLOCK ||
                     (weight->type->class != QFS_DTYPE_EXACT && weight->shape.rank >= 2);

    return is_matrix && weight->values > 0 && scale->type->class == QFS_DTYPE_FLOAT &&
           (scale->values == 1 ||
            (weight->shape.rank == 3 && scale->values == weight->shape.dims[0])) &&
           (needs_scale(weight) || !is_routers(plan, scale));
}

bool qfs_second_scale_awaits_weight(const struct qfs_plan *plan, const struct qfs_stored *stored)
{
    const struct qfs_stored *weight =
        sibling(plan, stored, (const char *const[]){".scale", ".input_scale", NULL}, ".weight");

    return weight && belongs_to(plan, stored, weight);
}

bool qfs_second_scale_claim(struct qfs_plan *plan, const struct qfs_stored *weight,
                            const struct qfs_stored **scale, GError **error)
{
    static const char *const own_suffixes[] = {".weight", NULL};
    const struct qfs_stored *input = sibling(plan, weight, own_suffixes, ".input_scale");
    const struct qfs_stored *found = sibling(plan, weight, own_suffixes, ".scale");

    if (input && belongs_to(plan, input, weight))
        qfs_plan_claim(plan, input);
    *scale = found && belongs_to(plan, found, weight) ? found : NULL;
    if (*scale)
        qfs_plan_claim(plan, found);
    else if (found && needs_scale(weight))
        return qfs_fail(error,
                        "\"%s\" should be floating-point, with one value or one for each expert",
                        found->name);
    return true;
}

/* Each value of a scale makes a recipe, so the whole model's are limited as its tensors are. */
static bool count_recipes(struct qfs_plan *plan, uint64_t more, GError **error)
{
    uint64_t *count = plan->memo ? plan->memo : qfs_plan_new_memo(plan, sizeof *count, g_free);

    if (more > QFS_STACK_MAX)
        return qfs_fail(error, "it has more experts than the limit of %d", QFS_STACK_MAX);
    *count += more;
    if (*count > QFS_TENSORS_MAX)
        return qfs_fail(error, "the model has more second scales than the limit of %d",
                        QFS_TENSORS_MAX);
    qfs_parse_budget_add(more * sizeof(struct qfs_recipe));
    return true;
}

bool qfs_second_scale_apply(struct qfs_plan *plan, const struct qfs_stored *scale, GError **error)
{
    if (!count_recipes(plan, scale->values, error))
        return false;

    struct qfs_tensor *tensor = plan->tensors->pdata[plan->tensors->len - 1];
    struct qfs_recipe recipe = tensor->recipes[0];
    g_autofree float *factors = qfs_stored_numbers(scale, error);

    if (!factors)
        return false;
    tensor->recipe_count = 0;
    recipe.values /= scale->values;
    for (uint64_t i = 0; i < scale->values; i++, recipe.first += recipe.values) {
        recipe.method = qfs_method_scaled(recipe.method, factors[i]);
        qfs_tensor_add_recipes(tensor, &recipe, 1);
    }
    return true;
}
