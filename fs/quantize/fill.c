#include "fs/quantize/fill.h"

#include "codec/base/parallel_for.h"
#include "codec/base/scope.h"
#include "codec/base/size.h"
#include "codec/encode/encoder.h"
#include "fs/compare/floats.h"

#include <string.h>

/* Of one of the layout's tensors. */
struct place {
    uint64_t slice; /* its first, among those of the present pass */
    bool needs_survey;
};

struct fill {
    const struct qfs_output_layout *layout;
    const struct qfs_keyed_view *keyed;
    struct qfs_engine *engine;
    struct qfs_fill_sink sink;

    GHashTable *offsets;               /* in the view, by its tensors */
    struct place *places;              /* by tensor, and one for the end */
    size_t slice_values, scratch_size; /* the most that any tensor needs, with the padding */

    pthread_mutex_t lock;
    pthread_cond_t merged_changed;
    uint64_t merged; /* slices of the present survey */
    bool has_failed;
    struct qfs_loss_sum *losses;
    uint64_t values_done, values_due;
};

/* Each thread has a set of these. */
struct buffers {
    float *values, *decoded;
    void *scratch;
    struct qfs_floats *floats;
};

static const struct qfs_output_tensor *tensor_at(const struct fill *fill, guint index)
{
    return &g_array_index(fill->layout->tensors, struct qfs_output_tensor, index);
}

static guint index_of(const struct fill *fill, const struct qfs_output_tensor *tensor)
{
    return (guint)(tensor - tensor_at(fill, 0));
}

static uint64_t offset_in_view(const struct fill *fill, const struct qfs_tensor *tensor)
{
    return *(const uint64_t *)g_hash_table_lookup(fill->offsets, tensor);
}

static bool put(const struct qfs_output_slice *slice, size_t operand, uint64_t offset,
                const void *bytes, size_t size, GError **error)
{
    const struct qfs_fill_sink *sink = slice->context;

    return sink->write(sink->context, bytes, size, slice->tensor->offsets[operand] + offset, error);
}

static int compare_place(const void *index, const void *element)
{
    const struct place *place = element;

    return *(const uint64_t *)index < place->slice ? -1
                                                   : *(const uint64_t *)index >= place[1].slice;
}

static struct qfs_output_slice slice_at(struct fill *fill, uint64_t index,
                                        const struct buffers *buffers)
{
    const struct place *place =
        bsearch(&index, fill->places, fill->layout->tensors->len, sizeof *place, compare_place);
    const struct qfs_output_tensor *tensor = tensor_at(fill, (guint)(place - fill->places));
    uint64_t first = (index - place->slice) * qfs_output_slice_values(tensor);

    return (struct qfs_output_slice){
        .tensor = tensor,
        .cpu = fill->engine->cpu,
        .index = index - place->slice,
        .first = first,
        .count =
            MIN(qfs_output_slice_values(tensor), qfs_shape_values(&tensor->from->shape) - first),
        .values = buffers->values,
        .scratch = buffers->scratch,
        .put = put,
        .context = &fill->sink,
    };
}

/* Says which tensor it was, unless the error is that of a file. */
static bool blame(const struct qfs_output_slice *slice, GError **error)
{
    return (*error)->code == QFS_EINVALID &&
           qfs_fail_in(error, "tensor \"%s\": ", slice->tensor->from->name);
}

struct fetching {
    const struct fill *fill;
    struct qfs_floats *floats;
};

static bool read_tensor(void *context, const struct qfs_tensor *tensor, uint64_t first,
                        size_t count, float *values, GError **error)
{
    const struct fetching *fetching = context;

    return qfs_floats_read(fetching->floats, fetching->fill->keyed,
                           offset_in_view(fetching->fill, tensor), tensor, first, count, values,
                           error);
}

/* The one place where values come from. */
static bool fetch(const struct fill *fill, const struct qfs_output_slice *slice,
                  struct buffers *buffers, GError **error)
{
    const struct qfs_output_tensor *tensor = slice->tensor;
    struct fetching fetching = {fill, buffers->floats};

