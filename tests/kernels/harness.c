#include "tests/kernels/harness.h"

#include "codec/kernel/code.h"
#include "codec/kernel/method.h"
#include "codec/kernel/sample.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

enum {
    FENCE = 256,
    POISON = 0xA5,
};

struct contestant {
    const char *label;
    harness_run_fn *run;
    const void *context;
};

void harness_run_level(const void *level, const struct qfs_job *job, const void *input,
                       void *output)
{
    qfs_cpu_run(level, job, input, output);
}

static uint8_t *poisoned(size_t size)
{
    void *buffer;

    if (posix_memalign(&buffer, QFS_SLICE_ALIGNMENT, size) != 0)
        abort();
    return memset(buffer, POISON, size);
}

typedef void fill_fn(const struct qfs_job *job, void *input, uint64_t seed);

/* Scales that are powers of two. Some seeds give both ends of the range, or one that is not. */
static void fill_powers_of_two(const struct qfs_job *job, void *input, uint64_t seed)
{
    static const struct {
        uint32_t least, count, stray_bit;
    } kinds[] = {{120, 8}, {0, 64}, {192, 64}, {100, 65}, {120, 8, 1}, {120, 8, 1U << 31}};
    size_t kind = seed % (sizeof kinds / sizeof *kinds);
    uint32_t *scales = (uint32_t *)((char *)input + job->slices[1].at);
    size_t count = job->slices[1].size / sizeof *scales;

    qfs_sample_fill_wild(job, input, seed);
    for (size_t i = 0; i < count; i++)
        scales[i] = (kinds[kind].least + (scales[i] >> 8) % kinds[kind].count) << 23;
    scales[count - 1] |= kinds[kind].stray_bit;
}

/* Columns in every group of an act-order matrix, and a few in one that does not exist. */
static void fill_groups(const struct qfs_job *job, void *input, uint64_t seed)
{
    uint32_t *groups = (uint32_t *)((char *)input + job->slices[3].at);

    (seed % 2 ? qfs_sample_fill_wild : qfs_sample_fill_tame)(job, input, seed);
    for (size_t i = 0; i < job->slices[3].size / sizeof *groups; i++)
        groups[i] %= job->method.rates[1].bytes / (uint32_t)sizeof(float) + 1;
}

/*
 * Sets F16s that are `stride` bytes apart to each end of their range in turn, `repeats` at a time,
 * and leaves every twelfth turn as it is. The seed says which comes first.
 */
static void set_extreme_halves(uint8_t *first, size_t count, size_t stride, size_t repeats,
                               uint64_t seed)
{
    static const uint16_t extremes[] = {0x0000, 0x8000, 0x0001, 0x83FF, 0x0400, 0x7BFF,
                                        0xFBFF, 0x7C00, 0xFC00, 0x7C01, 0xFFFF};
    const size_t kinds = sizeof extremes / sizeof *extremes;

    for (size_t i = 0; i < count; i++) {
        size_t kind = (i / repeats + seed) % (kinds + 1);

        if (kind < kinds)
            memcpy(first + i * stride, &extremes[kind], sizeof *extremes);
    }
}

/* A block begins with its scale and its minimum. */
static void fill_q4_k(const struct qfs_job *job, void *input, uint64_t seed)
{
    size_t stride = job->method.rates[0].bytes;

    qfs_sample_fill_wild(job, input, seed);
    set_extreme_halves(input, job->units, stride, job->units, seed);
    set_extreme_halves((uint8_t *)input + sizeof(uint16_t), job->units, stride, 1, seed);
}

/* A block ends with its scale. */
static void fill_q6_k(const struct qfs_job *job, void *input, uint64_t seed)
{
    size_t stride = job->method.rates[0].bytes;

    qfs_sample_fill_wild(job, input, seed);
    set_extreme_halves((uint8_t *)input + stride - sizeof(uint16_t), job->units, stride, 1, seed);
}

static void fill_turbo2(const struct qfs_job *job, void *input, uint64_t seed)
{
    qfs_sample_fill_wild(job, input, seed);
    set_extreme_halves((uint8_t *)input + job->slices[1].at, job->units, sizeof(uint16_t), 1, seed);
}

/*
 * The ends of F32's range, of F16's and of the FP8 shortcut's, and ties of both 16-bit types. Three
 * at the end are not finite.
 */
