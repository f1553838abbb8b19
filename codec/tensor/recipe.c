#include "codec/tensor/recipe.h"

#include "codec/base/parse_budget.h"
#include "codec/base/size.h"

#include <string.h>

static const char *const float_types[] = {
    [QFS_OUTPUT_BF16] = "BF16", [QFS_OUTPUT_F16] = "F16", [QFS_OUTPUT_F32] = "F32"};

static bool read_derived(const struct qfs_derived *derived, const struct qfs_derived_cache *cache,
                         bool comes_again, void *buffer, size_t size, uint64_t offset,
                         GError **error)
{
    if (!derived->cached_bytes || !cache)
        return qfs_derived_read(derived, buffer, size, offset, error);

    struct qfs_derived_cache access = *cache;

    access.will_reread |= comes_again;
    return access.read(&access, derived, buffer, size, offset, error);
}

bool qfs_span_read(const struct qfs_span *span, const struct qfs_derived_cache *cache, void *buffer,
                   size_t size, uint64_t offset, GError **error)
{
    const struct qfs_derived *derived = span->derived;

    if (!derived)
        return qfs_source_read(span->source, buffer, size, span->offset + offset, error);

    uint64_t period = derived->repeats ? derived->rows * derived->row_bytes : UINT64_MAX;

    for (size_t done = 0, piece; done < size; done += piece) {
        uint64_t at = (offset + done) % period;
        bool comes_again = (offset + done) / period + 1 < derived->repeats;

        piece = MIN(size - done, period - at);
        if (!read_derived(derived, cache, comes_again, (char *)buffer + done, piece, at, error))
            return false;
    }
    return true;
}

struct qfs_tensor *qfs_tensor_new(const char *name, const char *format,
                                  const struct qfs_dtype *fixed_type, const struct qfs_shape *shape)
{
    struct qfs_tensor *tensor = g_new(struct qfs_tensor, 1);

    qfs_parse_budget_add(sizeof *tensor + sizeof(struct qfs_recipe) + strlen(name));
    *tensor = (struct qfs_tensor){
        .name = g_strdup(name),
        .format = format,
        .fixed_type = fixed_type,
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

bool qfs_tensor_is_float(const struct qfs_tensor *tensor)
{
    return !tensor->fixed_type || tensor->fixed_type->class == QFS_DTYPE_FLOAT;
}

const struct qfs_dtype *qfs_tensor_type(const struct qfs_tensor *tensor, enum qfs_output float_type)
{
    return tensor->fixed_type ? tensor->fixed_type : qfs_dtype_by_name(float_types[float_type]);
}

uint64_t qfs_tensor_size(const struct qfs_tensor *tensor, enum qfs_output float_type)
{
    return qfs_size_multiply(qfs_shape_values(&tensor->shape),
                             qfs_tensor_type(tensor, float_type)->block_bytes);
}

/* No float type but F32 is ever fixed. */
enum qfs_output qfs_tensor_output(const struct qfs_tensor *tensor, enum qfs_output float_type)
{
    return tensor->fixed_type ? QFS_OUTPUT_F32 : float_type;
}

GPtrArray *qfs_tensors_new(void)
{
    return g_ptr_array_new_with_free_func((GDestroyNotify)qfs_tensor_free);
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
