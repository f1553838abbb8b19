#include "codec/tensor/fetch.h"

#include "codec/kernel/cpu.h"
#include "codec/tensor/gather.h"

#include <string.h>

struct operand {
    const struct qfs_span *span;
    const struct qfs_derived_cache *cache;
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

    if (rows->woven) {
        uint64_t within = row % rows->per_head;

        if (within < rows->woven)
            row += within / 2 + within % 2 * (rows->woven / 2) - within;
    } else if (rows->per_head) {
        uint64_t half = rows->per_head / 2;
        uint64_t within = row % rows->per_head;

        row += 2 * (within % half) + within / half - within;
    }
    return recipe->first + row * rows->stride + at % rows->length;
}

static bool read_operand(const void *from, void *buffer, size_t size, uint64_t offset,
                         GError **error)
{
    const struct operand *operand = from;

    return qfs_span_read(operand->span, operand->cache, buffer, size, offset, error);
}

static bool read_slice(const struct qfs_recipe *recipe, struct operand operand,
                       struct qfs_rate rate, uint64_t at, char *slice, size_t size, GError **error)
{
    uint64_t length = recipe->rows.length;

    if (!rate.values || qfs_recipe_is_one_stretch(recipe))
        return read_operand(&operand, slice, size, qfs_rate_offset(rate, recipe->first + at),
                            error);

    struct qfs_gathering gathering = {.read = read_operand, .from = &operand, .output = slice};
    size_t row_size = qfs_rate_offset(rate, length);
    size_t piece = row_size - qfs_rate_offset(rate, at % length);

    for (size_t done = 0; done < size;
         done += piece, piece = row_size, at += length - at % length) {
        if (!qfs_gathering_add(&gathering, qfs_rate_offset(rate, stored_position(recipe, at)),
                               MIN(piece, size - done), error))
            return false;
    }
    return qfs_gathering_flush(&gathering, error);
}

bool qfs_recipe_verify(const struct qfs_recipe *recipe, GError **error)
{
    const struct qfs_span *spans = recipe->operands;

    for (int i = 0; i < QFS_OPERANDS_MAX && spans[i].source; i++) {
        if ((i == 0 || spans[i].source != spans[i - 1].source) &&
            !qfs_source_verify(spans[i].source, error))
            return false;
    }
    return true;
}

bool qfs_recipe_fetch_from(const struct qfs_recipe *recipe, uint64_t at, const struct qfs_job *job,
                           int operand, const struct qfs_derived_cache *cache, void *input,
                           GError **error)
{
    const struct qfs_span *spans = recipe->operands;

    for (int i = operand; i < QFS_OPERANDS_MAX && spans[i].source; i++) {
        const struct qfs_slice *slice = &job->slices[i];
        char *bytes = (char *)input + (slice->at - job->slices[operand].at);
        bool is_last = i + 1 == QFS_OPERANDS_MAX || !spans[i + 1].source;
        uint32_t end = is_last ? job->input_size : job->slices[i + 1].at;

        if (!read_slice(recipe, (struct operand){&spans[i], cache}, job->method.rates[i], at, bytes,
                        slice->size, error))
            return false;
        memset(bytes + slice->size, 0, end - slice->at - slice->size);
    }
    return qfs_recipe_verify(recipe, error);
}

bool qfs_recipe_fetch(const struct qfs_recipe *recipe, uint64_t at, const struct qfs_job *job,
                      const struct qfs_derived_cache *cache, void *input, GError **error)
{
    return qfs_recipe_fetch_from(recipe, at, job, 0, cache, input, error);
}

/* Rows that are cached may come from all over their tensor, so the first ask for all of it. */
static void request_derived(const struct qfs_derived *derived, uint64_t from, uint64_t to)
{
    const struct qfs_place *stored = &derived->stored;
    double ratio = (double)stored->size / (double)(derived->rows * derived->row_bytes);

    if (!derived->cached_bytes)
        qfs_source_request(stored->source, stored->offset + (uint64_t)((double)from * ratio),
                           (uint64_t)((double)(to - from) * ratio));
    else if (from == 0)
        qfs_source_request(stored->source, stored->offset, stored->size);
}

void qfs_recipe_request(const struct qfs_recipe *recipe, uint64_t start, uint64_t end)
{
    /* The first rows of a transposed matrix take values from all of it. */
    if (recipe->transposed_from && start > 0)
        return;
    if (recipe->transposed_from)
        end = recipe->values;
    for (int i = 0; i < QFS_OPERANDS_MAX && recipe->operands[i].source; i++) {
        struct qfs_rate rate = recipe->method.rates[i];
        uint64_t from = qfs_rate_offset(rate, recipe->first + start);
        uint64_t to = qfs_rate_offset(rate, recipe->first + end) + rate.bytes;

        const struct qfs_span *span = &recipe->operands[i];

        if (span->derived)
            request_derived(span->derived, from, to);
        else
            qfs_source_request(span->source, span->offset + from, to - from);
    }
}

bool qfs_recipe_floats(const struct qfs_recipe *recipe, uint64_t at, uint32_t values, float *floats,
                       GError **error)
{
    struct qfs_job job = qfs_recipe_job(recipe, at, values, QFS_OUTPUT_F32);
    void *input = g_aligned_alloc(1, job.input_size, QFS_SLICE_ALIGNMENT);
    bool ok = qfs_recipe_fetch(recipe, at, &job, NULL, input, error);
    const struct qfs_cpu_level *cpu = qfs_cpu_select(g_getenv("QFS_CPU"));

    if (ok)
        qfs_cpu_run(cpu ? cpu : qfs_cpu_select("scalar"), &job, input, floats);
    g_aligned_free(input);
    return ok;
}
