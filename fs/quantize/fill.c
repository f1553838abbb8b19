#include "fs/quantize/fill.h"

#include "codec/base/scope.h"
#include "codec/encode/encoder.h"
#include "fs/quantize/floats.h"
#include "fs/read/team.h"

#include <math.h>
#include <string.h>

enum {
    /* A multiple of every encoder's unit, and small enough to stay in the processor's cache. */
    SLICE_VALUES = 32 * 1024,
    SUMS = 8,
};

struct slice {
    guint tensor;
    uint64_t offset; /* of the tensor, in the view */
    uint64_t first;
};

struct fill {
    const struct qfs_draft *draft;
    const struct qfs_image *image;
    struct qfs_engine *engine;
    struct qfs_fill_sink sink;

    pthread_mutex_t lock;
    struct slice next;
    struct qfs_loss *losses;
    GError *error;
};

struct buffers {
    _Alignas(QFS_SLICE_ALIGNMENT) uint8_t encoded[SLICE_VALUES * sizeof(double) + QFS_INPUT_SLACK];
    float values[SLICE_VALUES], decoded[SLICE_VALUES];
};

static const struct qfs_draft_tensor *tensor_of(const struct fill *fill, struct slice slice)
{
    return &g_array_index(fill->draft->tensors, struct qfs_draft_tensor, slice.tensor);
}

/* Hands in the outcome of a slice, whose `failure` is consumed, and replaces it with the next. */
static bool exchange(struct fill *fill, struct slice *slice, struct qfs_loss loss, GError *failure)
{
    QFS_LOCK_SCOPE(&fill->lock);
    struct slice *next = &fill->next;

    fill->losses[slice->tensor].signal += loss.signal;
    fill->losses[slice->tensor].noise += loss.noise;
    if (fill->error)
        g_clear_error(&failure);
    else
        fill->error = failure;
    while (next->tensor < fill->draft->tensors->len &&
           next->first >= tensor_of(fill, *next)->values)
        *next = (struct slice){next->tensor + 1,
                               next->offset + qfs_tensor_size(tensor_of(fill, *next)->from)};
    if (fill->error || next->tensor == fill->draft->tensors->len)
        return false;
    *slice = *next;
    next->first += SLICE_VALUES;
    fill->sink.advance(fill->sink.context,
                       slice->offset +
                           slice->first * tensor_of(fill, *slice)->from->type->block_bytes);
    return true;
}

/* Of `a`, less `b` unless that is NULL. Doubles cannot overflow on finite floats. */
static double sum_of_squares(const float *a, const float *b, size_t count)
{
    double sums[SUMS] = {0};
    double total = 0;

    for (size_t at = 0; at < count; at += SUMS) {
        for (size_t i = 0; i < SUMS; i++) {
            double value = b ? a[at + i] - b[at + i] : a[at + i];

            sums[i] += value * value;
        }
    }
    for (size_t i = 0; i < SUMS; i++)
        total += sums[i];
    return total;
}

static bool encode(const struct fill *fill, struct slice slice, size_t count,
                   struct buffers *buffers, struct qfs_loss *loss, GError **error)
{
    const struct qfs_draft_tensor *tensor = tensor_of(fill, slice);
    struct qfs_job job =
        qfs_job_cut(&tensor->method, slice.first,
                    (uint32_t)MIN(SLICE_VALUES, tensor->values - slice.first), QFS_OUTPUT_F32);
    size_t whole = (size_t)job.units * job.method.unit_values;

    memset(buffers->values + count, 0, (whole - count) * sizeof(float));
    loss->signal = sum_of_squares(buffers->values, NULL, whole);
    if (!isfinite(loss->signal))
        return qfs_fail(error, "it has a NaN or an infinite value");
    if (!qfs_encoder_for(&job.method, fill->engine->cpu)(&job, buffers->values, buffers->encoded))
        return qfs_fail(error,
                        "its values are too large for %s, as they or their scales overflow F16; "
                        "spare it with --keep",
                        tensor->format);
    qfs_cpu_run(fill->engine->cpu, &job, buffers->encoded, buffers->decoded);
    memset(buffers->decoded + count, 0, (whole - count) * sizeof(float));
    loss->noise = sum_of_squares(buffers->values, buffers->decoded, whole);
    for (size_t i = 0; i < G_N_ELEMENTS(tensor->offsets) && job.slices[i].size > 0; i++) {
        uint64_t offset = tensor->offsets[i] + qfs_rate_offset(job.method.rates[i], slice.first);

        if (!fill->sink.write(fill->sink.context, buffers->encoded + job.slices[i].at,
                              job.slices[i].size, offset, error))
            return false;
    }
    return true;
}

static bool fill_slice(const struct fill *fill, struct slice slice, struct qfs_floats *floats,
                       struct buffers *buffers, struct qfs_loss *loss, GError **error)
{
    const struct qfs_draft_tensor *tensor = tensor_of(fill, slice);
    size_t count = MIN(SLICE_VALUES, qfs_shape_values(&tensor->from->shape) - slice.first);
    uint64_t width = tensor->from->type->block_bytes;

    if (tensor->is_copied)
        return qfs_floats_copy(
                   floats, fill->image,
                   (struct qfs_range){slice.offset + slice.first * width, count * width},
                   buffers->encoded, error) &&
               fill->sink.write(fill->sink.context, buffers->encoded, count * width,
                                tensor->offsets[0] + slice.first * width, error);
    if (!qfs_floats_read(floats, fill->image, slice.offset, tensor->from, slice.first, count,
                         buffers->values, error))
        return false;
    return encode(fill, slice, count, buffers, loss, error) ||
           ((*error)->code == QFS_EINVALID &&
            qfs_fail_in(error, "tensor \"%s\": ", tensor->from->name));
}

static void *fill_slices(void *context)
{
    struct fill *fill = context;
    g_autoptr(qfs_floats) floats = qfs_floats_new(fill->engine);
    struct buffers *buffers = g_aligned_alloc0(1, sizeof *buffers, QFS_SLICE_ALIGNMENT);
    struct slice slice = {0};
    struct qfs_loss loss = {0};
    GError *failure = NULL;

    while (exchange(fill, &slice, loss, g_steal_pointer(&failure))) {
        loss = (struct qfs_loss){0};
        fill_slice(fill, slice, floats, buffers, &loss, &failure);
    }
    g_aligned_free(buffers);
    return NULL;
}

bool qfs_fill(const struct qfs_draft *draft, const struct qfs_image *image,
              struct qfs_engine *engine, struct qfs_fill_sink sink, struct qfs_loss *losses,
              GError **error)
{
    struct fill fill = {draft,
                        image,
                        engine,
                        sink,
                        PTHREAD_MUTEX_INITIALIZER,
                        {.offset = g_bytes_get_size(image->view->header)},
                        losses};

    for (guint i = 0; i < draft->literals->len; i++) {
        const struct qfs_literal *literal = &g_array_index(draft->literals, struct qfs_literal, i);

        if (!sink.write(sink.context, g_bytes_get_data(literal->bytes, NULL),
                        g_bytes_get_size(literal->bytes), literal->offset, error))
            return false;
    }
    if (draft->tensors->len > 0)
        qfs_team_run(engine->threads, fill_slices, &fill);
    if (fill.error)
        g_propagate_error(error, fill.error);
    return !fill.error;
}
