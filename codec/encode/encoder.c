#include "codec/encode/encoder.h"

#include "codec/encode/dispatch.h"

#define ENCODER_TABLE qfs_encoders_baseline
#define SEARCHER qfs_searcher_baseline
#include "codec/encode/instantiate.h"

extern qfs_encoder_fn *const qfs_encoders_avx2[QFS_KERNEL_COUNT];
extern const struct qfs_searcher qfs_searcher_avx2;

qfs_encoder_fn *qfs_encoder_for(const struct qfs_method *method, const struct qfs_cpu_level *level)
{
    return (*QFS_BEST_BUILD(qfs_encoders, level))[method->kernel];
}

const struct qfs_searcher *qfs_searcher_for(const struct qfs_cpu_level *level)
{
    return QFS_BEST_BUILD(qfs_searcher, level);
}

bool qfs_encode_by_method(const struct qfs_output_slice *slice, float *decoded, GError **error)
{
    const struct qfs_output_tensor *tensor = slice->tensor;
    const struct qfs_method *method = &tensor->method;
    size_t count = MIN(qfs_output_slice_values(tensor), tensor->values - slice->first);
    uint8_t *encoded = slice->scratch;

    for (size_t at = 0; at < count; at += qfs_job_stride(method)) {
        uint64_t first = slice->first + at;
        struct qfs_job job = qfs_job_cut(
            method, first, (uint32_t)MIN(qfs_job_stride(method), count - at), QFS_OUTPUT_F32);

        if (!qfs_encoder_for(method, slice->cpu)(&job, slice->values + at, encoded))
            return qfs_output_fail_overflow(tensor, error);
        qfs_cpu_run(slice->cpu, &job, encoded, decoded + at);
        for (size_t i = 0; i < QFS_OPERANDS_MAX && job.slices[i].size > 0; i++) {
            if (!slice->put(slice, i, qfs_rate_offset(method->rates[i], first),
                            encoded + job.slices[i].at, job.slices[i].size, error))
                return false;
        }
    }
    return true;
}
