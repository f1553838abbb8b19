#include "codec/model/architecture/name_mapper.h"

#include "codec/base/text.h"
#include "codec/container/gguf_field.h"
#include "codec/kernel/method.h"

#include <inttypes.h>

void qfs_name_mapper_init(struct qfs_name_mapper *mapper,
                          const struct qfs_architecture *architecture, struct qfs_keys *keys,
                          const GPtrArray *stored, qfs_function_fn *call)
{
    *mapper = (struct qfs_name_mapper){
        .architecture = architecture,
        .container = keys->container,
        .keys = keys,
        .stored = g_hash_table_new(qfs_text_hash, g_str_equal),
        .taken = g_hash_table_new(NULL, NULL),
        .pieces = qfs_tensors_new(),
        .call = call,
        .known = g_hash_table_new_full(NULL, NULL, NULL, g_free),
        .tensors = qfs_tensors_new(),
        .config = cJSON_CreateObject(),
        .recorded = g_ptr_array_new_with_free_func(g_free),
        .notes = g_ptr_array_new(),
    };
    cJSON_AddItemToObject(mapper->config, "architectures",
                          cJSON_CreateStringArray(&architecture->class_name, 1));
    qfs_json_add_text(mapper->config, "model_type", architecture->model_type);
    for (guint i = 0; i < stored->len; i++) {
        struct qfs_tensor *tensor = stored->pdata[i];

        g_hash_table_insert(mapper->stored, tensor->name, tensor);
    }
}

void qfs_name_mapper_clear(struct qfs_name_mapper *mapper)
{
    if (!mapper->stored)
        return;
    g_hash_table_unref(g_steal_pointer(&mapper->stored));
    g_hash_table_unref(mapper->taken);
    g_ptr_array_unref(mapper->pieces);
    g_clear_pointer(&mapper->tensors, g_ptr_array_unref);
    g_clear_pointer(&mapper->config, cJSON_Delete);
    g_clear_pointer(&mapper->pooling.dense, g_ptr_array_unref);
    g_hash_table_unref(mapper->known);
    g_clear_pointer(&mapper->recorded, g_ptr_array_unref);
    g_ptr_array_unref(mapper->notes);
}

bool qfs_name_mapper_has(const struct qfs_name_mapper *mapper, const char *tensor)
{
    return g_hash_table_contains(mapper->stored, tensor);
}

const struct qfs_tensor *qfs_name_mapper_take(struct qfs_name_mapper *mapper, const char *name,
                                              GError **error)
{
    struct qfs_tensor *tensor = g_hash_table_lookup(mapper->stored, name);

    if (!tensor)
        return qfs_null(qfs_fail(error, "it lacks the tensor \"%s\"", name));
    if (tensor->fixed_type)
        return qfs_null(qfs_fail(error, "its tensor \"%s\" is %s, which is no type for weights",
                                 name, tensor->format));
    g_hash_table_add(mapper->taken, tensor);
    return tensor;
}

const struct qfs_tensor *qfs_name_mapper_take_item(struct qfs_name_mapper *mapper,
                                                   const char *field, GError **error)
{
    struct qfs_place list;

    if (!qfs_gguf_place_floats(mapper->container, field, &list, error))
        return NULL;
    if (mapper->layer >= list.size / sizeof(float))
        return qfs_null(qfs_fail(error, "its \"%s\" has too few items", field));

    struct qfs_tensor *tensor = qfs_tensor_new(field, "F32", NULL, &(struct qfs_shape){0});
    struct qfs_recipe recipe = {
        .operands = {{list.source, list.offset + mapper->layer * sizeof(float)}},
        .values = 1,
    };

    qfs_method_for_type("F32", &recipe.method);
    qfs_tensor_add_recipes(tensor, &recipe, 1);
    tensor->stored_size = sizeof(float);
    g_ptr_array_add(mapper->pieces, tensor);
    g_hash_table_add(mapper->taken, tensor);
    return tensor;
}

void qfs_name_mapper_leave_out(struct qfs_name_mapper *mapper, const struct qfs_tensor *tensor,
                               const char *note)
{
    g_hash_table_remove(mapper->stored, tensor->name);
    g_hash_table_add(mapper->taken, (void *)tensor);
    if (note && !g_ptr_array_find(mapper->notes, note, NULL))
        g_ptr_array_add(mapper->notes, (char *)note);
}

char *qfs_name_mapper_in_layer(struct qfs_name_mapper *mapper, const char *pattern)
{
    g_autofree char *number = g_strdup_printf("%" PRIu64, mapper->layer);
    GString *name = g_string_new(pattern);

    mapper->used_layer |= g_string_replace(name, "#", number, 0) > 0;
    return g_string_free(name, FALSE);
}
