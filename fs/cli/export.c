#include "codec/base/scope.h"
#include "fs/cli/command.h"
#include "fs/cli/opened.h"
#include "fs/cli/output.h"
#include "fs/cli/progress.h"
#include "fs/read/reader.h"
#include "fs/read/team.h"

#include <stdatomic.h>

enum {
    CHUNK_SIZE = 1 << 20,
};

static char *output_path;

/* Threads decode chunks side by side, and take turns to write them in order. */
struct copy {
    struct qfs_engine *engine;
    const struct qfs_image *image;
    struct qfs_output_file *output;
    _Atomic uint64_t next_chunk_at;

    pthread_mutex_t lock;
    pthread_cond_t turn_ended;
    uint64_t written;
    struct qfs_progress progress;
    GError *error;
};

/* `failure` is the error of reading this chunk, if any, and is consumed. */
static bool write_in_turn(struct copy *copy, uint64_t offset, struct qfs_pieces pieces,
                          GError *failure)
{
    QFS_LOCK_SCOPE(&copy->lock);

    while (copy->written != offset && !copy->error)
        pthread_cond_wait(&copy->turn_ended, &copy->lock);
    if (copy->error)
        g_clear_error(&failure);
    else
        copy->error = failure;
    for (int i = 0; i < pieces.count && !copy->error; i++) {
        if (qfs_output_write(copy->output, pieces.iov[i].iov_base, pieces.iov[i].iov_len,
                             &copy->error))
            copy->written += pieces.iov[i].iov_len;
    }
    qfs_progress_update(&copy->progress, copy->written);
    pthread_cond_broadcast(&copy->turn_ended);
    return !copy->error;
}

static void *export_chunks(void *context)
{
    struct copy *copy = context;
    g_autoptr(qfs_reader) reader = qfs_reader_new(copy->engine, CHUNK_SIZE);
    uint64_t size = copy->image->view->size;
    uint64_t offset;
    bool going = true;

    while (going && (offset = atomic_fetch_add(&copy->next_chunk_at, CHUNK_SIZE)) < size) {
        struct qfs_pieces pieces;
        GError *failure = NULL;

        qfs_reader_read(reader, copy->image, offset, MIN(CHUNK_SIZE, size - offset), &pieces,
                        &failure);
        going = write_in_turn(copy, offset, pieces, failure);
        qfs_reader_release(reader);
    }
    return NULL;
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
        .engine = engine,
        .image = opened->image,
        .output = output,
        .lock = PTHREAD_MUTEX_INITIALIZER,
        .turn_ended = PTHREAD_COND_INITIALIZER,
        .progress = qfs_progress_begin(opened->image->view->size),
    };

    qfs_team_run(engine->threads, export_chunks, &copy);
    qfs_progress_end(&copy.progress, copy.written);
    if (copy.error) {
        g_propagate_error(error, copy.error);
        return false;
    }
    return qfs_output_commit(output, error);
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
