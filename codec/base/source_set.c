/* The set of files behind one model: finding, opening and comparing them. */
#include "codec/base/source.h"

#include "codec/base/parallel_for.h"
#include "codec/base/scope.h"
#include "codec/base/text.h"
#include "codec/base/write_wait.h"

#include <fcntl.h>
#include <string.h>
#include <sys/uio.h>

enum {
    /* On a remote store each call is a round trip, so the files of a large set share threads. */
    FILES_PER_THREAD = 8,
    THREADS_MAX = 16,
    HEAD_BYTES_MAX = 128 << 10,
    ALL_HEADS_BYTES_MAX = 16 << 20,
};

static void source_free(void *pointer)
{
    struct qfs_source *source = pointer;

    qfs_source_close(source);
    g_clear_pointer(&source->head, g_bytes_unref);
    g_free(source->path);
    g_free(source);
}

struct qfs_sources *qfs_sources_new(const struct qfs_root *root, const char *folder)
{
    struct qfs_sources *sources = g_new(struct qfs_sources, 1);

    *sources =
        (struct qfs_sources){root, g_strdup(folder), g_ptr_array_new_with_free_func(source_free),
                             g_hash_table_new(qfs_text_hash, g_str_equal)};
    return sources;
}

static guint hash_any_case(const void *name)
{
    char lower[NAME_MAX + 1];
    size_t length = 0;

    for (const char *at = name; *at && length < NAME_MAX; at++)
        lower[length++] = g_ascii_tolower(*at);
    lower[length] = '\0';
    return qfs_text_hash(lower);
}

static gboolean equal_any_case(const void *a, const void *b)
{
    return g_ascii_strcasecmp(a, b) == 0;
}

GHashTable *qfs_sources_new_listing(void)
{
    return g_hash_table_new(hash_any_case, equal_any_case);
}

bool qfs_sources_may_exist(GHashTable *listed, const char *name)
{
    return !listed || strchr(name, '/') || !g_str_is_ascii(name) ||
           g_hash_table_contains(listed, name);
}

/* A step of a loop over some of the files of a set. */
typedef bool file_fn(const struct qfs_sources *sources, struct qfs_source *source, GError **error);

struct file_loop {
    const struct qfs_sources *sources;
    const GPtrArray *files;
    file_fn *step;
};

static bool step_file(void *context, void *unused, uint64_t index, GError **error)
{
    const struct file_loop *loop = context;

    return loop->step(loop->sources, loop->files->pdata[index], error);
}

static bool for_each_file(const struct qfs_sources *sources, const GPtrArray *files, file_fn *step,
                          GError **error)
{
    struct file_loop loop = {sources, files, step};

    return qfs_parallel_for(
        &(struct qfs_parallel_loop){files->len, MIN(files->len / FILES_PER_THREAD, THREADS_MAX),
                                    &loop, step_file},
        error);
}

void qfs_sources_free(struct qfs_sources *sources)
{
    g_hash_table_unref(sources->by_name);
    g_ptr_array_unref(sources->files);
    g_free(sources->folder);
    g_free(sources);
}

static struct qfs_source *sources_append(struct qfs_sources *sources, const char *name)
{
    struct qfs_source *source = g_new0(struct qfs_source, 1);

    source->path = qfs_path_join(sources->folder, name);
    source->name = source->path + strlen(source->path) - strlen(name);
    source->fd = -1;
    g_ptr_array_add(sources->files, source);
    g_hash_table_insert(sources->by_name, (char *)source->name, source);
    return source;
}

void qfs_sources_add(struct qfs_sources *sources, const char *name, const struct stat *stat, int fd)
{
    struct qfs_source *source = sources_append(sources, name);

    source->stat = *stat;
    source->fd = fd;
}

static bool leads_nowhere(int code)
{
    return code == ENOENT || code == ENOTDIR || code == ELOOP || code == EXDEV;
}

/* Anything but a regular file counts as absent, and is never opened: a FIFO would block. */
static bool stat_regular(const struct qfs_root *root, const char *path, struct stat *stat)
{
    bool found = qfs_root_stat(root, path, stat);

    if (found && S_ISREG(stat->st_mode))
        return true;
    if (found || leads_nowhere(errno))
        errno = ENOENT;
    *stat = (struct stat){0};
    return false;
}

static bool source_open(struct qfs_source *source, const struct qfs_root *root, GError **error)
{
    struct stat now;
    qfs_autoclose int found = qfs_root_find(root, source->path, &now, NULL);

    if (found >= 0 ? !qfs_identity_same(&now, &source->stat) : leads_nowhere(errno))
        return qfs_fail_as(error, ESTALE, "%s: it changed while being opened", source->path);
    source->fd = found >= 0 ? qfs_root_reopen(found) : -1;
    if (source->fd < 0)
        return qfs_fail_errno(error, "%s: cannot open it", source->path);
    if (qfs_write_wait(source->fd))
        return true;
    qfs_fd_clear(&source->fd);
    return qfs_fail_as(error, EBUSY, "%s: it is being written to", source->path);
}

bool qfs_sources_has(const struct qfs_sources *sources, const char *name)
{
    return g_hash_table_contains(sources->by_name, name);
}

