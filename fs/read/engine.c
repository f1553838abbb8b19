#include "fs/read/engine.h"

#include "codec/view/block.h"
#include "fs/log.h"

#include <inttypes.h>

static void log_gpu(const char *sentence)
{
    qfs_log("%s", sentence);
}

struct qfs_engine *qfs_engine_new(const struct qfs_engine_options *options, GError **error)
{
    g_autoptr(qfs_engine) engine = g_new0(struct qfs_engine, 1);

    engine->cpu = options->cpu;
    engine->threads = options->threads;
    qfs_secret_init(&engine->secret);
    engine->cache = qfs_cache_new(options->cache_size, QFS_BLOCK_BYTES_MAX);
    if (!engine->cache)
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
    g_free(engine);
}
