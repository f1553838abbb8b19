#include "codec/base/parallel_for.h"
#include "codec/base/scope.h"
#include "codec/base/size.h"
#include "codec/view/block.h"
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
    const struct qfs_view *view;
    struct qfs_output_file *output;

    pthread_mutex_t lock;
    pthread_cond_t turn_ended;
    uint64_t written;
    struct qfs_progress progress;
    bool has_failed;
};

/* Each thread's own. */
struct scratch {
    struct qfs_reader *reader;
    char *chunk;
};

/* `chunk` is NULL if decoding it has failed. After another's failure it does nothing. */
static bool write_in_turn(struct copy *copy, uint64_t start, uint64_t end, const char *chunk,
                          GError **error)
{
    QFS_LOCK_SCOPE(&copy->lock);

    while (copy->written != start && !copy->has_failed)
        pthread_cond_wait(&copy->turn_ended, &copy->lock);

    bool ok =
        chunk && (copy->has_failed || qfs_output_write(copy->output, chunk, end - start, error));

    copy->has_failed |= !ok;
    if (!copy->has_failed)
        copy->written = end;
    qfs_progress_update(&copy->progress, copy->written);
    pthread_cond_broadcast(&copy->turn_ended);
    return ok;
}

/* Chunks meet where blocks do, so beside a long block some are empty. */
static bool export_chunk(void *context, void *pointer, uint64_t index, GError **error)
{
    struct copy *copy = context;
    const struct scratch *scratch = pointer;
    uint64_t start = qfs_block_boundary(copy->view, index * CHUNK_SIZE);
    uint64_t end = qfs_block_boundary(copy->view, (index + 1) * CHUNK_SIZE);

    if (start == end)
        return true;
    qfs_reader_request_ahead(copy->view, start, end - start);

    bool is_decoded =
        qfs_reader_fill(scratch->reader, copy->view, start, end - start, scratch->chunk, error);

    return write_in_turn(copy, start, end, is_decoded ? scratch->chunk : NULL, error);
}

static void *scratch_new(void *context)
{
    struct scratch scratch = {
        qfs_reader_new(((struct copy *)context)->engine, 0),
        g_aligned_alloc(1, CHUNK_SIZE + QFS_BLOCK_BYTES_MAX, QFS_SLICE_ALIGNMENT)};

    return g_memdup2(&scratch, sizeof scratch);
}

static void scratch_free(void *pointer)
{
    struct scratch *scratch = pointer;

    qfs_reader_free(scratch->reader);
    g_aligned_free(scratch->chunk);
    g_free(scratch);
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
        .view = opened->keyed->view,
        .output = output,
        .lock = PTHREAD_MUTEX_INITIALIZER,
        .turn_ended = PTHREAD_COND_INITIALIZER,
        .progress = qfs_progress_begin(opened->keyed->view->size),
    };
    struct qfs_parallel_loop loop = {qfs_size_divide_up(copy.view->size, CHUNK_SIZE),
                                     engine->threads,
                                     &copy,
                                     export_chunk,
                                     scratch_new,
                                     scratch_free};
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
