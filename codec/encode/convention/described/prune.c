/* Magnitude pruning: a tensor's smallest values become 0, and the rest stay as they are. */
#include "codec/encode/convention/described/largest.h"

enum {
    VALUES,
    MASK
};

static bool encode(const struct qfs_output_slice *slice, float *restrict decoded, GError **error)
{
    const float *restrict values = slice->values;
    uint8_t *mask = slice->scratch;

    qfs_largest_mark(slice, mask);
    for (size_t i = 0; i < slice->count; i++) {
        float value = values[i];

        decoded[i] = mask[i] ? value : 0;
    }
    return qfs_weight_check_range(slice, decoded, error) &&
           slice->put(slice, VALUES, slice->first * sizeof *decoded, decoded,
                      slice->count * sizeof *decoded, error) &&
           slice->put(slice, MASK, slice->first, mask, slice->count, error);
}

static void add(struct qfs_output_draft *draft, struct qfs_output_tensor *made)
{
    static const struct qfs_output_coder coder = {qfs_largest_survey, qfs_largest_merge,
                                                  qfs_largest_conclude, encode};

    qfs_largest_describe(draft, made, &coder, made->values - qfs_largest_share(draft, made));

    const struct qfs_weight *weight = made->state;
    struct qfs_shape shape = {2, {weight->rows, weight->columns}};

    qfs_output_add(draft, made, ".weight_pruned", "F32", shape, NULL);
    qfs_output_add(draft, made, ".mask", "U8", shape, NULL);
}

const struct qfs_output_convention qfs_output_prune = QFS_DESCRIBED_CONVENTION("prune", add);
