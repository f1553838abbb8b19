#include "fs/read/engine.h"

#include "codec/base/remote/memory.h"
#include "codec/view/block.h"
#include "fs/memory/budget.h"
#include "fs/output/log.h"

#include <inttypes.h>

static void log_gpu(const char *sentence)
{
    qfs_log("%s", sentence);
}

struct qfs_engine *qfs_engine_new(const struct qfs_engine_options *options, GError **error)
{
    g_autoptr(qfs_engine) engine = g_new0(struct qfs_engine, 1);

    engine->cpu = options->cpu;
    engine->device = options->device;
    engine->threads = options->threads;
    qfs_secret_init(&engine->secret);
    engine->cache = qfs_cache_new(options->cache_size, QFS_BLOCK_BYTES_USUAL);
    qfs_operand_cache_init(&engine->operands, qfs_budget()->operands);
    qfs_remote_memory_set_capacity(qfs_budget()->remote);
    if (!qfs_cache_map(engine->cache))
        return qfs_null(qfs_fail_as(error, ENOMEM,
                                    "there is no memory for a cache of %" PRIu64
                                    " bytes; lower --cache-size",
                                    options->cache_size));
    if (options->device == QFS_DEVICE_CPU)
        return g_steal_pointer(&engine);

    engine->gpu =
        qfs_gpu_new(&(struct qfs_gpu_options){options->cuda_index, options->cpu, log_gpu});
    if (!engine->gpu)
        return qfs_null(qfs_fail_as(error, ENOMEM, "there is no memory to start the GPU"));
    if (options->device == QFS_DEVICE_CUDA && !qfs_gpu_require(engine->gpu)) {
        struct qfs_gpu_status status = qfs_gpu_status(engine->gpu);

        return qfs_null(qfs_fail_as(error, ENODEV,
                                    "--device cuda cannot use a GPU: %s; use --device auto or cpu",
                                    status.state));
    }
    return g_steal_pointer(&engine);
}

void qfs_engine_free(struct qfs_engine *engine)
{
    g_clear_pointer(&engine->gpu, qfs_gpu_free);
    g_clear_pointer(&engine->cache, qfs_cache_free);
    qfs_operand_cache_clear(&engine->operands);
    g_free(engine);
}

void qfs_engine_sweep(struct qfs_engine *engine)
{
    qfs_cache_sweep(engine->operands.cache);
}

char *qfs_engine_device_name(enum qfs_device device, int cuda_index)
{
    if (device != QFS_DEVICE_CUDA)
        return g_strdup(device == QFS_DEVICE_CPU ? "cpu" : "auto");
    return cuda_index == QFS_GPU_ANY ? g_strdup("cuda") : g_strdup_printf("cuda:%d", cuda_index);
}
