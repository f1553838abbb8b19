#include "fs/quantize/fill.h"

#include "codec/base/parallel_for.h"
#include "codec/base/scope.h"
#include "codec/base/size.h"
#include "codec/encode/encoder.h"
#include "fs/compare/floats.h"

#include <math.h>
#include <string.h>

enum {
    /* A multiple of every encoder's unit, and small enough to stay in the processor's cache. */
    SLICE_VALUES = 32 * 1024,
};

struct slice {
    guint tensor;
    uint64_t offset; /* of the tensor, in the view */
    uint64_t first;
};

/* Where a tensor begins. */
struct place {
    uint64_t slice;  /* among those of all tensors */
    uint64_t offset; /* in the view */
};

struct fill {
    const struct qfs_output_layout *layout;
    const struct qfs_keyed_view *keyed;
    struct qfs_engine *engine;
    struct qfs_fill_sink sink;

    struct place *places; /* by tensor, and one for the end */

    pthread_mutex_t lock;
    struct qfs_loss_sum *losses;
    uint64_t done; /* bytes of the view */
};

/* Each thread has a set of these. */
struct buffers {
    _Alignas(QFS_SLICE_ALIGNMENT) uint8_t encoded[SLICE_VALUES * sizeof(double) + QFS_INPUT_SLACK];
    float values[SLICE_VALUES], decoded[SLICE_VALUES];
    struct qfs_floats *floats;
};

static const struct qfs_output_tensor *tensor_of(const struct fill *fill, struct slice slice)
{
    return &g_array_index(fill->layout->tensors, struct qfs_output_tensor, slice.tensor);
}

/* The bytes that each value of the tensor takes in the view. */
static uint64_t width_of(const struct fill *fill, struct slice slice)
{
    return qfs_tensor_type(tensor_of(fill, slice)->from, fill->keyed->view->float_type)
        ->block_bytes;
}

static int compare_place(const void *index, const void *element)
{
    const struct place *place = element;

    return *(const uint64_t *)index < place->slice ? -1
                                                   : *(const uint64_t *)index >= place[1].slice;
}

static struct slice slice_at(const struct fill *fill, uint64_t index)
{
    const struct place *place =
        bsearch(&index, fill->places, fill->layout->tensors->len, sizeof *place, compare_place);

    return (struct slice){(guint)(place - fill->places), place->offset,
                          (index - place->slice) * SLICE_VALUES};
}

static bool encode(const struct fill *fill, struct slice slice, size_t count,
                   struct buffers *buffers, struct qfs_loss *loss, GError **error)
{
    const struct qfs_output_tensor *tensor = tensor_of(fill, slice);
    struct qfs_job job =
        qfs_job_cut(&tensor->method, slice.first,
                    (uint32_t)MIN(SLICE_VALUES, tensor->values - slice.first), QFS_OUTPUT_F32);
    size_t whole = (size_t)job.units * job.method.unit_values;

    memset(buffers->values + count, 0, (whole - count) * sizeof(float));
    loss->signal = qfs_loss_signal(buffers->values, count);
    if (!isfinite(loss->signal))
        return qfs_fail(error, "it has a NaN or an infinite value");
    if (!qfs_encoder_for(&job.method, fill->engine->cpu)(&job, buffers->values, buffers->encoded))
        return qfs_fail(error,
                        "its values are too large for %s, as they or their scales overflow F16; "
                        "spare it with --keep",
                        tensor->format);
    qfs_cpu_run(fill->engine->cpu, &job, buffers->encoded, buffers->decoded);
    loss->noise = qfs_loss_noise(buffers->values, buffers->decoded, count);
    for (size_t i = 0; i < G_N_ELEMENTS(tensor->offsets) && job.slices[i].size > 0; i++) {
        uint64_t offset = tensor->offsets[i] + qfs_rate_offset(job.method.rates[i], slice.first);

        if (!fill->sink.write(fill->sink.context, buffers->encoded + job.slices[i].at,
                              job.slices[i].size, offset, error))
            return false;
    }
    return true;
}

static bool fill_slice(const struct fill *fill, struct slice slice, struct buffers *buffers,
                       struct qfs_loss *loss, GError **error)
{
    const struct qfs_output_tensor *tensor = tensor_of(fill, slice);
    size_t count = MIN(SLICE_VALUES, qfs_shape_values(&tensor->from->shape) - slice.first);
    uint64_t width = width_of(fill, slice);
    struct qfs_floats *floats = buffers->floats;

    if (tensor->is_copied)
        return qfs_floats_copy(
                   floats, fill->keyed,
                   (struct qfs_range){slice.offset + slice.first * width, count * width},
                   buffers->encoded, error) &&
               fill->sink.write(fill->sink.context, buffers->encoded, count * width,
                                tensor->offsets[0] + slice.first * width, error);
    if (!qfs_floats_read(floats, fill->keyed, slice.offset, tensor->from, slice.first, count,
                         buffers->values, error))
        return false;
    return encode(fill, slice, count, buffers, loss, error) ||
           ((*error)->code == QFS_EINVALID &&
            qfs_fail_in(error, "tensor \"%s\": ", tensor->from->name));
}

static bool step(void *context, void *buffers, uint64_t index, GError **error)
{
    struct fill *fill = context;
    struct slice slice = slice_at(fill, index);
    struct qfs_loss loss = {0};

    if (!fill_slice(fill, slice, buffers, &loss, error))
        return false;

    QFS_LOCK_SCOPE(&fill->lock);

    qfs_loss_sum_add(&fill->losses[slice.tensor], loss);
    fill->done = MAX(fill->done, slice.offset + slice.first * width_of(fill, slice));
    fill->sink.advance(fill->sink.context, fill->done);
    return true;
}

static void *buffers_new(void *context)
{
    struct buffers *buffers = g_aligned_alloc0(1, sizeof *buffers, QFS_SLICE_ALIGNMENT);

    buffers->floats = qfs_floats_new(((struct fill *)context)->engine);
    return buffers;
}

static void buffers_free(void *buffers)
{
    qfs_floats_free(((struct buffers *)buffers)->floats);
    g_aligned_free(buffers);
}

bool qfs_fill(const struct qfs_output_layout *layout, const struct qfs_keyed_view *keyed,
              struct qfs_engine *engine, struct qfs_fill_sink sink, struct qfs_loss_sum *losses,
              GError **error)
{
    guint count = layout->tensors->len;
    g_autofree struct place *places = g_new(struct place, count + 1);
    struct fill fill = {layout, keyed, engine, sink, places, PTHREAD_MUTEX_INITIALIZER, losses};

    places[0] = (struct place){0, g_bytes_get_size(keyed->view->header)};
    for (guint i = 0; i < count; i++) {
        const struct qfs_output_tensor *tensor = tensor_of(&fill, (struct slice){i});

        places[i + 1] = (struct place){
            places[i].slice + qfs_size_divide_up(tensor->values, SLICE_VALUES),
            places[i].offset + qfs_tensor_size(tensor->from, keyed->view->float_type)};
    }
    for (guint i = 0; i < layout->literals->len; i++) {
        const struct qfs_literal *literal = &g_array_index(layout->literals, struct qfs_literal, i);

        if (!sink.write(sink.context, g_bytes_get_data(literal->bytes, NULL),
                        g_bytes_get_size(literal->bytes), literal->offset, error))
            return false;
    }
    return qfs_parallel_for(&(struct qfs_parallel_loop){places[count].slice, engine->threads, &fill,
                                                        step, buffers_new, buffers_free},
                            error);
}
