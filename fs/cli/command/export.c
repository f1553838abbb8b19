#include "codec/base/parallel_for.h"
#include "codec/base/scope.h"
#include "codec/base/size.h"
#include "fs/catalog/opened.h"
#include "fs/cli/command.h"
#include "fs/output/file.h"
#include "fs/output/progress.h"
#include "fs/read/reader.h"

#include <stdatomic.h>

enum {
    CHUNK_SIZE = 1 << 20,
};

static char *output_path;

/* Threads decode chunks side by side, and take turns to write them in order. */
struct copy {
    struct qfs_engine *engine;
    const struct qfs_keyed_view *keyed;
    struct qfs_output_file *output;

    pthread_mutex_t lock;
    pthread_cond_t turn_ended;
    uint64_t written;
    struct qfs_progress progress;
    bool has_failed;
};

/* `is_read` is false if reading the chunk has failed. After another's failure it does nothing. */
static bool write_in_turn(struct copy *copy, uint64_t offset, struct qfs_pieces pieces,
                          bool is_read, GError **error)
{
    QFS_LOCK_SCOPE(&copy->lock);
    bool ok = is_read;

    while (copy->written != offset && !copy->has_failed)
        pthread_cond_wait(&copy->turn_ended, &copy->lock);
    for (int i = 0; ok && i < pieces.count && !copy->has_failed; i++) {
        ok = qfs_output_write(copy->output, pieces.iov[i].iov_base, pieces.iov[i].iov_len, error);
        copy->written += ok ? pieces.iov[i].iov_len : 0;
    }
    copy->has_failed |= !ok;
    qfs_progress_update(&copy->progress, copy->written);
    pthread_cond_broadcast(&copy->turn_ended);
    return ok;
}

static bool export_chunk(void *context, void *reader, uint64_t index, GError **error)
{
    struct copy *copy = context;
    uint64_t offset = index * CHUNK_SIZE;
    struct qfs_pieces pieces;
    bool is_read =
        qfs_reader_read(reader, copy->keyed, offset,
                        MIN(CHUNK_SIZE, copy->keyed->view->size - offset), &pieces, error);
    bool ok = write_in_turn(copy, offset, pieces, is_read, error);

    qfs_reader_release(reader);
    return ok;
}

static void *new_reader(void *context)
{
    return qfs_reader_new(((struct copy *)context)->engine, CHUNK_SIZE);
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
        .keyed = opened->keyed,
        .output = output,
        .lock = PTHREAD_MUTEX_INITIALIZER,
        .turn_ended = PTHREAD_COND_INITIALIZER,
        .progress = qfs_progress_begin(opened->keyed->view->size),
    };
    struct qfs_parallel_loop loop = {qfs_size_divide_up(opened->keyed->view->size, CHUNK_SIZE),
                                     engine->threads,
                                     &copy,
                                     export_chunk,
                                     new_reader,
                                     (GDestroyNotify)qfs_reader_free};
    bool ok = qfs_parallel_for(&loop, error);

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
