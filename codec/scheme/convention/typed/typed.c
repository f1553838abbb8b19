/* Tensors that need no companion, because their type says everything: numbers and ggml's blocks. */
#include "codec/scheme/convention/conventions.h"

#include "codec/kernel/method.h"
#include "codec/scheme/convention/typed/second_scale.h"

static bool keeps_type(const struct qfs_plan *plan, const struct qfs_dtype *type)
{
    /* Whoever quantized a safetensors file left its F32 tensors so on purpose. */
    if (qfs_dtype_is(type, "F32"))
        return plan->quantized && !plan->container->type->widens_small_tensors;
    return type->class == QFS_DTYPE_EXACT;
}

/* A view of that type copies such a tensor, and one of another converts it. */
static bool is_a_type_of_views(const struct qfs_dtype *type)
{
    return qfs_dtype_is(type, "BF16") || qfs_dtype_is(type, "F16") || qfs_dtype_is(type, "F32");
}

static bool decode(struct qfs_plan *plan, const struct qfs_stored *stored, GError **error)
{
    const struct qfs_dtype *type = stored->type;
    struct qfs_method method;

    if (!qfs_method_for_type(type->name, &method))
        return qfs_fail(error, "the quantization type %s is not supported", type->name);
    plan->quantized |= type->class != QFS_DTYPE_FLOAT;
    qfs_plan_claim(plan, stored);
    return qfs_plan_add(plan, stored->name, type->name, &stored->shape, &method, &stored, 0, error);
}

static bool add(struct qfs_plan *plan, const struct qfs_stored *stored, GError **error)
{
    const struct qfs_stored *scale;

    if (!qfs_second_scale_claim(plan, stored, &scale, error))
        return false;
    if (scale)
        return decode(plan, stored, error) && qfs_second_scale_apply(plan, scale, error);
    if (!keeps_type(plan, stored->type) && !is_a_type_of_views(stored->type))
        return decode(plan, stored, error);
    qfs_plan_add_verbatim(plan, stored, keeps_type(plan, stored->type));
    return true;
}

bool qfs_scheme_typed(struct qfs_plan *plan, const struct qfs_stored *stored, GError **error)
{
    return qfs_second_scale_awaits_weight(plan, stored) || add(plan, stored, error) ||
           qfs_fail_in(error, "tensor \"%s\": ", stored->name);
}
