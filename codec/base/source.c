#include "codec/base/source.h"

#include "codec/base/prefetch.h"
#include "codec/base/remote/remote.h"
#include "codec/base/scope.h"

#include <fcntl.h>
#include <stdatomic.h>
#include <string.h>
#include <sys/sysmacros.h>

struct qfs_identity qfs_identity_of(const struct stat *stat)
{
    return (struct qfs_identity){stat->st_dev, stat->st_ino, (uint64_t)stat->st_size, stat->st_mtim,
                                 stat->st_ctim};
}

static bool same_time(struct timespec a, struct timespec b)
{
    return a.tv_sec == b.tv_sec && a.tv_nsec == b.tv_nsec;
}

bool qfs_identity_same(const struct stat *a, const struct stat *b)
{
    return a->st_dev == b->st_dev && a->st_ino == b->st_ino && a->st_size == b->st_size &&
           same_time(a->st_mtim, b->st_mtim) && same_time(a->st_ctim, b->st_ctim);
}

char *qfs_path_join(const char *folder, const char *name)
{
    return strcmp(folder, ".") == 0 ? g_strdup(name) : g_build_filename(folder, name, NULL);
}

void qfs_source_close(struct qfs_source *source)
{
    struct qfs_remote *remote = atomic_exchange(&source->remote, NULL);

    if (remote)
        qfs_remote_close(remote);
    source->is_local = false;
    qfs_fd_clear(&source->fd);
}

bool qfs_source_fail_rewritten(const struct qfs_source *source, GError **error)
{
    return qfs_fail_as(
        error, EIO,
        "%s: it was written to while in use; replace files by renaming a new one over them",
        source->path);
}

bool qfs_source_read(const struct qfs_source *source, void *buffer, size_t size, uint64_t offset,
                     GError **error)
{
    const void *known =
        source->head && size ? g_bytes_get_region(source->head, 1, offset, size) : NULL;

    if (known)
        return memcpy(buffer, known, size);

    struct qfs_remote *remote = source->remote;

    for (size_t done = remote ? qfs_remote_read(remote, buffer, size, offset) : 0; done < size;) {
        ssize_t got = TEMP_FAILURE_RETRY(
            pread(source->fd, (char *)buffer + done, size - done, (off_t)(offset + done)));

        if (got < 0)
            return qfs_fail_errno(error, "%s: cannot read it", source->path);
        if (got == 0)
            return qfs_source_fail_rewritten(source, error);
        done += (size_t)got;
        if (source->remote)
            ((struct qfs_source *)source)->reads++;
    }
    return true;
}

/* A remote store is made to ask its server, as it may otherwise give a time that is a minute old.
 */
static bool ask_store(int fd, unsigned more, struct statx *now)
{
    return statx(fd, "", AT_EMPTY_PATH | AT_STATX_FORCE_SYNC, STATX_SIZE | STATX_MTIME | more,
                 now) == 0;
}

static struct timespec time_of(struct statx_timestamp time)
{
    return (struct timespec){time.tv_sec, time.tv_nsec};
}

/* The kernel sets a file's time before it copies data in, so new bytes cannot go unnoticed. */
static bool is_unwritten(const struct statx *now, const struct stat *then)
{
    return (off_t)now->stx_size == then->st_size &&
           same_time(time_of(now->stx_mtime), then->st_mtim);
}

bool qfs_source_check_unwritten(const struct qfs_source *source, GError **error)
{
    struct statx now;

    if (!ask_store(source->fd, 0, &now))
        return qfs_fail_errno(error, "%s: cannot read it", source->path);
    return is_unwritten(&now, &source->stat) || qfs_source_fail_rewritten(source, error);
}

/* What `remote` gives has been verified, so only other reads cost a round trip. */
bool qfs_source_verify(const struct qfs_source *source, GError **error)
{
    if (!source->remote)
        return qfs_source_check_unwritten(source, error);

    uint64_t reads = source->reads;

    if (reads == source->verified_reads)
        return true;
    if (!qfs_source_check_unwritten(source, error))
        return false;
    ((struct qfs_source *)source)->verified_reads = reads;
    return true;
}

/* A store that opens by name gives a stream whatever file has that name by now. */
static bool is_unchanged(int fd, const struct stat *stat)
{
    struct statx now;

    return ask_store(fd, STATX_CTIME, &now) && is_unwritten(&now, stat) &&
           same_time(time_of(now.stx_ctime), stat->st_ctim);
}

static _Atomic bool any_is_remote;

bool qfs_source_any_is_remote(void)
{
    return any_is_remote;
}

bool qfs_source_is_remote(const struct qfs_source *source)
{
    struct qfs_source *learner = (struct qfs_source *)source;

    if (source->remote || source->is_local || major(source->stat.st_dev) != 0)
        return source->remote;

    enum qfs_store_kind kind = qfs_store_kind_of(source->fd);
    struct qfs_remote *none = NULL;
    struct qfs_remote *remote = kind == QFS_STORE_LOCAL
                                    ? NULL
                                    : qfs_remote_new(source->fd, &source->stat, kind, is_unchanged);

    if (!remote) {
        learner->is_local = true;
        return false;
    }
    /* It stands for those that were made before they were counted. */
    learner->reads++;
    any_is_remote = true;
    if (!atomic_compare_exchange_strong(&learner->remote, &none, remote))
        qfs_remote_close(remote);
    return true;
}

void qfs_source_request(const struct qfs_source *source, uint64_t offset, uint64_t size)
{
    if (qfs_source_is_remote(source))
        qfs_remote_request(source->remote, offset, size);
    else
        qfs_prefetch(source->fd, offset, size);
}

char *qfs_source_read_text(const struct qfs_source *source, size_t size, uint64_t offset,
                           GError **error)
{
    g_autofree char *text = g_try_malloc(size + 1);

    if (!text)
        return qfs_null(
            qfs_fail_as(error, ENOMEM, "%s: no memory for %zu bytes of it", source->path, size));
    text[size] = '\0';
    return qfs_source_read(source, text, size, offset, error) ? g_steal_pointer(&text) : NULL;
}

bool qfs_source_blame(const struct qfs_source *source, GError **error)
{
    if (error && (*error)->code == QFS_EINVALID)
        g_prefix_error(error, "%s: ", source->path);
    return false;
}
