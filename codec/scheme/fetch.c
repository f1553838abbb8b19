#include "codec/scheme/fetch.h"

#include "codec/kernel/cpu.h"
#include "codec/scheme/rearrange.h"

#include <string.h>

enum {
    /* Copying this many bytes in vain takes as long as another call to the kernel. */
    GAP_MAX = 4096,
    SPAN_MAX = 64 << 10,
    PIECES_MAX = 256,
};

/* Pieces of a source that lie close together, in ascending order, and are read with one call. */
struct gathering {
    const struct qfs_source *source;
    char *output; /* where the first goes; the rest follow it */
    uint64_t start, end;
    unsigned count;
    struct {
        uint32_t from_start, size;
    } pieces[PIECES_MAX];
};

struct qfs_job qfs_recipe_job(const struct qfs_recipe *recipe, uint64_t at, uint32_t values,
                              enum qfs_output output)
{
    return qfs_job_cut(&recipe->method, recipe->first + at, values, output);
}

/* Where in the operands the recipe's value `at` is stored. */
static uint64_t stored_position(const struct qfs_recipe *recipe, uint64_t at)
{
    const struct qfs_rows *rows = &recipe->rows;

    if (rows->length == 0)
        return recipe->first + at;

    uint64_t row = at / rows->length;

    if (rows->per_head) {
        uint64_t half = rows->per_head / 2;
        uint64_t within = row % rows->per_head;

        row += 2 * (within % half) + within / half - within;
    }
    return recipe->first + row * rows->stride + at % rows->length;
}

static bool flush(struct gathering *gathering, GError **error)
{
    char span[SPAN_MAX];
    char *target = gathering->count == 1 ? gathering->output : span;

    if (!qfs_source_read(gathering->source, target, gathering->end - gathering->start,
                         gathering->start, error))
        return false;
    for (unsigned i = 0; i < gathering->count; gathering->output += gathering->pieces[i++].size) {
        if (target == span)
            memcpy(gathering->output, span + gathering->pieces[i].from_start,
                   gathering->pieces[i].size);
    }
    gathering->count = 0;
    return true;
}

static bool gather(struct gathering *gathering, uint64_t offset, size_t size, GError **error)
{
    bool is_near = offset >= gathering->end && offset - gathering->end <= GAP_MAX &&
                   offset + size - gathering->start <= SPAN_MAX && gathering->count < PIECES_MAX;

    if (gathering->count > 0 && !is_near && !flush(gathering, error))
        return false;
    if (gathering->count == 0)
        gathering->start = offset;
    gathering->end = offset + size;
    gathering->pieces[gathering->count].from_start = (uint32_t)(offset - gathering->start);
    gathering->pieces[gathering->count++].size = (uint32_t)size;
    return true;
}

static bool read_slice(const struct qfs_recipe *recipe, int operand, uint64_t at, char *slice,
                       size_t size, GError **error)
{
    struct qfs_span span = recipe->operands[operand];
    struct qfs_rate rate = recipe->method.rates[operand];
    uint64_t length = recipe->rows.length;

    if (!rate.values || !length || (length == recipe->rows.stride && !recipe->rows.per_head))
        return qfs_source_read(span.source, slice, size,
                               span.offset + qfs_rate_offset(rate, recipe->first + at), error);

    struct gathering gathering = {.source = span.source, .output = slice};
    size_t row_size = qfs_rate_offset(rate, length);
    size_t piece = row_size - qfs_rate_offset(rate, at % length);

    for (size_t done = 0; done < size;
         done += piece, piece = row_size, at += length - at % length) {
        if (!gather(&gathering, span.offset + qfs_rate_offset(rate, stored_position(recipe, at)),
                    MIN(piece, size - done), error))
            return false;
    }
    return size == 0 || flush(&gathering, error);
}

bool qfs_recipe_fetch(const struct qfs_recipe *recipe, uint64_t at, const struct qfs_job *job,
                      void *input, GError **error)
{
    const struct qfs_span *spans = recipe->operands;

    for (int i = 0; i < QFS_OPERANDS_MAX && spans[i].source; i++) {
        const struct qfs_slice *slice = &job->slices[i];
        bool is_last = i + 1 == QFS_OPERANDS_MAX || !spans[i + 1].source;
        uint32_t end = is_last ? job->input_size : job->slices[i + 1].at;

        if (!read_slice(recipe, i, at, (char *)input + slice->at, slice->size, error))
            return false;
        if ((is_last || spans[i + 1].source != spans[i].source) &&
            !qfs_source_verify(spans[i].source, error))
            return false;
        memset((char *)input + slice->at + slice->size, 0, end - slice->at - slice->size);
    }
    return true;
}

void qfs_recipe_request(const struct qfs_recipe *recipe, uint64_t start, uint64_t end)
{
    for (int i = 0; i < QFS_OPERANDS_MAX && recipe->operands[i].source; i++) {
        struct qfs_rate rate = recipe->method.rates[i];
        uint64_t from = qfs_rate_offset(rate, recipe->first + start);
        uint64_t to = qfs_rate_offset(rate, recipe->first + end) + rate.bytes;

        qfs_request_pages(recipe->operands[i].source->fd, recipe->operands[i].offset + from,
                          to - from);
    }
}

GArray *qfs_tensor_floats(const struct qfs_tensor *tensor, GError **error)
{
    struct qfs_recipe recipe;

    if (!qfs_tensor_sole_recipe(tensor, &recipe, error))
        return NULL;
    if (recipe.values > qfs_job_stride(&recipe.method))
        return qfs_null(qfs_fail(error, "it is too large for what it should hold"));

    struct qfs_job job = qfs_recipe_job(&recipe, 0, (uint32_t)recipe.values, QFS_OUTPUT_F32);
    GArray *floats = g_array_set_size(g_array_new(FALSE, FALSE, sizeof(float)), job.values);
    void *input = g_aligned_alloc(1, job.input_size, QFS_SLICE_ALIGNMENT);

    if (qfs_recipe_fetch(&recipe, 0, &job, input, error))
        qfs_cpu_run(qfs_cpu_select("scalar"), &job, input, floats->data);
    else
        g_clear_pointer(&floats, g_array_unref);
    g_aligned_free(input);
    return floats;
}