static void look_for(const struct qfs_sources *sources, struct qfs_source *source)
{
    errno = ENOENT;
    if (qfs_sources_may_exist(sources->listed, source->name) &&
        !stat_regular(sources->root, source->path, &source->stat) && qfs_error_is_transient(errno))
        source->failure = errno;
}

/* The record of a file, present or not. For one that is not, errno says why. */
static struct qfs_source *sources_record(struct qfs_sources *sources, const char *name)
{
    struct qfs_source *known = g_hash_table_lookup(sources->by_name, name);

    errno = ENOENT;
    if (known)
        return known;

    struct qfs_source *source = sources_append(sources, name);

    look_for(sources, source);
    return source;
}

bool qfs_sources_check_lookups(const struct qfs_sources *sources, GError **error)
{
    for (guint i = 0; i < sources->files->len; i++) {
        const struct qfs_source *source = sources->files->pdata[i];

        if (source->failure) {
            g_clear_error(error);
            errno = source->failure;
            return qfs_fail_errno(error, "%s: cannot look for it", source->path);
        }
    }
    return true;
}

bool qfs_sources_find(struct qfs_sources *sources, const char *name)
{
    return sources_record(sources, name)->stat.st_mode != 0;
}

const struct qfs_source *qfs_sources_open(struct qfs_sources *sources, const char *name,
                                          GError **error)
{
    struct qfs_source *source = sources_record(sources, name);

    if (!source->stat.st_mode)
        return qfs_null(qfs_fail_errno(error, "%s: cannot open it", source->path));
    return source->fd >= 0 || source_open(source, sources->root, error) ? source : NULL;
}

static bool prefetch(const struct qfs_sources *sources, struct qfs_source *source, GError **error)
{
    look_for(sources, source);

    size_t size = MIN(MIN(HEAD_BYTES_MAX, ALL_HEADS_BYTES_MAX / sources->files->len),
                      (size_t)source->stat.st_size);
    char *head = size && source_open(source, sources->root, NULL)
                     ? qfs_source_read_text(source, size, 0, NULL)
                     : NULL;

    source->head = head ? g_bytes_new_take(head, size) : NULL;
    return true;
}

void qfs_sources_drop_heads(struct qfs_sources *sources)
{
    for (guint i = 0; i < sources->files->len; i++)
        g_clear_pointer(&((struct qfs_source *)sources->files->pdata[i])->head, g_bytes_unref);
}

void qfs_sources_prefetch(struct qfs_sources *sources, const GPtrArray *names)
{
    g_autoptr(GPtrArray) unknown = g_ptr_array_new();

    for (guint i = 0; names->len >= 2 * FILES_PER_THREAD && i < names->len; i++) {
        if (!qfs_sources_has(sources, names->pdata[i]))
            g_ptr_array_add(unknown, sources_append(sources, names->pdata[i]));
    }
    for_each_file(sources, unknown, prefetch, NULL);
}

const struct qfs_source *qfs_sources_first_present(const struct qfs_sources *sources)
{
    for (guint i = 0; i < sources->files->len; i++) {
        const struct qfs_source *source = sources->files->pdata[i];

        if (source->stat.st_mode)
            return source;
    }
    return NULL;
}

void qfs_sources_suspend(struct qfs_sources *sources)
{
    for (guint i = 0; i < sources->files->len; i++)
        qfs_source_close(sources->files->pdata[i]);
}

/* A remote store may have told source_open() a time from before a write. */
static bool resume(const struct qfs_sources *sources, struct qfs_source *source, GError **error)
{
    return !source->stat.st_mode || source->fd >= 0 ||
           (source_open(source, sources->root, error) && qfs_source_verify(source, error));
}

bool qfs_sources_resume(struct qfs_sources *sources, GError **error)
{
    if (for_each_file(sources, sources->files, resume, error))
        return true;
    qfs_sources_suspend(sources);
    return false;
}

static bool is_current(const struct qfs_sources *sources, struct qfs_source *source,
                       GError **unused)
{
    struct stat now;

    stat_regular(sources->root, source->path, &now);
    return qfs_identity_same(&now, &source->stat);
}

bool qfs_sources_are_current(const struct qfs_sources *sources, const GPtrArray *files,
                             GHashTable *listed)
{
    g_autoptr(GPtrArray) doubtful = g_ptr_array_new();

    for (guint i = 0; i < files->len; i++) {
        struct qfs_source *source = files->pdata[i];

        if (qfs_sources_may_exist(listed, source->name) || source->stat.st_mode)
            g_ptr_array_add(doubtful, source);
    }
    return for_each_file(sources, doubtful, is_current, NULL);
}

bool qfs_sources_explain_by_change(const struct qfs_sources *sources, GError **error)
{
    if (qfs_sources_are_current(sources, sources->files, NULL))
        return false;
    g_clear_error(error);
    qfs_error_set(error, ESTALE, false, "%s: a file in it changed while being read",
                  sources->folder);
    return true;
}

static bool verify_if_open(const struct qfs_sources *unused, struct qfs_source *source,
                           GError **error)
{
    return source->fd < 0 || qfs_source_check_unwritten(source, error);
}

bool qfs_sources_verify(const struct qfs_sources *sources, GError **error)
{
    return for_each_file(sources, sources->files, verify_if_open, error);
}
