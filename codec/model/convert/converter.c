#include "codec/model/convert/converter.h"

#include "codec/container/gguf_draft.h"
#include "codec/kernel/method.h"
#include "codec/tensor/reworked.h"

#include <float.h>
#include <math.h>
#include <string.h>

const struct qfs_tensor *qfs_converter_original(const struct qfs_converter *converter,
                                                const char *shown)
{
    g_autofree char *name = qfs_way_back_name(&converter->result->way_back, shown);

    return g_hash_table_lookup(converter->originals, name);
}

struct qfs_tensor *qfs_converter_stand_in(const char *name, const struct qfs_shape *shape)
{
    struct qfs_tensor *tensor = qfs_tensor_new(name, "F32", NULL, shape);
    struct qfs_recipe recipe = {.values = qfs_shape_values(shape)};

    qfs_method_for_type("F32", &recipe.method);
    qfs_tensor_add_recipes(tensor, &recipe, 1);
    return tensor;
}

struct qfs_tensor *qfs_converter_add_tensor(struct qfs_converter *converter, const char *name,
                                            const struct qfs_shape *shape,
                                            const struct qfs_selection *values, GPtrArray *origins)
{
    struct qfs_converted made = {qfs_converter_stand_in(name, shape), values,
                                 origins ? g_ptr_array_ref(origins) : g_ptr_array_new()};

    g_array_append_val(converter->result->tensors, made);
    return made.tensor;
}

void qfs_converter_add_floats(struct qfs_converter *converter, const char *name,
                              const float *values, uint64_t count)
{
    GPtrArray *selections = converter->result->selections;
    struct qfs_tensor *tensor =
        qfs_converter_add_tensor(converter, name, &(struct qfs_shape){1, {count}},
                                 qfs_selection_floats(selections, values, count), NULL);

    /* The rows do read these, and an operand with no source counts as missing. */
    tensor->recipes->operands[0].source = converter->source;
    qfs_recipe_of_floats(tensor->recipes, values, count, &tensor->kept);
    g_hash_table_insert(converter->mapper.stored, tensor->name, tensor);
}

/* Whatever was worked out from the key's old value no longer holds. */
static char *begin_change(struct qfs_converter *converter, const char *key)
{
    qfs_name_mapper_forget(&converter->mapper);
    g_hash_table_remove_all(converter->keys.lists);
    return g_strconcat(converter->keys.architecture, ".", key, NULL);
}

static bool check_number(const char *key, enum qfs_gguf_type type, double number, GError **error)
{
    bool fits = type == QFS_GGUF_F32
                    ? fabs(number) <= FLT_MAX || number == -INFINITY
                    : number >= 0 && number <= INT32_MAX && number == floor(number);

    return fits || qfs_fail(error, "its config gives %g for GGUF's \"%s\"", number, key);
}

bool qfs_converter_set(struct qfs_converter *converter, const char *key, enum qfs_gguf_type type,
                       double number, GError **error)
{
    g_autofree char *name = begin_change(converter, key);

    if (!check_number(key, type, number, error))
        return false;
    qfs_gguf_set_number(converter->result->draft, name, type, number);
    return true;
}

bool qfs_converter_set_list(struct qfs_converter *converter, const char *key,
                            enum qfs_gguf_type type, const GArray *numbers, GError **error)
{
    g_autofree char *name = begin_change(converter, key);

    for (guint i = 0; i < numbers->len; i++) {
        if (!check_number(key, type, g_array_index(numbers, double, i), error))
            return false;
    }
    qfs_gguf_set_numbers(converter->result->draft, name, type, (const void *)numbers->data,
                         numbers->len);
    return true;
}

void qfs_converter_set_text(struct qfs_converter *converter, const char *key, const char *text)
{
    g_autofree char *name = begin_change(converter, key);

    qfs_gguf_set_text(converter->result->draft, name, text);
}

void qfs_converter_unset(struct qfs_converter *converter, const char *key)
{
    g_autofree char *name = begin_change(converter, key);

    qfs_gguf_unset(converter->result->draft, name);
}
