#include "fs/fuse/status.h"

#include "codec/base/json.h"
#include "fs/fuse/server.h"

#include <string.h>
#include <unistd.h>

static cJSON *describe(struct qfs_server *server)
{
    struct qfs_engine *engine = server->engine;
    struct qfs_cache_stats cache = qfs_cache_stats(engine->cache);
    struct qfs_gpu_status gpu = engine->gpu
                                    ? qfs_gpu_status(engine->gpu)
                                    : (struct qfs_gpu_status){QFS_GPU_ANY, 0, "not asked for"};
    g_autofree char *device = qfs_engine_device_name(
        gpu.index == QFS_GPU_ANY ? QFS_DEVICE_CPU : QFS_DEVICE_CUDA, gpu.index);
    cJSON *status = cJSON_CreateObject();

    qfs_json_add_text(status, "store", server->store_path);
    qfs_json_add_text(status, "device", device);
    qfs_json_add_text(status, "cpu", engine->cpu->name);
    qfs_json_add_text(status, "gpu", gpu.state);
    qfs_json_add_count(status, "worker_pid", (uint64_t)getpid());
    qfs_json_add_count(status, "supervisor_pid", (uint64_t)server->supervisor);
    qfs_json_add_count(status, "restarts", server->restarts);
    qfs_json_add_count(status, "threads", engine->threads);
    qfs_json_add_count(status, "threads_ahead", qfs_ahead_busy_threads(server->ahead));
    qfs_json_add_count(status, "served_bytes", server->served_bytes);
    qfs_json_add_count(status, "decoded_bytes", engine->decoded_bytes);
    qfs_json_add_count(status, "gpu_decoded_bytes", gpu.decoded_bytes);
    qfs_json_add_count(status, "source_bytes", engine->source_bytes);
    qfs_json_add_count(status, "read_errors", server->read_errors);
    qfs_json_add_count(status, "cache_hits", cache.hits);
    qfs_json_add_count(status, "cache_misses", cache.misses);
    qfs_json_add_count(status, "cache_used_bytes", cache.used_bytes);
    qfs_json_add_count(status, "cache_capacity_bytes", cache.capacity_bytes);
    qfs_json_add_count(status, "pinned_bytes", server->pins ? qfs_pins_size(server->pins) : 0);
    return status;
}

static void handle_ioctl(fuse_req_t request, fuse_ino_t inode, unsigned command, void *argument,
                         struct fuse_file_info *file, unsigned flags, const void *input,
                         size_t input_size, size_t output_size)
{
    if (command != QFS_STATUS_IOCTL) {
        fuse_reply_err(request, ENOTTY);
        return;
    }

    g_autoptr(cJSON) status = describe(fuse_req_userdata(request));
    struct qfs_status_reply reply;

    if (cJSON_PrintPreallocated(status, reply.json, sizeof reply.json, false))
        fuse_reply_ioctl(request, 0, reply.json, strlen(reply.json) + 1);
    else
        fuse_reply_err(request, EOVERFLOW);
}

void qfs_status_handlers(struct fuse_lowlevel_ops *handlers)
{
    handlers->ioctl = handle_ioctl;
}
