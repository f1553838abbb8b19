#include "codec/encode/convention/described/weight.h"

#include "codec/base/size.h"
#include "codec/base/text.h"
#include "codec/encode/format/common.h"

#include <string.h>

enum {
    VERSION = 1,
    VALUES_MIN = 1024,
};

struct description {
    cJSON *json;
    GHashTable *stems; /* each N of which the model has a tensor N.B, but for N.bias */
};

static void description_free(void *pointer)
{
    struct description *description = pointer;

    cJSON_Delete(description->json);
    g_hash_table_unref(description->stems);
    g_free(description);
}

bool qfs_weights_begin(struct qfs_output_draft *draft, GError **error)
{
    struct description *description = g_new(struct description, 1);

    *description = (struct description){
        cJSON_CreateObject(), g_hash_table_new_full(qfs_text_hash, g_str_equal, g_free, NULL)};
    qfs_json_add_count(description->json, "version", VERSION);
    cJSON_AddObjectToObject(description->json, "tensors");
    for (guint i = 0; i < draft->model->tensors->len; i++) {
        const char *name = ((const struct qfs_tensor *)draft->model->tensors->pdata[i])->name;
        const char *dot = strrchr(name, '.');

        if (dot && !g_str_equal(dot, ".bias"))
            g_hash_table_add(description->stems, g_strndup(name, (size_t)(dot - name)));
    }
    draft->state = description;
    draft->free_state = description_free;
    return true;
}

bool qfs_weights_end(struct qfs_output_draft *draft, GError **error)
{
    char *text = cJSON_PrintUnformatted(((struct description *)draft->state)->json);

    g_hash_table_insert(draft->metadata, g_strdup("qfs.described"), g_strdup(text));
    cJSON_free(text);
    return true;
}

static struct qfs_weight weight_of(const struct qfs_tensor *tensor, uint32_t group)
{
    uint64_t rows = tensor->shape.dims[0];

    return (struct qfs_weight){rows, qfs_shape_values(&tensor->shape) / rows, group};
}

static bool has_short_groups(const struct qfs_weight *weight)
{
    return weight->group > 0 && weight->columns % weight->group != 0;
}

bool qfs_weight_takes(const struct qfs_output_draft *draft, const struct qfs_tensor *tensor)
{
    static const char *const spared[] = {"*bias*", "output.weight", "*_gate_inp*", NULL};

    /* A reader would take N.B for a buffer of N. */
    if (tensor->shape.rank < 2 || qfs_shape_values(&tensor->shape) < VALUES_MIN ||
        !qfs_output_may_be_linear(tensor) || qfs_text_matches(tensor->name, spared) ||
        g_hash_table_contains(((const struct description *)draft->state)->stems, tensor->name))
        return false;

    struct qfs_weight weight = weight_of(tensor, draft->request->group_size);

    return !has_short_groups(&weight) || qfs_output_whole_rows(weight.columns) > 0;
}

cJSON *qfs_weight_describe(struct qfs_output_draft *draft, struct qfs_output_tensor *made,
                           const char *value_repr, const struct qfs_output_coder *coder,
                           size_t size)
{
    cJSON *tensors = qfs_json_get(((struct description *)draft->state)->json, "tensors");
    cJSON *settings = cJSON_AddObjectToObject(tensors, made->from->name);
    struct qfs_weight *weight = g_malloc0(size);
    g_autoptr(GString) shape = g_string_new(NULL);

    *weight = weight_of(made->from, draft->request->group_size);
    made->coder = coder;
    made->state = weight;
    made->free_state = g_free;
    if (has_short_groups(weight))
        made->slice_values = qfs_output_whole_rows(weight->columns);
    qfs_shape_print(&made->from->shape, shape);
    qfs_json_add_text(settings, "value_repr", value_repr);
    cJSON_AddRawToObject(settings, "original_shape", shape->str);
    if (weight->group > 0)
        qfs_json_add_count(settings, "group_size", weight->group);
    return settings;
}

static uint64_t code_bytes(const struct qfs_weight *weight, uint64_t values)
{
    return qfs_size_divide_up(values * weight->bits, 8);
}

void qfs_weight_add_scaled(struct qfs_output_draft *draft, struct qfs_output_tensor *made,
                           const char *suffix, const char *type, uint32_t bits, uint32_t planes)
{
    struct qfs_weight *weight = made->state;

    weight->bits = bits;
    weight->planes = planes;

    uint64_t row_bytes = code_bytes(weight, weight->columns);
    uint64_t groups = qfs_size_divide_up(weight->columns, weight->group);

    qfs_output_add(draft, made, suffix, type,
                   planes > 1 ? (struct qfs_shape){3, {planes, weight->rows, row_bytes}}
                              : (struct qfs_shape){2, {weight->rows, row_bytes}},
                   NULL);
    qfs_output_add(draft, made, ".scale", "BF16", (struct qfs_shape){2, {weight->rows, groups}},
                   NULL);
}

size_t qfs_weight_stretch_length(const struct qfs_output_slice *slice)
{
    const struct qfs_weight *weight = slice->tensor->state;

    return has_short_groups(weight) ? weight->columns : slice->count;
}

/* The bytes of codes in one plane, and the scales, that the first so many values take. */
struct extent {
    uint64_t bytes, scales;
};

static struct extent extent_of(const struct qfs_weight *weight, uint64_t values)
{
    uint64_t rows = values / weight->columns;
    uint64_t rest = values % weight->columns;

    return (struct extent){rows * code_bytes(weight, weight->columns) + code_bytes(weight, rest),
                           rows * qfs_size_divide_up(weight->columns, weight->group) +
                               rest / weight->group};
}

bool qfs_weight_check_range(const struct qfs_output_slice *slice, const float *decoded,
                            GError **error)
{
    const float overflowing = 0x1.FFp127F;

    return largest_magnitude(decoded, (uint32_t)slice->count) < overflowing ||
           qfs_fail(error,
                    "its values are too large for %s, as they or their scales overflow BF16; "
                    "spare it with --keep",
                    slice->tensor->format);
}

bool qfs_weight_encode(const struct qfs_output_slice *slice, const float *values,
                       qfs_stretch_fn *encode, const void *book, float *decoded, GError **error)
{
    const struct qfs_weight *weight = slice->tensor->state;
    size_t length = qfs_weight_stretch_length(slice);
    struct extent first = extent_of(weight, slice->first);
    struct extent size = extent_of(weight, slice->count);
    struct extent step = extent_of(weight, length);
    uint16_t *scales = slice->scratch;
    uint8_t *codes = (uint8_t *)(scales + size.scales);

    for (size_t i = 0; i < slice->count / length; i++)
        encode(&(struct qfs_stretch){values + i * length, length, weight->group, book,
                                     codes + i * step.bytes, size.bytes, scales + i * step.scales,
                                     decoded + i * length});
    if (!qfs_weight_check_range(slice, decoded, error))
        return false;
    for (uint32_t plane = 0; plane < weight->planes; plane++) {
        uint64_t start = extent_of(weight, plane * slice->tensor->values).bytes;

        if (!slice->put(slice, QFS_WEIGHT_CODES, start + first.bytes, codes + plane * size.bytes,
                        size.bytes, error))
            return false;
    }
    return slice->put(slice, QFS_WEIGHT_SCALES, first.scales * sizeof *scales, scales,
                      size.scales * sizeof *scales, error);
}
