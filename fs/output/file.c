#include "fs/output/file.h"

#include "codec/base/scope.h"
#include "fs/output/leftovers.h"

#include <fcntl.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/uio.h>

enum {
    PIPE_SIZE = 1 << 20,
    WRITE_BEHIND = 16 << 20,
};

static bool fail_existing(const char *path, GError **error)
{
    return qfs_fail_as(error, EEXIST, "%s: it exists; add --force to replace it", path);
}

static bool check_not_source(const char *path, const struct stat *existing,
                             const struct qfs_sources *sources, GError **error)
{
    for (guint i = 0; i < sources->files->len; i++) {
        const struct qfs_source *source = sources->files->pdata[i];

        if (source->stat.st_dev == existing->st_dev && source->stat.st_ino == existing->st_ino)
            return qfs_fail_as(error, EINVAL,
                               "%s: it is the model's own source; choose another output", path);
    }
    return true;
}

/* A file with no name vanishes with the process. Network filesystems cannot make one. */
static int create_temporary(struct qfs_output_file *output, const char *folder, mode_t mode)
{
    output->temporary = qfs_leftovers_name(folder);

    int fd = open(folder, O_TMPFILE | O_WRONLY | O_CLOEXEC, mode);

    if (fd >= 0 || errno != EOPNOTSUPP)
        return fd;
    qfs_leftovers_add(output->temporary);
    fd = open(output->temporary, O_CREAT | O_EXCL | O_WRONLY | O_CLOEXEC, mode);
    output->named = fd >= 0;
    return fd;
}

/* `existing` is NULL if nothing has that name yet. */
static int open_named(struct qfs_output_file *output, const struct stat *existing)
{
    const char *path = output->path;

    if (existing && !S_ISREG(existing->st_mode))
        return open(path, O_WRONLY | O_CLOEXEC);
    /* A link is followed and never replaced, so one that leads nowhere is an error. */
    output->target =
        g_file_test(path, G_FILE_TEST_IS_SYMLINK) ? realpath(path, NULL) : g_strdup(path);
    if (!output->target)
        return -1;

    g_autofree char *folder = g_path_get_dirname(output->target);

    return create_temporary(output, folder, existing ? existing->st_mode & 0777 : 0666);
}

static struct qfs_output_file *output_new(const char *path, unsigned flags)
{
    struct qfs_output_file *output = g_new(struct qfs_output_file, 1);

    *output = (struct qfs_output_file){-1, flags, g_strdup(path)};
    /* A size limit should be an error like a full disk, not a signal. */
    signal(SIGXFSZ, SIG_IGN);
    return output;
}

struct qfs_output_file *qfs_output_open(const char *path, const struct qfs_sources *sources,
                                        unsigned flags, GError **error)
{
    bool is_stdout = strcmp(path, "-") == 0;
    g_autoptr(qfs_output_file) output = output_new(is_stdout ? "standard output" : path, flags);
    struct stat existing;
    bool exists = (is_stdout ? fstat(STDOUT_FILENO, &existing) : stat(path, &existing)) == 0;

    if (exists && !check_not_source(output->path, &existing, sources, error))
        return NULL;

    if (exists && (flags & QFS_OUTPUT_IS_NEW))
        return qfs_null(fail_existing(path, error));
    if (exists && (flags & QFS_OUTPUT_SEEKS) && !S_ISREG(existing.st_mode))
        return qfs_null(qfs_fail_as(error, EINVAL, "%s: it is not a regular file", output->path));

    output->fd = is_stdout ? fcntl(STDOUT_FILENO, F_DUPFD_CLOEXEC, 0)
                           : open_named(output, exists ? &existing : NULL);
    if (output->fd < 0)
        return qfs_null(qfs_fail_errno(error, "%s: cannot write it", output->path));
    if (isatty(output->fd))
        return qfs_null(qfs_fail_as(
            error, EINVAL, "%s: it is a terminal; redirect it or name a file", output->path));
    if (exists && S_ISFIFO(existing.st_mode))
        fcntl(output->fd, F_SETPIPE_SZ, PIPE_SIZE);
    return g_steal_pointer(&output);
}

