#include "fs/fuse/status.h"

#include "codec/base/json.h"
#include "fs/fuse/loop.h"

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
    g_autofree char *problem = qfs_health_problem(server->store->health);
    cJSON *status = cJSON_CreateObject();

    qfs_json_add_text(status, "store", server->store_path);
    qfs_json_add_count(status, "store_up", !problem);
    if (problem)
        qfs_json_add_text(status, "store_problem", problem);
    qfs_json_add_text(status, "device", device);
    qfs_json_add_text(status, "cpu", engine->cpu->name);
    qfs_json_add_text(status, "gpu", gpu.state);
    qfs_json_add_text(status, "host", g_get_host_name());
    qfs_json_add_count(status, "worker_pid", (uint64_t)getpid());
    qfs_json_add_count(status, "supervisor_pid", (uint64_t)server->supervisor);
    qfs_json_add_count(status, "restarts", server->restarts);
    qfs_json_add_count(status, "threads", engine->threads);
    qfs_json_add_count(status, "threads_ahead", qfs_ahead_busy_threads(server->ahead));
    qfs_json_add_count(status, "stuck_requests", qfs_loop_stuck_requests(server->loop));
    qfs_json_add_count(status, "served_bytes", server->served_bytes);
    qfs_json_add_count(status, "decoded_bytes", engine->decoded_bytes);
    qfs_json_add_count(status, "gpu_decoded_bytes", gpu.decoded_bytes);
    qfs_json_add_count(status, "source_bytes", engine->source_bytes);
    qfs_json_add_count(status, "read_errors", server->read_errors);
    qfs_json_add_count(status, "cache_hits", cache.hits);
    qfs_json_add_count(status, "cache_misses", cache.misses);
    qfs_json_add_count(status, "cache_used_bytes", cache.used_bytes);
    qfs_json_add_count(status, "cache_capacity_bytes", cache.capacity_bytes);
    qfs_json_add_count(status, "pinned_bytes", qfs_pins_size(server->pins));
    return status;
}

/* A reply has a fixed size, so views that do not fit are only counted. */
static void add_views(cJSON *status, struct qfs_pins *pins)
{
    g_autoptr(cJSON) all = qfs_pins_describe(pins);
    g_autofree char *so_far = cJSON_PrintUnformatted(status);
    size_t size = strlen(so_far) + 100;
    cJSON *views = cJSON_AddArrayToObject(status, "views");

    while (all->child) {
        g_autofree char *row = cJSON_PrintUnformatted(all->child);

        size += strlen(row) + 1;
        if (size > sizeof(struct qfs_status_reply))
            break;
        cJSON_AddItemToArray(views, cJSON_DetachItemViaPointer(all, all->child));
    }
    if (all->child)
        qfs_json_add_count(status, "views_left_out", (uint64_t)cJSON_GetArraySize(all));
}

static void handle_ioctl(fuse_req_t request, fuse_ino_t inode, unsigned command, void *argument,
                         struct fuse_file_info *file, unsigned flags, const void *input,
                         size_t input_size, size_t output_size)
{
    if (command != QFS_STATUS_IOCTL) {
        fuse_reply_err(request, ENOTTY);
        return;
    }

    struct qfs_server *server = fuse_req_userdata(request);
    g_autoptr(cJSON) status = describe(server);
    struct qfs_status_reply reply;

    add_views(status, server->pins);
    if (cJSON_PrintPreallocated(status, reply.json, sizeof reply.json, false))
        fuse_reply_ioctl(request, 0, reply.json, strlen(reply.json) + 1);
    else
        fuse_reply_err(request, EOVERFLOW);
}

void qfs_status_handlers(struct fuse_lowlevel_ops *handlers)
{
    handlers->ioctl = handle_ioctl;
}
