#include "codec/base/scope.h"
#include "fs/catalog/opened.h"
#include "fs/cli/command.h"
#include "fs/output/file.h"
#include "fs/output/progress.h"
#include "fs/read/whole_view.h"

enum {
    CHUNK_SIZE = 1 << 20,
};

static char *output_path;

/* Threads decode chunks side by side, and take turns to write them in order. */
struct copy {
    struct qfs_output_file *output;

    pthread_mutex_t lock;
    pthread_cond_t turn_ended;
    uint64_t written;
    struct qfs_progress progress;
    bool has_failed;
};

/* After another's failure it does nothing. */
static bool write_in_turn(void *context, struct qfs_range share, const char *chunk, GError **error)
{
    struct copy *copy = context;
    QFS_LOCK_SCOPE(&copy->lock);

    while (copy->written != share.offset && !copy->has_failed)
        pthread_cond_wait(&copy->turn_ended, &copy->lock);

    bool ok =
        chunk && (copy->has_failed || qfs_output_write(copy->output, chunk, share.size, error));

    copy->has_failed |= !ok;
    if (!copy->has_failed)
        copy->written += share.size;
    qfs_progress_update(&copy->progress, copy->written);
    pthread_cond_broadcast(&copy->turn_ended);
    return ok;
}

static bool run(const struct qfs_arguments *arguments, GError **error)
{
    if (!output_path)
        return qfs_fail_usage(error, "name the output with -o FILE, or -o - for standard output");

    g_autoptr(qfs_opened) opened = qfs_opened_new(arguments->operands[0], arguments->model, error);
    g_autoptr(qfs_engine) engine = opened ? qfs_engine_new(&arguments->engine, error) : NULL;
    g_autoptr(qfs_output_file) output =
        engine ? qfs_output_open(output_path, opened->sources, 0, error) : NULL;

    if (!output)
        return false;

    struct copy copy = {
        .output = output,
        .lock = PTHREAD_MUTEX_INITIALIZER,
        .turn_ended = PTHREAD_COND_INITIALIZER,
        .progress = qfs_progress_begin(opened->keyed->view->size),
    };
    struct qfs_whole_view whole = {engine, opened->keyed->view, CHUNK_SIZE,
                                   NULL,   write_in_turn,       &copy};
    bool ok = qfs_whole_view_decode(&whole, error);

    qfs_progress_end(&copy.progress, copy.written);
    return ok && qfs_output_commit(output, error);
}

static const GOptionEntry options[] = {
    {"output", 'o', 0, G_OPTION_ARG_FILENAME, &output_path,
     "Write to FILE, or to standard output for -", "FILE"},
    {0},
};

const struct qfs_command qfs_command_export = {
    .name = "export",
    .operands = "MODEL -o FILE",
    .operands_min = 1,
    .operands_max = 1,
    .summary = "Write a model's view as a real file",
    .details = "The bytes are those that a mount shows; no FUSE is needed. FILE is replaced only\n"
               "once the new one is complete, and never if it is the model's own source.\n\n"
               "Example:\n  qfs export model-nf4.safetensors -o model-bf16.safetensors",
    .takes = QFS_TAKES_NAMES | QFS_TAKES_DEVICE,
    .options = options,
    .run = run,
};