    if (!tensor->selection)
        return read_tensor(&fetching, tensor->from, slice->first, slice->count, buffers->values,
                           error);
    return qfs_selection_read(tensor->selection,
                              (struct qfs_selection_source){read_tensor, &fetching}, slice->first,
                              slice->count, buffers->values, error);
}

/* Gives a slice its values, which must be finite. */
static bool load(const struct fill *fill, const struct qfs_output_slice *slice,
                 struct buffers *buffers, GError **error)
{
    if (!fetch(fill, slice, buffers, error))
        return false;
    memset(buffers->values + slice->count, 0, QFS_OUTPUT_SLICE_PADDING * sizeof(float));
    return qfs_loss_all_finite(fill->engine->cpu, buffers->values, slice->count) ||
           qfs_fail(error, "it has a NaN or an infinite value") || blame(slice, error);
}

static void advance(struct fill *fill, size_t values)
{
    fill->values_done += values;
    fill->sink.advance(fill->sink.context,
                       (uint64_t)((double)fill->keyed->view->size * (double)fill->values_done /
                                  (double)fill->values_due));
}

/*
 * Steps begin in order, so the one that it waits for is running. A failed one takes its turn too.
 * Returns whether all slices so far are merged.
 */
static bool merge_in_turn(struct fill *fill, const struct qfs_output_slice *slice, uint64_t index,
                          bool ok)
{
    QFS_LOCK_SCOPE(&fill->lock);

    while (fill->merged < index)
        pthread_cond_wait(&fill->merged_changed, &fill->lock);
    fill->has_failed |= !ok;
    if (!fill->has_failed && slice->tensor->coder->merge)
        slice->tensor->coder->merge(slice);
    fill->merged++;
    pthread_cond_broadcast(&fill->merged_changed);
    advance(fill, slice->count);
    return !fill->has_failed;
}

static bool survey_step(void *context, void *buffers, uint64_t index, GError **error)
{
    struct fill *fill = context;
    struct qfs_output_slice slice = slice_at(fill, index, buffers);
    const struct qfs_output_coder *coder = slice.tensor->coder;
    struct place *place = &fill->places[index_of(fill, slice.tensor)];
    bool ok = load(fill, &slice, buffers, error);

    if (ok && coder->survey)
        coder->survey(&slice);
    if (merge_in_turn(fill, &slice, index, ok) && index + 1 == place[1].slice)
        place->needs_survey = coder->conclude && coder->conclude(slice.tensor);
    return ok;
}

static bool copy(const struct fill *fill, const struct qfs_output_slice *slice,
                 struct buffers *buffers, GError **error)
{
    const struct qfs_tensor *from = slice->tensor->from;
    uint64_t width = qfs_tensor_type(from, fill->keyed->view->float_type)->block_bytes;
    struct qfs_range range = {offset_in_view(fill, from) + slice->first * width,
                              slice->count * width};

    return qfs_floats_copy(buffers->floats, fill->keyed, range, slice->scratch, error) &&
           put(slice, 0, slice->first * width, slice->scratch, range.size, error);
}

static bool encode(const struct fill *fill, const struct qfs_output_slice *slice,
                   struct buffers *buffers, struct qfs_loss *loss, GError **error)
{
    const struct qfs_output_coder *coder = slice->tensor->coder;

    if (!load(fill, slice, buffers, error))
        return false;
    if (!(coder && coder->encode ? coder->encode : qfs_encode_by_method)(slice, buffers->decoded,
                                                                         error))
        return blame(slice, error);
    *loss = qfs_loss_measure(fill->engine->cpu, buffers->values, buffers->decoded, slice->count);
    return true;
}

static bool write_step(void *context, void *buffers, uint64_t index, GError **error)
{
    struct fill *fill = context;
    struct qfs_output_slice slice = slice_at(fill, index, buffers);
    struct qfs_loss loss = {0};

    if (!(slice.tensor->is_copied ? copy(fill, &slice, buffers, error)
                                  : encode(fill, &slice, buffers, &loss, error)))
        return false;

    QFS_LOCK_SCOPE(&fill->lock);

    qfs_loss_sum_add(&fill->losses[index_of(fill, slice.tensor)], loss);
    advance(fill, slice.count);
    return true;
}

