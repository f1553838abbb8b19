#include "gpu/gpu.h"

#include <stdlib.h>

struct qfs_gpu {
    struct qfs_gpu_options options;
};

struct qfs_gpu *qfs_gpu_new(const struct qfs_gpu_options *options)
{
    struct qfs_gpu *gpu = malloc(sizeof *gpu);

    if (gpu)
        gpu->options = *options;
    return gpu;
}

void qfs_gpu_free(struct qfs_gpu *gpu)
{
    free(gpu);
}

bool qfs_gpu_require(struct qfs_gpu *gpu)
{
    return false;
}

bool qfs_gpu_wants(struct qfs_gpu *gpu, size_t output_bytes)
{
    return false;
}

void qfs_gpu_decode(struct qfs_gpu *gpu, const struct qfs_task *tasks, size_t count)
{
    for (size_t i = 0; i < count; i++)
        qfs_cpu_run(gpu->options.cpu, tasks[i].job, tasks[i].input, tasks[i].output);
}

struct qfs_gpu_status qfs_gpu_status(struct qfs_gpu *gpu)
{
    return (struct qfs_gpu_status){.index = QFS_GPU_ANY,
                                   .state = "this qfs was built without CUDA"};
}
