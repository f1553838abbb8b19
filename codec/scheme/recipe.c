#include "codec/scheme/recipe.h"

#include "codec/base/footprint.h"
#include "codec/base/size.h"

#include <string.h>

struct qfs_tensor *qfs_tensor_new(const char *name, const char *format,
                                  const struct qfs_dtype *type, const struct qfs_shape *shape)
{
    struct qfs_tensor *tensor = g_new(struct qfs_tensor, 1);

    qfs_footprint_add(sizeof *tensor + sizeof(struct qfs_recipe) + strlen(name));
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

uint64_t qfs_recipe_band_step(const struct qfs_recipe *recipe)
{
    uint64_t step = 1;

    for (uint32_t strand = 0; strand < qfs_recipe_strands(recipe); strand++) {
        const struct qfs_method *method = &recipe[strand].method;

        step = common_multiple(step, method->unit_values);
        for (int i = 0; i < QFS_OPERANDS_MAX; i++)
            step = common_multiple(step, MAX(method->rates[i].values, 1));
    }
    return step;
}