static const float extreme_floats[] = {0.0F,
                                       -0.0F,
                                       0x1p-149F,
                                       -0x1.234p-130F,
                                       0x1.234p-126F,
                                       0x1.235p-120F,
                                       0x1p-100F,
                                       0x1.000002p-100F,
                                       0x1.01p0F,
                                       0x1.002p0F,
                                       -0x1.006p-7F,
                                       0x1p-25F,
                                       -0x1.8p-20F,
                                       0x1.FFEp15F,
                                       -0x1.03p-7F,
                                       -0x1.FFFFFEp99F,
                                       0x1p100F,
                                       0x1.234p120F,
                                       0x1.FFFFFEp127F,
                                       INFINITY,
                                       -INFINITY,
                                       NAN};

/* Makes each F32 of an operand one of those, as its own bits choose. */
static void set_extreme_floats(const struct qfs_job *job, void *input, int operand, bool are_finite)
{
    size_t kinds = sizeof extreme_floats / sizeof *extreme_floats - (are_finite ? 3 : 0);
    uint32_t *words = (uint32_t *)((char *)input + job->slices[operand].at);

    for (size_t i = 0; i < job->slices[operand].size / sizeof *words; i++)
        memcpy(&words[i], &extreme_floats[(words[i] >> 8) % kinds], sizeof *words);
}

/* Most seeds give no code that is NaN. */
static void fill_e4m3(const struct qfs_job *job, void *input, uint64_t seed)
{
    uint8_t *codes = input;

    qfs_sample_fill_wild(job, input, seed);
    for (size_t i = 0; seed % 4 && i < job->values; i++)
        codes[i] = (codes[i] & 0x7F) == 0x7F ? codes[i] - 1 : codes[i];
    set_extreme_floats(job, input, 1, false);
}

/* By its seed, the scales are finite, or the offsets, or both. */
static void fill_extreme_groups(const struct qfs_job *job, void *input, uint64_t seed)
{
    fill_groups(job, input, seed);
    set_extreme_floats(job, input, 1, seed % 3 != 1);
    set_extreme_floats(job, input, 2, seed % 3 != 2);
}

static struct qfs_sample stored_type(const char *name)
{
    struct qfs_sample sample = {name};

    if (!qfs_method_for_type(name, &sample.method))
        abort();
    return sample;
}

static bool check_job(const struct contestant *contestant, const char *name,
                      const struct qfs_job *job, fill_fn *fill, unsigned seed)
{
    size_t size = FENCE + qfs_job_output_size(job) + FENCE;
    uint8_t *input = poisoned(job->input_size);
    uint8_t *expected = poisoned(size);
    uint8_t *actual = poisoned(size);
    size_t at = 0;

    fill(job, input, seed);
    qfs_cpu_run(qfs_cpu_select("scalar"), job, input, expected + FENCE);
    /* Bytes outside the slices must not matter. */
    for (int i = 0; i < QFS_OPERANDS_MAX; i++) {
        size_t end = job->slices[i].at + job->slices[i].size;
        size_t next = i + 1 < QFS_OPERANDS_MAX ? job->slices[i + 1].at : job->input_size;

        memset(input + end, POISON, next - end);
    }
    memset(expected, POISON, FENCE);
    memset(expected + size - FENCE, POISON, FENCE);
    contestant->run(contestant->context, job, input, actual + FENCE);
    while (at < size && actual[at] == expected[at])
        at++;
    if (at < size)
        printf("FAILED %s %s: %u values as %s, seed %u: byte %td is %02x, not %02x\n",
               contestant->label, name, job->values, qfs_output_name(job->output), seed,
               (ptrdiff_t)at - FENCE, actual[at], expected[at]);
    free(input);
    free(expected);
    free(actual);
    return at == size;
}

