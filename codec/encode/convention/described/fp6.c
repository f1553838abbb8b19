/* OCP's 6-bit floats, with a scale for each group. */
#include "codec/encode/convention/described/weight.h"

static bool encode(const struct qfs_output_slice *slice, float *decoded, GError **error)
{
    const struct qfs_described_loops *loops = qfs_described_loops(slice->cpu);
    bool is_e2m3 = g_str_equal(slice->tensor->format, qfs_output_fp6_e2m3.name);

    return qfs_weight_encode(slice, slice->values, is_e2m3 ? loops->e2m3 : loops->e3m2, NULL,
                             decoded, error);
}

static void add(struct qfs_output_draft *draft, struct qfs_output_tensor *made)
{
    static const struct qfs_output_coder coder = {.encode = encode};

    qfs_weight_describe(draft, made, made->format, &coder, sizeof(struct qfs_weight));
    qfs_weight_add_scaled(draft, made, ".weight_packed", "U8", 6, 1);
}

const struct qfs_output_convention qfs_output_fp6_e2m3 = QFS_DESCRIBED_CONVENTION("fp6_e2m3", add);
const struct qfs_output_convention qfs_output_fp6_e3m2 = QFS_DESCRIBED_CONVENTION("fp6_e3m2", add);
