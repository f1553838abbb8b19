/*
 * Times each kernel on one core beside ggml and memcpy, and prints a JSON object for each. Every
 * contestant streams its input from RAM into one reused block, as a read does.
 *
 * Usage: bench_kernels path/to/libggml-base.so
 */
#include "codec/kernel/sample.h"
#include "tests/kernels/harness.h"

#include <ctype.h>
#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum {
    POOL_SIZE = 192 << 20,
    BLOCKS_PER_ROUND = 160,
    ROUNDS = 9,
    ROW = 4096,
    LEVELS_MAX = 4,
};

typedef void to_float_fn(const void *blocks, float *values, int64_t count);
typedef void to_bf16_fn(const float *values, uint16_t *rounded, int64_t count);

struct ggml {
    to_float_fn *to_float; /* NULL for F32 */
    to_bf16_fn *to_bf16;
};

struct contestant {
    const char *name;
    harness_run_fn *run;
    const void *context;
    size_t input_size;
    double best;
};

/* A row at a time, so that ggml's f32 values stay in the first-level cache. */
static void run_ggml(const void *context, const struct qfs_job *job, const void *input,
                     void *output)
{
    const struct ggml *ggml = context;
    float row[ROW];

    for (size_t at = 0; at < job->values; at += ROW) {
        const void *blocks = (const char *)input + qfs_rate_offset(job->method.rates[0], at);

        if (ggml->to_float)
            ggml->to_float(blocks, row, ROW);
        ggml->to_bf16(ggml->to_float ? row : blocks, (uint16_t *)output + at, ROW);
    }
}

static void run_memcpy(const void *context, const struct qfs_job *job, const void *input,
                       void *output)
{
    memcpy(output, input, qfs_job_output_size(job));
}

static bool find_ggml(void *library, const char *type, struct ggml *ggml)
{
    char symbol[64];

    /* ggml writes a type's name in lower case, except for a K. */
    snprintf(symbol, sizeof symbol, "dequantize_row_%s", type);
    for (char *letter = symbol; *letter; letter++)
        *letter = (char)(*letter == 'K' ? 'K' : tolower(*letter));
    ggml->to_float =
        (to_float_fn *)dlsym(library, strcmp(type, "F16") == 0 ? "ggml_fp16_to_fp32_row" : symbol);
    ggml->to_bf16 = (to_bf16_fn *)dlsym(library, "ggml_fp32_to_bf16_row");
    return ggml->to_float || strcmp(type, "F32") == 0;
}

/* Moves on through the pool, which is several times larger than any cache. */
static void time_round(struct contestant *contestant, const struct qfs_job *job, const char *pool,
                       void *output)
{
    static size_t at;
    double start = harness_now();

    for (int i = 0; i < BLOCKS_PER_ROUND; i++, at += contestant->input_size) {
        if (at + contestant->input_size > POOL_SIZE)
            at = 0;
        contestant->run(contestant->context, job, pool + at, output);
    }

    double rate =
        (double)qfs_job_output_size(job) * BLOCKS_PER_ROUND / (harness_now() - start) / 1e9;

    contestant->best = rate > contestant->best ? rate : contestant->best;
}

static void compare(const struct qfs_sample *sample, void *library, const char *pool, void *output)
{
    struct qfs_job job =
        qfs_job_cut(&sample->method, 0, qfs_job_stride(&sample->method), QFS_OUTPUT_BF16);
    struct contestant all[LEVELS_MAX + 2] = {
        {"memcpy", run_memcpy, NULL, QFS_JOB_VALUES_MAX * sizeof(uint16_t)}};
    size_t count = 1;
    size_t level_count;
    const struct qfs_cpu_level *levels = qfs_cpu_levels(&level_count);
    struct ggml ggml;

    if (find_ggml(library, sample->name, &ggml))
        all[count++] = (struct contestant){"ggml", run_ggml, &ggml, job.input_size};
    for (size_t i = 1; i < level_count; i++)
        all[count++] =
            (struct contestant){levels[i].name, harness_run_level, &levels[i], job.input_size};
    for (size_t turn = 0; turn < ROUNDS * count; turn++)
        time_round(&all[turn % count], &job, pool, output);

    printf("{\"kernel\": \"%s\"", sample->name);
    for (size_t i = 0; i < count; i++)
        printf(", \"%s\": %.2f", all[i].name, all[i].best);
    printf("}\n");
}

int main(int argc, char **argv)
{
    void *library = argc == 2 ? dlopen(argv[1], RTLD_NOW) : NULL;

    if (!library) {
        fprintf(stderr, "usage: %s path/to/libggml-base.so\n", argv[0]);
        return 2;
    }

    char *pool = aligned_alloc(QFS_SLICE_ALIGNMENT, POOL_SIZE);
    void *output = aligned_alloc(QFS_SLICE_ALIGNMENT, QFS_JOB_VALUES_MAX * sizeof(uint16_t));
    struct qfs_sample sample;

    if (!pool || !output)
        abort();
    qfs_sample_fill_tame(&(struct qfs_job){.input_size = POOL_SIZE}, pool, 1);
    for (size_t i = 0; qfs_sample_get(i, &sample); i++)
        compare(&sample, library, pool, output);
    free(pool);
    free(output);
    return 0;
}
