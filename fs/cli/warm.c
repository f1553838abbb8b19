#include "fs/ahead/forecast.h"
#include "fs/ahead/pull.h"
#include "fs/ahead/room.h"
#include "fs/cli/command.h"
#include "fs/cli/progress.h"
#include "fs/read/team.h"
#include "fs/store/tree.h"

#include "codec/base/scope.h"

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
    uint64_t next_share_at; /* in `file` */
    uint64_t done;
    struct qfs_progress progress;
    int failure; /* an errno */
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

static bool find_files(char **paths, GArray *files, GError **error)
{
    g_autoptr(FTS) walk = fts_open(paths, FTS_PHYSICAL | FTS_COMFOLLOW | FTS_NOCHDIR, NULL);

    if (!walk)
        return qfs_fail_errno(error, "cannot look for views");
    for (const FTSENT *found; (found = fts_read(walk));) {
        bool is_named = found->fts_level == FTS_ROOTLEVEL;

        if (found->fts_info == FTS_F && (is_named || qfs_tree_names_view(found->fts_path)))
            add_file(files, found);
        else if (is_named && found->fts_errno)
            return qfs_fail_as(error, found->fts_errno, "%s: %s", found->fts_path,
                               g_strerror(found->fts_errno));
    }
    return files->len > 0 ||
           qfs_fail_as(error, ENOENT, "%s: there is no view in it; name a path inside a mount",
                       paths[0]);
}

/* Counts the share that is `finished`, and gives the next. */
static struct qfs_range next_share(struct warming *warming, uint64_t finished)
{
    QFS_LOCK_SCOPE(&warming->lock);
    uint64_t at = warming->next_share_at;
    uint64_t size =
        warming->failure ? 0 : MIN(SHARE_SIZE, (uint64_t)warming->file->stat.st_size - at);

    warming->next_share_at += size;
    warming->done += finished;
    qfs_progress_update(&warming->progress, warming->done);
    return (struct qfs_range){at, size};
}

static bool pull_shares(struct warming *warming, struct qfs_pull *pull)
{
    for (struct qfs_range share = {0}; (share = next_share(warming, share.size)).size > 0;) {
        for (uint64_t at = 0; at < share.size; at += QFS_AHEAD_CHUNK) {
            if (!qfs_pull_range(pull, (struct qfs_range){share.offset + at,
                                                         MIN(QFS_AHEAD_CHUNK, share.size - at)}))
                return false;
        }
    }
    return qfs_pull_finish(pull);
}

static void *warm_file(void *context)
{
    struct warming *warming = context;
    struct qfs_pull pull;

    if (!qfs_pull_open(&pull, AT_FDCWD, warming->file->path) || !pull_shares(warming, &pull)) {
        QFS_LOCK_SCOPE(&warming->lock);

        warming->failure = errno;
    }
    qfs_pull_close(&pull);
    return NULL;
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
    if (!qfs_room_check(qfs_room_measure(""), total, error))
        return qfs_fail_in(error, "%s: ", arguments->operands[0]);

    struct warming warming = {.lock = PTHREAD_MUTEX_INITIALIZER,
                              .progress = qfs_progress_begin(total)};

    for (guint i = 0; i < files->len && !warming.failure; i++) {
        warming.file = &g_array_index(files, struct file, i);
        warming.next_share_at = 0;
        qfs_team_run(MIN(g_get_num_processors(), THREADS_MAX), warm_file, &warming);
    }
    qfs_progress_end(&warming.progress, warming.done);
    return !warming.failure || qfs_fail_as(error, warming.failure, "%s: cannot read it: %s",
                                           warming.file->path, g_strerror(warming.failure));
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
