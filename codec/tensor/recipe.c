#include "codec/tensor/recipe.h"

#include "codec/base/parse_budget.h"
#include "codec/base/size.h"

#include <string.h>

static bool read_derived(const struct qfs_derived *derived, struct qfs_staging *stage, void *buffer,
                         size_t size, uint64_t offset, GError **error)
{
    return derived->is_staged && stage ? stage->read(stage, derived, buffer, size, offset, error)
                                       : qfs_derived_read(derived, buffer, size, offset, error);
}

bool qfs_span_read(const struct qfs_span *span, struct qfs_staging *stage, void *buffer,
                   size_t size, uint64_t offset, GError **error)
{
    const struct qfs_derived *derived = span->derived;

    if (!derived)
        return qfs_source_read(span->source, buffer, size, span->offset + offset, error);

    uint64_t period = derived->repeats ? derived->rows * derived->row_bytes : UINT64_MAX;

    for (size_t done = 0, piece; done < size; done += piece) {
        uint64_t at = (offset + done) % period;

        piece = MIN(size - done, period - at);
        if (!read_derived(derived, stage, (char *)buffer + done, piece, at, error))
            return false;
    }
    return true;
}

struct qfs_tensor *qfs_tensor_new(const char *name, const char *format,
                                  const struct qfs_dtype *type, const struct qfs_shape *shape)
{
    struct qfs_tensor *tensor = g_new(struct qfs_tensor, 1);

    qfs_parse_budget_add(sizeof *tensor + sizeof(struct qfs_recipe) + strlen(name));
    *tensor = (struct qfs_tensor){
        .name = g_strdup(name),
        .format = format,
        .type = type,
        .shape = *shape,
    };
    return tensor;
}

void qfs_tensor_free(struct qfs_tensor *tensor)
{
    g_free(tensor->recipes);
    g_clear_pointer(&tensor->kept, g_ptr_array_unref);
    g_free(tensor->name);
    g_free(tensor);
}

/* Most tensors have one recipe, for which a GArray would take nearly twice the memory. */
void qfs_tensor_add_recipes(struct qfs_tensor *tensor, const struct qfs_recipe *recipes,
                            size_t count)
{
    size_t total = tensor->recipe_count + count;
    size_t room = total > 1 ? (size_t)1 << g_bit_storage(total - 1) : 1;

    tensor->recipes = g_renew(struct qfs_recipe, tensor->recipes, room);
    memcpy(tensor->recipes + tensor->recipe_count, recipes, count * sizeof *recipes);
    tensor->recipe_count = total;
}

uint64_t qfs_tensor_size(const struct qfs_tensor *tensor)
{
    return qfs_size_multiply(qfs_shape_values(&tensor->shape), tensor->type->block_bytes);
}

GPtrArray *qfs_tensors_new(void)
{
    return g_ptr_array_new_with_free_func((GDestroyNotify)qfs_tensor_free);
}

static uint64_t common_multiple(uint64_t a, uint64_t b)
{
    return qfs_size_multiply(a / qfs_size_common_divisor(a, b), b);
}

bool qfs_recipe_has_separate_rows(const struct qfs_recipe *recipe, uint64_t length)
{
    for (int i = 0; i < QFS_OPERANDS_MAX; i++) {
        uint64_t values = MAX(recipe->method.rates[i].values, 1);

        if (length % values != 0 || recipe->first % values != 0)
            return false;
    }
    return true;
}

uint64_t qfs_recipe_band_step(const struct qfs_recipe *recipe)
{
    uint64_t columns = recipe->transposed_from;
    uint64_t height = qfs_recipe_halves(recipe) * recipe->values / columns;
    uint64_t step = 1;

    for (uint32_t half = 0; half < qfs_recipe_halves(recipe); half++) {
        const struct qfs_method *method = &recipe[half].method;

        if (!qfs_recipe_has_separate_rows(&recipe[half], columns))
            return 0;
        step = common_multiple(step, method->unit_values);
        for (int i = 0; i < QFS_OPERANDS_MAX; i++)
            step = common_multiple(step, MAX(method->rates[i].values, 1));
    }
    return qfs_size_multiply(height, step) <= QFS_BAND_VALUES_MAX ? step : 0;
}
