#include "gpu/probe.h"

#include "codec/kernel/method.h"
#include "codec/kernel/sample.h"

#include <stdlib.h>
#include <string.h>

enum {
    PROBE_VALUES = QFS_JOB_VALUES_MAX / 4,
    /* Holds the input of any job, and so its output too. */
    SCRATCH_BYTES = QFS_JOB_INPUT_MAX,
};

static void add_probe(struct qfs_batch *batch, const struct qfs_method *method,
                      enum qfs_output output, void *scratch)
{
    uint32_t values = PROBE_VALUES / method->unit_values * method->unit_values;
    struct qfs_job job = qfs_job_cut(method, 0, values, output);

    qfs_sample_fill_wild(&job, scratch, batch->count);
    /* A kernel with more samples than a batch holds is tested on those that fit. */
    (void)qfs_batch_add(batch, &job, scratch);
}

static bool agrees_with_cpu(const struct qfs_batch *batch, const struct qfs_cpu_level *cpu,
                            void *scratch, struct qfs_fault *fault)
{
    for (uint32_t i = 0; i < batch->count; i++) {
        struct qfs_task task = qfs_batch_task(batch, i);

        qfs_cpu_run(cpu, task.job, task.input, scratch);
        if (memcmp(task.output, scratch, qfs_job_output_size(task.job)) != 0)
            return qfs_fault_set(fault, QFS_FAULT_BROKEN,
                                 "the GPU's %s kernel disagrees with the CPU's in %s",
                                 qfs_kernel_name(task.job->method.kernel),
                                 task.job->output == QFS_OUTPUT_F32 ? "f32" : "bf16");
    }
    return true;
}

bool qfs_probe_kernel(struct qfs_batch *batch, const struct qfs_cpu_level *cpu,
                      const struct qfs_job *job, struct qfs_fault *fault)
{
    void *scratch = aligned_alloc(QFS_SLICE_ALIGNMENT, SCRATCH_BYTES);
    struct qfs_sample sample;

    if (!scratch)
        return qfs_fault_set(fault, QFS_FAULT_BUSY, "there is no memory to test the GPU with");
    qfs_batch_clear(batch);
    add_probe(batch, &job->method, job->output, scratch);
    for (size_t i = 0; qfs_sample_get(i, &sample); i++) {
        if (sample.method.kernel == job->method.kernel)
            add_probe(batch, &sample.method, job->output, scratch);
    }
    bool submitted = qfs_batch_submit(batch, fault);
    bool sound =
        qfs_batch_wait(batch, fault) && submitted && agrees_with_cpu(batch, cpu, scratch, fault);

    free(scratch);
    return sound;
}
