#include "fs/cli/export_view.h"

#include "codec/base/scope.h"
#include "fs/read/whole_view.h"

enum {
    CHUNK_SIZE = 1 << 20,
};

/* Threads decode chunks side by side, and take turns to write them in order. */
struct copy {
    struct qfs_export *export;
    struct qfs_output_file *output;

    pthread_mutex_t lock;
    pthread_cond_t turn_ended;
    uint64_t written;
    bool has_failed;
};

bool qfs_export_bytes(struct qfs_export *export, struct qfs_output_file *output, const void *bytes,
                      size_t size, GError **error)
{
    if (!qfs_output_write(output, bytes, size, error))
        return false;
    export->written += size;
    qfs_progress_update(&export->progress, export->written);
    return true;
}

/* After another's failure it does nothing. */
static bool write_in_turn(void *context, struct qfs_range share, const char *chunk, GError **error)
{
    struct copy *copy = context;
    QFS_LOCK_SCOPE(&copy->lock);

    while (copy->written != share.offset && !copy->has_failed)
        pthread_cond_wait(&copy->turn_ended, &copy->lock);

    bool ok = chunk && (copy->has_failed ||
                        qfs_export_bytes(copy->export, copy->output, chunk, share.size, error));

    copy->has_failed |= !ok;
    if (!copy->has_failed)
        copy->written += share.size;
    pthread_cond_broadcast(&copy->turn_ended);
    return ok;
}

bool qfs_export_view(struct qfs_export *export, struct qfs_output_file *output,
                     const struct qfs_view *view, GError **error)
{
    struct copy copy = {export, output, PTHREAD_MUTEX_INITIALIZER, PTHREAD_COND_INITIALIZER};
    struct qfs_whole_view whole = {export->engine, view, CHUNK_SIZE, NULL, write_in_turn, &copy};

    return qfs_whole_view_decode(&whole, error);
}