static void *buffers_new(void *context)
{
    const struct fill *fill = context;
    struct buffers *buffers = g_new(struct buffers, 1);

    *buffers = (struct buffers){
        g_aligned_alloc0(fill->slice_values, sizeof(float), QFS_SLICE_ALIGNMENT),
        g_aligned_alloc0(fill->slice_values, sizeof(float), QFS_SLICE_ALIGNMENT),
        g_aligned_alloc0(1, fill->scratch_size, QFS_SLICE_ALIGNMENT),
        qfs_floats_new(fill->engine),
    };
    return buffers;
}

static void buffers_free(void *pointer)
{
    struct buffers *buffers = pointer;

    g_aligned_free(buffers->values);
    g_aligned_free(buffers->decoded);
    g_aligned_free(buffers->scratch);
    qfs_floats_free(buffers->floats);
    g_free(buffers);
}

/* Numbers the slices of the next pass, and returns their count. */
static uint64_t plan_pass(struct fill *fill, bool is_survey)
{
    guint count = fill->layout->tensors->len;

    for (guint i = 0; i < count; i++) {
        const struct qfs_output_tensor *tensor = tensor_at(fill, i);
        uint64_t values =
            !is_survey || fill->places[i].needs_survey ? qfs_shape_values(&tensor->from->shape) : 0;

        fill->places[i + 1].slice =
            fill->places[i].slice + qfs_size_divide_up(values, qfs_output_slice_values(tensor));
        fill->values_due += is_survey ? values : 0;
    }
    fill->merged = 0;
    return fill->places[count].slice;
}

static bool run_passes(struct fill *fill, GError **error)
{
    struct qfs_parallel_loop loop = {0,           fill->engine->threads, fill,
                                     survey_step, buffers_new,           buffers_free};

    while ((loop.count = plan_pass(fill, true)) > 0) {
        if (!qfs_parallel_for(&loop, error))
            return false;
    }
    loop.count = plan_pass(fill, false);
    loop.step = write_step;
    return qfs_parallel_for(&loop, error);
}

static GHashTable *find_offsets(const struct qfs_view *view)
{
    GHashTable *offsets = g_hash_table_new_full(NULL, NULL, NULL, g_free);
    uint64_t offset = g_bytes_get_size(view->header);

    for (guint i = 0; i < view->tensors->len; i++) {
        g_hash_table_insert(offsets, view->tensors->pdata[i], g_memdup2(&offset, sizeof offset));
        offset += qfs_tensor_size(view->tensors->pdata[i], view->float_type);
    }
    return offsets;
}

bool qfs_fill(const struct qfs_output_layout *layout, const struct qfs_keyed_view *keyed,
              struct qfs_engine *engine, struct qfs_fill_sink sink, struct qfs_loss_sum *losses,
              GError **error)
{
    g_autofree struct place *places = g_new0(struct place, layout->tensors->len + 1);
    g_autoptr(GHashTable) offsets = find_offsets(keyed->view);
    struct fill fill = {layout,
                        keyed,
                        engine,
                        sink,
                        offsets,
                        places,
                        .lock = PTHREAD_MUTEX_INITIALIZER,
                        .merged_changed = PTHREAD_COND_INITIALIZER,
                        .losses = losses};

    for (guint i = 0; i < layout->tensors->len; i++) {
        const struct qfs_output_tensor *tensor = tensor_at(&fill, i);
        size_t values = qfs_output_slice_values(tensor) + QFS_OUTPUT_SLICE_PADDING;

        places[i].needs_survey = tensor->coder && (tensor->coder->survey || tensor->coder->merge);
        fill.slice_values = MAX(fill.slice_values, values);
        fill.scratch_size =
            MAX(fill.scratch_size, MAX(tensor->scratch_size, values * sizeof(double)));
        fill.values_due += qfs_shape_values(&tensor->from->shape);
    }
    for (guint i = 0; i < layout->literals->len; i++) {
        const struct qfs_literal *literal = &g_array_index(layout->literals, struct qfs_literal, i);

        if (!sink.write(sink.context, g_bytes_get_data(literal->bytes, NULL),
                        g_bytes_get_size(literal->bytes), literal->offset, error))
            return false;
    }
    return run_passes(&fill, error);
}
