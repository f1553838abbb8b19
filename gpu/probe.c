#include "gpu/probe.h"

#include "codec/kernel/method.h"
#include "codec/kernel/sample.h"

#include <stdlib.h>
#include <string.h>

enum {
    PROBE_VALUES = QFS_JOB_VALUES_MAX / 4,
    PROBE_BYTES = PROBE_VALUES * sizeof(float),
};

static void probe(struct qfs_batch *batch, const struct qfs_cpu_level *cpu,
                  const struct qfs_method *method, enum qfs_output output, char *scratch)
{
    uint32_t values = PROBE_VALUES / method->unit_values * method->unit_values;
    struct qfs_job job = qfs_job_cut(method, 0, values, output);
    size_t size = qfs_job_output_size(&job);
    void *input = qfs_batch_add(batch, &job, QFS_CODES_IN_INPUT, 0);

    qfs_sample_fill_wild(&job, input, method->kernel);
    qfs_cpu_run(cpu, &job, input, scratch);
    qfs_batch_download(batch, scratch + PROBE_BYTES, 0, size);
    batch->downloaded_bytes -= size;
    if (qfs_batch_wait(batch) && memcmp(scratch, scratch + PROBE_BYTES, size) != 0)
        qfs_fault_set(&batch->fault, QFS_FAULT_BROKEN,
                      "the GPU's %s kernel disagrees with the CPU's in %s",
                      qfs_kernel_name(method->kernel), qfs_output_name(output));
}

bool qfs_probe_kernel(struct qfs_batch *batch, const struct qfs_cpu_level *cpu,
                      const struct qfs_method *method, enum qfs_output output)
{
    char *scratch = aligned_alloc(QFS_SLICE_ALIGNMENT, (size_t)2 * PROBE_BYTES);
    struct qfs_sample sample;

    if (!scratch)
        return qfs_fault_set(&batch->fault, QFS_FAULT_BUSY,
                             "there is no memory to test the GPU with");
    probe(batch, cpu, method, output, scratch);
    for (size_t i = 0; qfs_sample_get(i, &sample); i++) {
        if (sample.method.kernel == method->kernel)
            probe(batch, cpu, &sample.method, output, scratch);
    }
    free(scratch);
    return batch->fault.kind == QFS_FAULT_NONE;
}
