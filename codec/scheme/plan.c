#include "codec/scheme/plan.h"

#include "codec/base/size.h"
#include "codec/kernel/method.h"

#include <inttypes.h>

void *qfs_plan_new_memo(struct qfs_plan *plan, size_t size, GDestroyNotify free_memo)
{
    plan->memo = g_malloc0(size);
    plan->free_memo = free_memo;
    return plan->memo;
}

void qfs_plan_claim(struct qfs_plan *plan, const struct qfs_stored *stored)
{
    plan->claimed[stored->index] = true;
    plan->claimed_size += stored->size;
}

const struct qfs_stored *qfs_plan_claim_any(struct qfs_plan *plan, const char *name,
                                            const char *suffix)
{
    const struct qfs_stored *stored = qfs_container_find(plan->container, name, suffix);

    if (stored)
        qfs_plan_claim(plan, stored);
    return stored;
}

const struct qfs_stored *qfs_plan_require(struct qfs_plan *plan, const char *name,
                                          const char *suffix, const char *type, GError **error)
{
    const struct qfs_stored *stored = qfs_plan_claim_any(plan, name, suffix);

    if (!stored)
        return qfs_null(qfs_fail(error, "its companion \"%s%s\" is missing", name, suffix));
    if (type && !qfs_dtype_is(stored->type, type))
        return qfs_null(qfs_fail(error, "\"%s\" is %s and should be %s", stored->name,
                                 stored->type->name, type));
    return stored;
}

bool qfs_plan_record(struct qfs_plan *plan, const char *name, const char *suffix,
                     struct qfs_record *record, GError **error)
{
    const struct qfs_stored *stored = qfs_plan_require(plan, name, suffix, "I64", error);

    if (!stored)
        return false;
    if (stored->values == 0 || stored->values > G_N_ELEMENTS(record->numbers))
        return qfs_fail(error, "\"%s\" has %" PRIu64 " entries, outside the limit of 1 to %zu",
                        stored->name, stored->values, G_N_ELEMENTS(record->numbers));
    record->count = (uint32_t)stored->values;
    if (!qfs_source_read(stored->source, record->numbers, stored->size, stored->offset, error))
        return false;
    for (uint32_t i = 0; i < record->count; i++)
        record->numbers[i] = GUINT64_FROM_LE(record->numbers[i]);
    return true;
}

bool qfs_plan_number(struct qfs_plan *plan, const char *name, const char *suffix, uint64_t *number,
                     GError **error)
{
    struct qfs_record record;

    if (!qfs_plan_record(plan, name, suffix, &record, error))
        return false;
    *number = record.numbers[0];
    return record.count == 1 || qfs_fail(error, "\"%s%s\" should be one number", name, suffix);
}

bool qfs_record_shape(const struct qfs_record *record, uint32_t count, struct qfs_shape *shape,
                      GError **error)
{
    while (count > 0 && record->numbers[count - 1] == 0)
        count--;
    shape->rank = 0;
    for (uint32_t i = 0; i < count; i++) {
        if (!qfs_shape_append(shape, record->numbers[i], error))
            return false;
    }
    return true;
}

bool qfs_plan_check_values(const struct qfs_shape *shape, uint64_t recorded, GError **error)
{
    uint64_t values = qfs_shape_values(shape);

    if (values == QFS_SIZE_OVERFLOW)
        return qfs_fail(error, "its shape overflows");
    return values == recorded || qfs_fail(error,
                                          "its sizes disagree: the shape has %" PRIu64
                                          " elements and the recorded count is %" PRId64,
                                          values, (int64_t)recorded);
}

static void plan_append(struct qfs_plan *plan, struct qfs_tensor *tensor,
                        const struct qfs_recipe *recipe)
{
    qfs_tensor_add_recipes(tensor, recipe, 1);
    tensor->kept = g_ptr_array_ref(plan->kept);
    tensor->stored_size = plan->claimed_size;
    plan->claimed_size = 0;
    g_ptr_array_add(plan->tensors, tensor);
}

void qfs_plan_add_recipe(struct qfs_plan *plan, const char *name, const char *format,
                         const struct qfs_shape *shape, const struct qfs_recipe *recipe)
{
    plan_append(plan, qfs_tensor_new(name, format, NULL, shape), recipe);
}

const struct qfs_derived *qfs_plan_keep(struct qfs_plan *plan, const struct qfs_derived *derived,
                                        size_t size)
{
    struct qfs_derived *copy = g_memdup2(derived, size);

    copy->serial = qfs_serial_new();
    g_ptr_array_add(plan->kept, copy);
    return copy;
}

bool qfs_plan_add(struct qfs_plan *plan, const char *name, const char *format,
                  const struct qfs_shape *shape, const struct qfs_method *method,
                  const struct qfs_stored *const *operands, uint64_t padded_values, GError **error)
{
    struct qfs_recipe recipe = {.method = *method, .values = qfs_shape_values(shape)};
    uint64_t values = MAX(recipe.values, padded_values);

    if (values == QFS_SIZE_OVERFLOW)
        return qfs_fail(error, "its shape overflows");
    for (int i = 0; i < QFS_OPERANDS_MAX && method->rates[i].bytes; i++) {
        struct qfs_rate rate = method->rates[i];
        uint64_t size = qfs_size_multiply(rate.values ? qfs_size_divide_up(values, rate.values) : 1,
                                          rate.bytes);

        if (operands[i]->size != size)
            return qfs_fail(error,
                            "its sizes disagree: \"%s\" has %" PRIu64
                            " bytes and the shape needs %" PRIu64,
                            operands[i]->name, operands[i]->size, size);
        recipe.operands[i] = (struct qfs_span){operands[i]->source, operands[i]->offset};
    }
    qfs_plan_add_recipe(plan, name, format, shape, &recipe);
    return true;
}

void qfs_plan_add_verbatim(struct qfs_plan *plan, const struct qfs_stored *stored, bool keeps_type)
{
    const struct qfs_dtype *fixed_type = keeps_type ? stored->type : NULL;
    struct qfs_recipe recipe = {.verbatim = stored->type,
                                .method.rates = {{stored->type->block_bytes, 1}},
                                .operands = {{stored->source, stored->offset}},
                                .values = stored->values};

    if (stored->type->class == QFS_DTYPE_FLOAT)
        qfs_method_for_type(stored->type->name, &recipe.method);
    qfs_plan_claim(plan, stored);
    plan_append(plan, qfs_tensor_new(stored->name, stored->type->name, fixed_type, &stored->shape),
                &recipe);
}
