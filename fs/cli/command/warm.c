#include "codec/base/parallel_for.h"
#include "fs/ahead/forecast.h"
#include "fs/ahead/pull.h"
#include "fs/cli/command.h"
#include "fs/memory/free_memory.h"
#include "fs/output/progress.h"

#include "codec/base/scope.h"
#include "codec/base/size.h"
#include "fs/memory/processors.h"

#include <fts.h>
#include <string.h>

enum {
    /* Threads that add pages far apart do not contend for the same part of the page cache. */
    SHARE_SIZE = 64 << 20,
    THREADS_MAX = 8,
};

G_DEFINE_AUTOPTR_CLEANUP_FUNC(FTS, fts_close)

struct file {
    char *path;
    struct stat stat;
};

struct warming {
    const struct file *file;
    pthread_mutex_t lock;
    uint64_t done;
    struct qfs_progress progress;
};

static void file_clear(void *pointer)
{
    g_free(((struct file *)pointer)->path);
}

/* A view may go by two names, and should count once. */
static void add_file(GArray *files, const FTSENT *found)
{
    for (guint i = 0; i < files->len; i++) {
        if (qfs_identity_same(&g_array_index(files, struct file, i).stat, found->fts_statp))
            return;
    }
    g_array_append_vals(files, &(struct file){g_strdup(found->fts_path), *found->fts_statp}, 1);
}

/* In a mount only views have two links, and one that has a single name says what it is. */
static bool is_view(const FTSENT *found)
{
    return found->fts_statp->st_nlink == 2 ? g_str_has_suffix(found->fts_name, ".safetensors") ||
                                                 g_str_has_suffix(found->fts_name, ".sft")
                                           : g_regex_match_simple("-(bf16|f16|f32)\\.safetensors$",
                                                                  found->fts_name, G_REGEX_RAW, 0);
}

static bool find_files(char **paths, GArray *files, GError **error)
{
    g_autoptr(FTS) walk = fts_open(paths, FTS_PHYSICAL | FTS_COMFOLLOW | FTS_NOCHDIR, NULL);

    if (!walk)
        return qfs_fail_errno(error, "cannot look for views");
    for (const FTSENT *found; (found = fts_read(walk));) {
        bool is_named = found->fts_level == FTS_ROOTLEVEL;

        if (found->fts_info == FTS_F && (is_named || is_view(found)))
            add_file(files, found);
        else if (is_named && found->fts_errno)
            return qfs_fail_as(error, found->fts_errno, "%s: %s", found->fts_path,
                               g_strerror(found->fts_errno));
    }
    return files->len > 0 ||
           qfs_fail_as(error, ENOENT, "%s: there is no view in it; name a path inside a mount",
                       paths[0]);
}

static bool pull_share(struct qfs_pull *pull, uint64_t start, uint64_t end)
{
    for (uint64_t at = start; at < end; at += QFS_AHEAD_CHUNK) {
        if (!qfs_pull_range(pull, (struct qfs_range){at, MIN(QFS_AHEAD_CHUNK, end - at)}))
            return false;
    }
    return qfs_pull_finish(pull);
}

static bool warm_share(void *context, void *unused, uint64_t index, GError **error)
{
    struct warming *warming = context;
    uint64_t start = index * SHARE_SIZE;
    uint64_t end = MIN(start + SHARE_SIZE, (uint64_t)warming->file->stat.st_size);
    struct qfs_pull pull;
    bool ok =
        (qfs_pull_open(&pull, AT_FDCWD, warming->file->path) && pull_share(&pull, start, end)) ||
        qfs_fail_errno(error, "%s: cannot read it", warming->file->path);

    qfs_pull_close(&pull);

    QFS_LOCK_SCOPE(&warming->lock);

    warming->done += end - start;
    qfs_progress_update(&warming->progress, warming->done);
    return ok;
}

static bool run(const struct qfs_arguments *arguments, GError **error)
{
    g_autoptr(GArray) files = g_array_new(FALSE, FALSE, sizeof(struct file));
    uint64_t total = 0;

    g_array_set_clear_func(files, file_clear);
    if (!find_files(arguments->operands, files, error))
        return false;
    for (guint i = 0; i < files->len; i++)
        total += (uint64_t)g_array_index(files, struct file, i).stat.st_size;
    if (!qfs_free_memory_check(qfs_free_memory_measure(""), total, error))
        return qfs_fail_in(error, "%s: ", arguments->operands[0]);

    struct warming warming = {.lock = PTHREAD_MUTEX_INITIALIZER,
                              .progress = qfs_progress_begin(total)};
    struct qfs_parallel_loop loop = {
        .threads = MIN(qfs_processors_count(""), THREADS_MAX), &warming, warm_share};
    bool ok = true;

    for (guint i = 0; ok && i < files->len; i++) {
        warming.file = &g_array_index(files, struct file, i);
        loop.count = qfs_size_divide_up((uint64_t)warming.file->stat.st_size, SHARE_SIZE);

        /* The shares' own descriptors come and go, and this keeps the model open in between. */
        qfs_autoclose int held = open(warming.file->path, O_RDONLY | O_CLOEXEC | QFS_PULL_FLAGS);

        ok = (held >= 0 || qfs_fail_errno(error, "%s: cannot read it", warming.file->path)) &&
             qfs_parallel_for(&loop, error);
    }
    qfs_progress_end(&warming.progress, warming.done);
    return ok;
}

const struct qfs_command qfs_command_warm = {
    .name = "warm",
    .operands = "PATH...",
    .operands_min = 1,
    .operands_max = INT_MAX,
    .summary = "Read views into memory ahead of their first user",
    .details =
        "PATH is a file in a mount, or a folder there, for all the views below it. They stay in\n"
        "the page cache, which all readers share, until the kernel needs the memory.\n\n"
        "Example:\n  qfs warm /mnt/models/model-nf4-bf16.safetensors",
    .run = run,
};