struct qfs_output_file *qfs_output_open_in(const char *folder, const char *path, const char *target,
                                           mode_t mode, GError **error)
{
    g_autoptr(qfs_output_file) output = output_new(path, QFS_OUTPUT_IS_NEW);

    output->target = g_strdup(target);
    output->fd = create_temporary(output, folder, mode);
    return output->fd >= 0 ? g_steal_pointer(&output)
                           : qfs_null(qfs_fail_errno(error, "%s: cannot write it", path));
}

/* At the file's own position if `offset` is -1. */
static bool write_all(struct qfs_output_file *output, const char *bytes, size_t size, off_t offset,
                      GError **error)
{
    for (size_t done = 0; done < size;) {
        struct iovec rest = {(void *)(bytes + done), size - done};
        ssize_t written = TEMP_FAILURE_RETRY(
            pwritev2(output->fd, &rest, 1, offset < 0 ? offset : offset + (off_t)done, 0));

        if (written < 0)
            return qfs_fail_errno(error, "%s: cannot write it", output->path);
        done += (size_t)written;
    }
    /* The disk can work while the rest is made, which leaves little for the commit to wait for. */
    if (output->target && atomic_fetch_add(&output->unstarted, size) + size >= WRITE_BEHIND) {
        output->unstarted = 0;
        sync_file_range(output->fd, 0, 0, SYNC_FILE_RANGE_WRITE);
    }
    return true;
}

bool qfs_output_write(struct qfs_output_file *output, const void *bytes, size_t size,
                      GError **error)
{
    return write_all(output, bytes, size, -1, error);
}

bool qfs_output_write_at(struct qfs_output_file *output, const void *bytes, size_t size,
                         uint64_t offset, GError **error)
{
    return write_all(output, bytes, size, (off_t)offset, error);
}

bool qfs_output_reserve(struct qfs_output_file *output, uint64_t size, GError **error)
{
    return fallocate(output->fd, 0, 0, (off_t)size) == 0 ||
           (errno == EOPNOTSUPP && ftruncate(output->fd, (off_t)size) == 0) ||
           qfs_fail_errno(error, "%s: cannot write it", output->path);
}

bool qfs_output_flush(struct qfs_output_file *output, GError **error)
{
    return !output->target || fdatasync(output->fd) == 0 ||
           qfs_fail_errno(error, "%s: cannot write it", output->path);
}

/* A folder that may not be read cannot be flushed, and nor can any on some filesystems. */
bool qfs_output_flush_names(const char *folder)
{
    qfs_autoclose int fd = open(folder, O_RDONLY | O_DIRECTORY | O_CLOEXEC);

    return fd < 0 ? errno == EACCES : fsync(fd) == 0 || errno == EINVAL;
}

bool qfs_output_give_name(struct qfs_output_file *output, GError **error)
{
    g_autofree char *handle = qfs_root_handle(output->fd);

    if ((output->flags & QFS_OUTPUT_IS_NEW) && g_file_test(output->target, G_FILE_TEST_EXISTS))
        return fail_existing(output->path, error);
    if (!output->named)
        output->named =
            linkat(AT_FDCWD, handle, AT_FDCWD, output->temporary, AT_SYMLINK_FOLLOW) == 0;
    if (!output->named || rename(output->temporary, output->target) != 0)
        return qfs_fail_errno(error, "%s: cannot put it in place", output->path);
    output->named = false;
    return true;
}

bool qfs_output_commit(struct qfs_output_file *output, GError **error)
{
    if (!output->target)
        return true;

    g_autofree char *folder = g_path_get_dirname(output->target);

    if (!qfs_output_flush(output, error) || !qfs_output_give_name(output, error))
        return false;
    qfs_output_flush_names(folder);
    return true;
}

void qfs_output_free(struct qfs_output_file *output)
{
    if (output->named)
        unlink(output->temporary);
    qfs_fd_clear(&output->fd);
    g_free(output->path);
    g_free(output->target);
    g_free(output->temporary);
    g_free(output);
}
