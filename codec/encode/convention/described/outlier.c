/* A tensor's largest values are stored apart, so that 4-bit integers fit the rest more closely. */
#include "codec/encode/convention/described/largest.h"
#include "codec/encode/format/common.h"

enum {
    POSITIONS = QFS_WEIGHT_OWN,
    OUTLIERS
};

/* In a slice's scratch memory. What qfs_weight_encode() takes is used again for the positions. */
struct buffers {
    uint8_t *positions;
    float *dense;
    uint8_t *outliers;
    uint8_t *marks;
};

enum {
    SCRATCH_PER_VALUE = sizeof(uint64_t) + 2 * sizeof(float) + 1,
};

static size_t room_of(const struct qfs_output_tensor *tensor)
{
    return qfs_output_slice_values(tensor) + QFS_OUTPUT_SLICE_PADDING;
}

static struct buffers buffers_of(const struct qfs_output_slice *slice)
{
    size_t room = room_of(slice->tensor);
    float *dense = (float *)((uint64_t *)slice->scratch + room);
    uint8_t *outliers = (uint8_t *)(dense + room);

    return (struct buffers){slice->scratch, dense, outliers, outliers + room * sizeof(float)};
}

static size_t position_bytes(const struct qfs_output_tensor *tensor)
{
    return tensor->values <= INT32_MAX ? sizeof(int32_t) : sizeof(int64_t);
}

/* Outliers lose nothing. */
static size_t outlier_bytes(const struct qfs_output_tensor *tensor)
{
    return g_str_equal(tensor->from->format, "BF16") ? sizeof(uint16_t) : sizeof(float);
}

static bool encode(const struct qfs_output_slice *slice, float *decoded, GError **error)
{
    struct buffers buffers = buffers_of(slice);
    uint64_t before = qfs_largest_mark(slice, buffers.marks);
    const uint8_t *end = buffers.marks + slice->count;
    size_t width = position_bytes(slice->tensor);
    size_t size = outlier_bytes(slice->tensor);
    size_t count = 0;

    for (size_t i = 0; i < slice->count; i++) {
        float value = slice->values[i];

        buffers.dense[i] = buffers.marks[i] ? 0 : value;
    }
    if (!qfs_weight_encode(slice, buffers.dense, qfs_described_loops(slice->cpu)->int4, NULL,
                           decoded, error))
        return false;
    for (const uint8_t *mark = buffers.marks; (mark = memchr(mark, 1, (size_t)(end - mark)));
         mark++) {
        size_t at = (size_t)(mark - buffers.marks);

        /* The next position overwrites the bytes that are beyond the width. */
        memcpy(buffers.positions + count * width, &(uint64_t){slice->first + at}, sizeof(uint64_t));
        memcpy(buffers.outliers + count++ * size, (const uint8_t *)&slice->values[at + 1] - size,
               size);
        decoded[at] = slice->values[at];
    }
    return qfs_weight_check_range(slice, decoded, error) &&
           slice->put(slice, POSITIONS, before * width, buffers.positions, count * width, error) &&
           slice->put(slice, OUTLIERS, before * size, buffers.outliers, count * size, error);
}

static void add(struct qfs_output_draft *draft, struct qfs_output_tensor *made)
{
    static const struct qfs_output_coder coder = {qfs_largest_survey, qfs_largest_merge,
                                                  qfs_largest_conclude, encode};
    uint64_t count = qfs_largest_share(draft, made);

    qfs_largest_describe(draft, made, &coder, count);
    made->scratch_size = room_of(made) * SCRATCH_PER_VALUE;
    qfs_weight_add_scaled(draft, made, ".dense_int", "I8", 8, 1);
    qfs_output_add(draft, made, ".outlier_indices",
                   position_bytes(made) == sizeof(int32_t) ? "I32" : "I64", qfs_shape_flat(count),
                   NULL);
    qfs_output_add(draft, made, ".outlier_values",
                   outlier_bytes(made) == sizeof(float) ? "F32" : "BF16", qfs_shape_flat(count),
                   NULL);
}

const struct qfs_output_convention qfs_output_outlier = QFS_DESCRIBED_CONVENTION("outlier", add);
