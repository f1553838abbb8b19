#include "codec/container/container.h"

#include "codec/base/parse_budget.h"
#include "codec/base/size.h"
#include "codec/base/text.h"

#include <inttypes.h>
#include <string.h>

static void stored_free(void *pointer)
{
    struct qfs_stored *stored = pointer;

    g_free(stored->name);
    g_free(stored);
}

struct qfs_container *qfs_container_new(const struct qfs_container_type *type)
{
    struct qfs_container *container = g_new(struct qfs_container, 1);

    *container = (struct qfs_container){
        .type = type,
        .tensors = g_ptr_array_new_with_free_func(stored_free),
        .by_name = g_hash_table_new(qfs_text_hash, g_str_equal),
        .metadata = g_hash_table_new_full(qfs_text_hash, g_str_equal, g_free, g_free),
    };
    return container;
}

void qfs_container_free(struct qfs_container *container)
{
    g_clear_pointer(&container->fields, g_hash_table_unref);
    g_hash_table_unref(container->metadata);
    g_hash_table_unref(container->by_name);
    g_ptr_array_unref(container->tensors);
    g_free(container);
}

const struct qfs_stored *qfs_container_find(const struct qfs_container *container, const char *name,
                                            const char *suffix)
{
    g_autofree char *whole = g_strconcat(name, suffix, NULL);

    return g_hash_table_lookup(container->by_name, whole);
}

bool qfs_container_count_header(struct qfs_container *container, uint64_t size, GError **error)
{
    container->header_size += size;
    return container->header_size <= QFS_HEADER_BYTES_MAX ||
           qfs_fail(error,
                    "the headers of the model's parts are together over the limit of %d bytes",
                    QFS_HEADER_BYTES_MAX);
}

bool qfs_container_check_room(const struct qfs_container *container, size_t count, GError **error)
{
    return container->tensors->len + count <= QFS_TENSORS_MAX ||
           qfs_fail(error, "the model has more tensors than the limit of %d", QFS_TENSORS_MAX);
}

#define DUPLICATE "it is a duplicate: the name appears twice"

/* A name that another file has too is left for qfs_container_settle(). */
static bool check_name(const struct qfs_container *container, const char *name,
                       const struct qfs_source *source, GError **error)
{
    const struct qfs_stored *namesake = g_hash_table_lookup(container->by_name, name);

    if (!g_utf8_validate(name, -1, NULL))
        return qfs_fail(error, "its name is not UTF-8 text");
    if (strlen(name) > QFS_NAME_BYTES_MAX)
        return qfs_fail(error, "its name is longer than the limit of %d bytes", QFS_NAME_BYTES_MAX);
    if (namesake && namesake->source == source)
        return qfs_fail(error, DUPLICATE);
    return qfs_container_check_room(container, 1, error);
}

struct qfs_stored *qfs_container_add(struct qfs_container *container,
                                     const struct qfs_stored *fields, GError **error)
{
    const struct qfs_dtype *type = fields->type;
    uint64_t values = qfs_shape_values(&fields->shape);
    uint64_t size =
        qfs_size_multiply(qfs_size_divide_up(values, type->block_values), type->block_bytes);

    if (!check_name(container, fields->name, fields->source, error))
        return NULL;
    if (qfs_size_add(fields->offset, size) > INT64_MAX)
        return qfs_null(qfs_fail(error, "its size or offset overflows"));
    if (values % type->block_values != 0)
        return qfs_null(
            qfs_fail(error, "its shape is not a whole number of %s blocks", type->name));
    qfs_parse_budget_add(sizeof *fields + strlen(fields->name));

    struct qfs_stored *stored = g_memdup2(fields, sizeof *fields);

    stored->name = g_strdup(fields->name);
    stored->values = values;
    stored->size = size;
    stored->index = container->tensors->len;
    g_ptr_array_add(container->tensors, stored);
    g_hash_table_replace(container->by_name, stored->name, stored);
    return stored;
}

static bool is_at_home(GHashTable *homes, const struct qfs_stored *stored)
{
    return g_strcmp0(g_hash_table_lookup(homes, stored->name), stored->source->name) == 0;
}

bool qfs_container_settle(struct qfs_container *container, const cJSON *weight_map, GError **error)
{
    GPtrArray *tensors = container->tensors;
    guint kept = 0;

    if (g_hash_table_size(container->by_name) == tensors->len)
        return true;

    g_autoptr(GHashTable) homes = g_hash_table_new(qfs_text_hash, g_str_equal);

    for (const cJSON *item = cJSON_IsObject(weight_map) ? weight_map->child : NULL; item;
         item = item->next)
        g_hash_table_insert(homes, item->string, item->valuestring);
    for (guint i = 0; i < tensors->len; i++) {
        struct qfs_stored *stored = tensors->pdata[i];

        if (is_at_home(homes, stored))
            g_hash_table_replace(container->by_name, stored->name, stored);
    }
    for (guint i = 0; i < tensors->len; i++) {
        struct qfs_stored *stored = tensors->pdata[i];
        const struct qfs_stored *chosen = g_hash_table_lookup(container->by_name, stored->name);

        if (chosen != stored && !is_at_home(homes, chosen))
            return qfs_fail(error,
                            "%s: tensor \"%.200s\": " DUPLICATE ", and no index says which counts",
                            chosen->source->path, stored->name);
        if (chosen != stored)
            continue;
        tensors->pdata[i] = tensors->pdata[kept];
        tensors->pdata[kept] = stored;
        stored->index = kept++;
    }
    g_ptr_array_set_size(tensors, (gint)kept);
    return true;
}

bool qfs_container_fail_truncated(const struct qfs_source *source, uint64_t needed, GError **error)
{
    return qfs_fail(error,
                    "the file is truncated: it has %jd bytes and needs at least %" PRIu64
                    "; finish or repeat the download",
                    (intmax_t)source->stat.st_size, needed);
}

static int compare_spans(const void *left, const void *right)
{
    const struct qfs_stored *a = *(struct qfs_stored *const *)left;
    const struct qfs_stored *b = *(struct qfs_stored *const *)right;

    if (a->offset != b->offset)
        return a->offset < b->offset ? -1 : 1;
    return (a->size > b->size) - (a->size < b->size);
}

bool qfs_container_place(struct qfs_container *container, guint first,
                         const struct qfs_source *source, uint64_t start, uint64_t alignment,
                         GError **error)
{
    g_autoptr(GPtrArray) order = g_ptr_array_new();
    uint64_t file_size = (uint64_t)source->stat.st_size;
    uint64_t end = 0;

    for (guint i = first; i < container->tensors->len; i++)
        g_ptr_array_add(order, container->tensors->pdata[i]);
    g_ptr_array_sort(order, compare_spans);

    for (guint i = 0; i < order->len; i++) {
        struct qfs_stored *stored = order->pdata[i];

        /* A gap can mean that the writer's idea of a type's size is not ours. */
        if (stored->offset != qfs_size_round_up(end, alignment))
            return qfs_fail(
                error,
                "tensor \"%s\": its offset %s the tensor before it, so sizes and offsets disagree",
                stored->name, stored->offset < end ? "overlaps" : "leaves a gap after");
        end = stored->offset + stored->size;
        stored->offset += start;
    }
    if (order->len > 0 && start + end > file_size)
        return qfs_container_fail_truncated(source, start + end, error);
    if (!container->type->may_have_trailer && start + end < file_size)
        return qfs_fail(error, "the file has %" PRIu64 " trailing bytes after its last tensor",
                        file_size - start - end);
    return true;
}