static bool check_method(const struct contestant *contestant, const struct qfs_sample *sample)
{
    static const uint32_t lengths[] = {1,  31,  32,   33,   63,    64,
                                       65, 129, 1000, 4097, 16385, UINT32_MAX};
    const struct qfs_method *method = &sample->method;
    uint32_t stride = qfs_job_stride(method);
    /* A stored type has only whole blocks; other methods may end anywhere. */
    uint32_t step = method->rates[1].bytes ? 1 : method->rates[0].values;
    unsigned seed = 1;

    for (size_t i = 0; i < sizeof lengths / sizeof *lengths; i++) {
        uint32_t values = lengths[i] > stride ? stride : (lengths[i] + step - 1) / step * step;

        for (enum qfs_output output = QFS_OUTPUT_BF16; output <= QFS_OUTPUT_F32; output++) {
            struct qfs_job job = qfs_job_cut(method, (uint64_t)i * 40001 * stride, values, output);
            fill_fn *fill = (i + output) % 3 ? qfs_sample_fill_wild : qfs_sample_fill_tame;

            if (!check_job(contestant, sample->name, &job, fill, seed++))
                return false;
        }
    }
    return true;
}

/* Random bytes and odd lengths seldom make the jobs that shortcuts take, or hand back. */
static void check_shortcuts(const struct contestant *contestant, struct harness_tally *tally)
{
    const struct qfs_code two = {QFS_CODE_UNSIGNED, 2};
    const struct qfs_code three = {QFS_CODE_UNSIGNED, 3};
    const struct qfs_code four = {QFS_CODE_SIGNED, 4};
    const struct qfs_code biased = {QFS_CODE_UNSIGNED, 4, 130};
    const struct qfs_code e2m1 = {QFS_CODE_E2M1, 4};
    const struct qfs_code e4m3 = {QFS_CODE_E4M3, 8};
    const struct {
        struct qfs_sample sample;
        fill_fn *fill;
    } cases[] = {
        {{"INT4/256", qfs_method_matrix(four, 4, 256, QFS_OFFSET_ADDED)}, qfs_sample_fill_wild},
        {{"UINT2/128", qfs_method_matrix(two, 2, 128, QFS_OFFSET_SUBTRACTED)},
         qfs_sample_fill_wild},
        {{"E2M1/128", qfs_method_matrix(e2m1, 4, 128, QFS_OFFSET_NONE)}, qfs_sample_fill_wild},
        {{"E2M1/32 by E8M0", qfs_method_matrix(e2m1, 4, 32, QFS_OFFSET_NONE)}, fill_powers_of_two},
        {{"act-order/4", qfs_method_act_order(four, 4, 896, 7)}, fill_groups},
        {{"act-order/4", qfs_method_act_order(four, 4, 416, 5)}, fill_extreme_groups},
        {{"act-order/4 biased", qfs_method_act_order(biased, 4, 416, 5)}, fill_groups},
        {{"act-order/3", qfs_method_act_order(three, 3, 1056, 66)}, fill_groups},
        {stored_type("Q4_K"), fill_q4_k},
        {stored_type("Q6_K"), fill_q6_k},
        {{"E4M3/128", qfs_method_matrix(e4m3, 8, 128, QFS_OFFSET_NONE)}, fill_e4m3},
        {{"E4M3/384", qfs_method_matrix(e4m3, 8, 384, QFS_OFFSET_NONE)}, fill_e4m3},
        {{"turbo2bit", qfs_method_turbo2(128, 128)}, fill_turbo2},
    };

    for (size_t i = 0; i < sizeof cases / sizeof *cases; i++) {
        const struct qfs_method *method = &cases[i].sample.method;
        /* A stored type has only whole blocks. */
        uint32_t step = method->rates[1].bytes ? 64 : method->unit_values;
        bool ok = true;

        for (uint32_t turn = 0; ok && turn < 12 * QFS_OUTPUT_TYPES; turn++) {
            uint32_t seed = turn / QFS_OUTPUT_TYPES;
            struct qfs_job job =
                qfs_job_cut(method, (uint64_t)seed * 2 * step, seed % 5 ? 8192 : 8192 + step,
                            turn % QFS_OUTPUT_TYPES);

            ok = check_job(contestant, cases[i].sample.name, &job, cases[i].fill, seed);
        }
        *(ok ? &tally->passed : &tally->failed) += 1;
    }
}

