/* Tensors that need no companion, because their type says everything: numbers and ggml's blocks. */
#include "codec/scheme/scheme.h"

#include "codec/kernel/method.h"

static bool stays_as_it_is(const struct qfs_plan *plan, const struct qfs_dtype *type)
{
    /* Whoever quantized a safetensors file left its F32 tensors so on purpose. */
    if (qfs_dtype_is(type, "F32"))
        return plan->quantized && plan->container->kind == QFS_SAFETENSORS;
    return type->class == QFS_DTYPE_EXACT || qfs_dtype_is(type, "BF16");
}

/* llama.cpp multiplies X.weight by X.scale, which has one value, or one for each expert. */
static bool has_second_scale(const struct qfs_plan *plan, const struct qfs_stored *stored)
{
    g_autofree char *module =
        qfs_text_strip_suffix(stored->name, (const char *const[]){".weight", NULL});
    const struct qfs_stored *scale =
        module ? qfs_container_find(plan->container, module, ".scale") : NULL;

    return scale && (scale->values == 1 ||
                     (stored->shape.rank == 3 && scale->values == stored->shape.dims[0]));
}

static bool decode(struct qfs_plan *plan, const struct qfs_stored *stored, GError **error)
{
    const struct qfs_dtype *type = stored->type;
    struct qfs_method method;

    if (!qfs_method_for_type(type->name, &method))
        return qfs_fail(error, "the quantization type %s is not supported", type->name);
    if (type->class == QFS_DTYPE_BLOCK && has_second_scale(plan, stored))
        return qfs_fail(error, "a second scale in a \".scale\" tensor is not supported");
    plan->quantized |= type->class != QFS_DTYPE_FLOAT;
    qfs_plan_claim(plan, stored);
    return qfs_plan_add(plan, stored->name, type->name, &stored->shape, &method, &stored, 0, error);
}

bool qfs_scheme_typed(struct qfs_plan *plan, const struct qfs_stored *stored, GError **error)
{
    if (stays_as_it_is(plan, stored->type)) {
        qfs_plan_add_verbatim(plan, stored);
        return true;
    }
    return decode(plan, stored, error) || qfs_fail_in(error, "tensor \"%s\": ", stored->name);
}
