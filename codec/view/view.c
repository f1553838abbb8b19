#include "codec/view/view.h"

#include "codec/base/size.h"
#include "codec/container/safetensors.h"
#include "codec/tensor/fetch.h"

#include <stdlib.h>
#include <string.h>

/* strverscmp() takes a byte at a time, and names may be alike for thousands. */
static int compare_names(const char *a, const char *b)
{
    const size_t step = 256;
    size_t alike = 0;

    while (strncmp(a + alike, b + alike, step) == 0 && strnlen(a + alike, step) == step)
        alike += step;
    while (a[alike] && a[alike] == b[alike])
        alike++;
    while (alike > 0 && g_ascii_isdigit(a[alike - 1]))
        alike--;
    return strverscmp(a + alike, b + alike);
}

static int compare_tensors(const void *left, const void *right, void *context)
{
    const struct qfs_tensor *a = *(struct qfs_tensor *const *)left;
    const struct qfs_tensor *b = *(struct qfs_tensor *const *)right;
    enum qfs_output float_type = *(const enum qfs_output *)context;

    if (a->fixed_type != b->fixed_type) {
        int wider = (int)qfs_tensor_type(b, float_type)->block_bytes -
                    (int)qfs_tensor_type(a, float_type)->block_bytes;

        if (wider != 0)
            return wider;
    }
    return compare_names(a->name, b->name);
}

static GBytes *write_header(const GPtrArray *tensors, GHashTable *metadata,
                            enum qfs_output float_type, GError **error)
{
    struct qfs_safetensors_writer writer = qfs_safetensors_begin(metadata);

    for (guint i = 0; i < tensors->len; i++) {
        const struct qfs_tensor *tensor = tensors->pdata[i];

        qfs_safetensors_add(&writer, tensor->name, qfs_tensor_type(tensor, float_type),
                            &tensor->shape, qfs_tensor_size(tensor, float_type));
    }
    return qfs_safetensors_end(&writer, error);
}

uint64_t qfs_extent_block_size(const struct qfs_extent *extent)
{
    const struct qfs_recipe *recipe = extent->recipe;

    if (recipe->transposed_from)
        return extent->size / recipe->transposed_from * recipe->band_width;
    return (uint64_t)qfs_job_stride(&recipe->method) * extent->type->block_bytes;
}

static void append_extents(struct qfs_view *view, const struct qfs_tensor *tensor)
{
    struct qfs_extent extent = {.tensor = tensor,
                                .type = qfs_tensor_type(tensor, view->float_type),
                                .output = qfs_tensor_output(tensor, view->float_type)};

    for (guint i = 0; i < tensor->recipe_count; i += qfs_recipe_halves(extent.recipe)) {
        extent.recipe = &tensor->recipes[i];
        extent.offset = view->size;
        extent.size =
            qfs_recipe_halves(extent.recipe) * extent.recipe->values * extent.type->block_bytes;
        extent.first_block = view->block_count;
        if (extent.size == 0)
            continue;
        g_array_append_val(view->extents, extent);
        if (qfs_extent_has_blocks(&extent))
            view->block_count += qfs_size_divide_up(extent.size, qfs_extent_block_size(&extent));
        view->size += extent.size;
    }
}

void qfs_view_sort(GPtrArray *tensors, enum qfs_output float_type)
{
    guint sorted = 1;

    while (sorted < tensors->len &&
           compare_tensors(&tensors->pdata[sorted - 1], &tensors->pdata[sorted], &float_type) <= 0)
        sorted++;
    if (sorted < tensors->len)
        g_ptr_array_sort_with_data(tensors, compare_tensors, &float_type);
}

struct qfs_view *qfs_view_new(GPtrArray *tensors, GHashTable *metadata, enum qfs_output float_type,
                              GError **error)
{
    qfs_view_sort(tensors, float_type);

    GBytes *header = write_header(tensors, metadata, float_type, error);

    if (!header)
        return NULL;

    struct qfs_view *view = g_new(struct qfs_view, 1);

    *view = (struct qfs_view){
        .tensors = g_ptr_array_ref(tensors),
        .float_type = float_type,
        .header = header,
        .extents = g_array_sized_new(FALSE, FALSE, sizeof(struct qfs_extent), tensors->len),
        .size = g_bytes_get_size(header),
    };
    for (guint i = 0; i < tensors->len; i++)
        append_extents(view, tensors->pdata[i]);
    return view;
}

void qfs_view_free(struct qfs_view *view)
{
    g_array_unref(view->extents);
    g_bytes_unref(view->header);
    g_ptr_array_unref(view->tensors);
    g_free(view);
}

static int compare_offset(const void *key, const void *element)
{
    uint64_t offset = *(const uint64_t *)key;
    const struct qfs_extent *extent = element;

    return offset < extent->offset ? -1 : offset - extent->offset >= extent->size;
}

const struct qfs_extent *qfs_view_find(const struct qfs_view *view, uint64_t offset)
{
    return bsearch(&offset, view->extents->data, view->extents->len, sizeof(struct qfs_extent),
                   compare_offset);
}

const struct qfs_source *qfs_view_first_source(const struct qfs_view *view)
{
    const struct qfs_extent *first = (const struct qfs_extent *)view->extents->data;

    return view->extents->len ? first->recipe->operands[0].source : NULL;
}

bool qfs_view_is_remote(const struct qfs_view *view)
{
    const struct qfs_source *source = qfs_view_first_source(view);

    return source && source->remote;
}

void qfs_view_request_sources(const struct qfs_view *view, struct qfs_range range)
{
    uint64_t end = MIN(range.offset + range.size, view->size);

    for (uint64_t at = MAX(range.offset, g_bytes_get_size(view->header)); at < end;) {
        const struct qfs_extent *extent = qfs_view_find(view, at);
        uint64_t next = MIN(end, extent->offset + extent->size);
        uint64_t halves = qfs_recipe_halves(extent->recipe);
        uint64_t width = halves * extent->type->block_bytes;

        for (uint64_t i = 0; i < halves; i++)
            qfs_recipe_request(extent->recipe + i, (at - extent->offset) / width,
                               (next - extent->offset) / width);
        at = next;
    }
}