void harness_check(const char *label, harness_run_fn *run, const void *context,
                   struct harness_tally *tally)
{
    const struct contestant contestant = {label, run, context};
    const struct qfs_sample odd[] = {
        {"INT4/1", qfs_method_int4(1)},
        {"INT4/7", qfs_method_int4(7)},
        {"INT4/96", qfs_method_int4(96)},
        {"INT4/max", qfs_method_int4(QFS_GROUP_MAX)},
        {"INT8/1", qfs_method_int8(1, -3)},
        {"INT8/50", qfs_method_int8(50, 1.0F / 127)},
        {"INT8/max", qfs_method_int8(QFS_GROUP_MAX, 1.0F / 127)},
        {"FP4/48 nested", qfs_method_bnb4_nested(QFS_BNB4_FP4, 48, 3, -1.5F)},
        {"INT5/7",
         qfs_method_matrix((struct qfs_code){QFS_CODE_SIGNED, 5}, 5, 7, QFS_OFFSET_ADDED)},
        {"UINT1/1",
         qfs_method_matrix((struct qfs_code){QFS_CODE_UNSIGNED, 1}, 8, 1, QFS_OFFSET_SUBTRACTED)},
        {"UINT4/48",
         qfs_method_matrix((struct qfs_code){QFS_CODE_UNSIGNED, 4}, 4, 48, QFS_OFFSET_SUBTRACTED)},
        {"E5M2/80", qfs_method_matrix((struct qfs_code){QFS_CODE_E5M2, 8}, 8, 80, QFS_OFFSET_NONE)},
        {"E4M3/16",
         qfs_method_matrix((struct qfs_code){QFS_CODE_E4M3, 8}, 8, 16, QFS_OFFSET_SUBTRACTED)},
        {"UINT7/32",
         qfs_method_matrix((struct qfs_code){QFS_CODE_UNSIGNED, 7}, 7, 32, QFS_OFFSET_NONE)},
        {"UINT1/16",
         qfs_method_matrix((struct qfs_code){QFS_CODE_UNSIGNED, 1}, 1, 16, QFS_OFFSET_ADDED)},
        {"INT4/16", qfs_method_int4(16)},
        {"act-order/50", qfs_method_act_order((struct qfs_code){QFS_CODE_UNSIGNED, 3}, 8, 50, 3)},
        {"act-order/max", qfs_method_act_order((struct qfs_code){QFS_CODE_SIGNED, 8}, 8,
                                               QFS_ACT_ORDER_COLUMNS_MAX, 1000)},
        {"turbo2bit/4", qfs_method_turbo2(4, 4)},
        {"turbo2bit/20", qfs_method_turbo2(20, 32)},
        {"turbo2bit/516", qfs_method_turbo2(516, QFS_TRANSFORM_MAX)},
    };
    struct qfs_sample sample;

    for (size_t i = 0; qfs_sample_get(i, &sample); i++) {
        *(check_method(&contestant, &sample) ? &tally->passed : &tally->failed) += 1;
        if (qfs_method_for_type(sample.name, &sample.method)) {
            sample.method = qfs_method_scaled(sample.method, -0.37F);
            *(check_method(&contestant, &sample) ? &tally->passed : &tally->failed) += 1;
        }
    }
    for (size_t i = 0; i < sizeof odd / sizeof *odd; i++)
        *(check_method(&contestant, &odd[i]) ? &tally->passed : &tally->failed) += 1;
    check_shortcuts(&contestant, tally);
}

double harness_now(void)
{
    struct timespec now;

    clock_gettime(CLOCK_MONOTONIC, &now);
    return (double)now.tv_sec + (double)now.tv_nsec * 1e-9;
}

double harness_time(harness_run_fn *run, const void *context, const struct qfs_method *method,
                    enum qfs_output type)
{
    enum {
        ROUNDS = 15,
        REPEATS = 20
    };
    struct qfs_job job = qfs_job_cut(method, 0, qfs_job_stride(method), type);
    uint8_t *input = poisoned(job.input_size);
    uint8_t *output = poisoned(qfs_job_output_size(&job));
    double best = 0;

    qfs_sample_fill_tame(&job, input, 1);
    /* No real weight is NaN. */
    for (size_t i = 0; method->kernel == QFS_KERNEL_MATRIX_FP8 && i < job.values; i++)
        input[i] &= 0xFE;
    for (int round = 0; round < ROUNDS; round++) {
        double start = harness_now();

        for (int i = 0; i < REPEATS; i++)
            run(context, &job, input, output);
        double rate = (double)qfs_job_output_size(&job) * REPEATS / (harness_now() - start) / 1e9;

        best = rate > best ? rate : best;
    }
    free(input);
    free(output);
    return best;
}
