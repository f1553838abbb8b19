#include "codec/kernel/job.h"

static uint32_t divide_up(uint32_t amount, uint32_t step)
{
    return (amount + step - 1) / step;
}

uint32_t qfs_job_stride(const struct qfs_method *method)
{
    return QFS_JOB_VALUES_MAX / method->unit_values * method->unit_values;
}

struct qfs_job qfs_job_cut(const struct qfs_method *method, uint64_t first, uint32_t values,
                           enum qfs_output output)
{
    uint32_t group = method->rates[1].values;
    struct qfs_job job = {
        .method = *method,
        .output = output,
        .values = values,
        .units = divide_up(values, method->unit_values),
        .group_shift = group && !(group & (group - 1)) ? (uint32_t)__builtin_ctz(group) : 0,
    };
    uint32_t end = 0;

    for (int i = 0; i < QFS_OPERANDS_MAX; i++) {
        struct qfs_rate rate = method->rates[i];
        struct qfs_slice *slice = &job.slices[i];
        uint32_t entries = 1;

        if (rate.values > 0) {
            slice->phase = (uint32_t)(first % rate.values);
            entries = divide_up(slice->phase + values, rate.values);
        }
        slice->at = end;
        slice->size = entries * rate.bytes;
        end += divide_up(slice->size, QFS_SLICE_ALIGNMENT) * QFS_SLICE_ALIGNMENT;
    }
    job.input_size = end + QFS_INPUT_SLACK;
    return job;
}

uint64_t qfs_rate_offset(struct qfs_rate rate, uint64_t first)
{
    return rate.values > 0 ? first / rate.values * rate.bytes : 0;
}

size_t qfs_job_output_size(const struct qfs_job *job)
{
    return (size_t)job->values * (job->output == QFS_OUTPUT_F32 ? 4 : 2);
}

const char *qfs_output_name(enum qfs_output output)
{
    static const char *const names[QFS_OUTPUT_TYPES] = {
        [QFS_OUTPUT_BF16] = "bf16", [QFS_OUTPUT_F16] = "f16", [QFS_OUTPUT_F32] = "f32"};

    return names[output];
}
