/* The one rounding to bf16 or f16, at every level that this CPU runs. */
#include "codec/kernel/cpu.h"
#include "codec/kernel/method.h"
#include "codec/kernel/sample.h"
#include "tests/unit/support.h"

#include <math.h>

enum {
    THE_NAN = 0x7FC0,
    THE_F16_NAN = 0x7E00,
    HALVES = 1 << 16,
};

static _Alignas(QFS_SLICE_ALIGNMENT) uint8_t input[QFS_JOB_INPUT_MAX];
static uint16_t rounded[QFS_JOB_VALUES_MAX];
static uint16_t as_f16[QFS_JOB_VALUES_MAX];
static float unrounded[QFS_JOB_VALUES_MAX];

static double magnitude_of(uint32_t bf16)
{
    int exponent = (int)(bf16 >> 7 & 0xFF);

    return ldexp((bf16 & 0x7F) + (exponent ? 0x80 : 0), MAX(exponent, 1) - 134);
}

/* Measures the distance to both neighbours, and so shares no trick with the kernels. */
static uint16_t nearest_bf16(float value)
{
    uint32_t bits;

    memcpy(&bits, &value, sizeof bits);
    if (!isfinite(value))
        return (uint16_t)(isnan(value) ? THE_NAN : bits >> 16);

    uint32_t inner = bits >> 16;
    double down = fabs((double)value) - magnitude_of(inner);
    double up = magnitude_of(inner + 1) - fabs((double)value);

    return (uint16_t)(up < down || (up == down && inner % 2) ? inner + 1 : inner);
}

/* Counts in the steps that an f16 of its size has. */
static uint16_t nearest_f16(float value)
{
    unsigned sign = signbit(value) ? 0x8000 : 0;

    if (!isfinite(value))
        return (uint16_t)(isnan(value) ? THE_F16_NAN : sign | 0x7C00);

    int exponent = MAX(ilogbf(value), -14);
    int steps = (int)nearbyint(ldexp(fabs((double)value), 10 - exponent));

    return (uint16_t)(sign | (unsigned)MIN((exponent + 14) * 1024 + steps, 0x7C00));
}

/* Decodes the start of `input` to every output. */
static void decode(const struct qfs_cpu_level *level, const struct qfs_method *method,
                   uint32_t values)
{
    struct qfs_job job = qfs_job_cut(method, 0, values, QFS_OUTPUT_BF16);

    qfs_cpu_run(level, &job, input, rounded);
    job.output = QFS_OUTPUT_F16;
    qfs_cpu_run(level, &job, input, as_f16);
    job.output = QFS_OUTPUT_F32;
    qfs_cpu_run(level, &job, input, unrounded);
}

static void edge_cases_have_known_bits(void **state)
{
    static const uint32_t cases[][2] = {
        {0x3F808000, 0x3F80},  /* a tie, down to even */
        {0x3F818000, 0x3F82},  /* a tie, up to even */
        {0x3F808001, 0x3F81},  /* just above a tie */
        {0xBF817FFF, 0xBF81},  /* just below one */
        {0x3FFFFFFF, 0x4000},  /* a carry into the exponent */
        {0x80000000, 0x8000},  /* negative zero */
        {0x00010000, 0x0001},  /* the least subnormal */
        {0x80008000, 0x8000},  /* half of it */
        {0x00008001, 0x0001},  /* just over half */
        {0x007FFFFF, 0x0080},  /* a subnormal, up to a normal */
        {0x7F7F7FFF, 0x7F7F},  /* the last that stays finite */
        {0x7F7F8000, 0x7F80},  /* the first that overflows */
        {0xFF800000, 0xFF80},  /* infinity */
        {0x7F800001, THE_NAN}, /* a NaN that truncates to infinity */
        {0xFFFFFFFF, THE_NAN}, /* one that would carry out of 32 bits */
    };
    /* Whole runs and a short one, which take different paths. */
    const uint32_t values = 64 + G_N_ELEMENTS(cases);
    size_t count;
    const struct qfs_cpu_level *levels = qfs_cpu_levels(&count);
    struct qfs_method method;

    assert_true(qfs_method_for_type("F32", &method));
    for (size_t i = 0; i < values; i++)
        memcpy(input + 4 * i, &cases[i % G_N_ELEMENTS(cases)][0], 4);
    for (size_t level = 0; level < count; level++) {
        decode(&levels[level], &method, values);
        for (size_t i = 0; i < values; i++)
            assert_int_equal(rounded[i], cases[i % G_N_ELEMENTS(cases)][1]);
    }
}

static void every_half_widens_as_the_compiler_does(void **state)
{
#ifdef __FLT16_MAX__
    size_t count;
    const struct qfs_cpu_level *levels = qfs_cpu_levels(&count);
    struct qfs_method method;

    assert_true(qfs_method_for_type("F16", &method));
    for (size_t i = 0; i < HALVES; i++)
        memcpy(input + 2 * i, &(uint16_t){(uint16_t)i}, 2);
    for (size_t level = 0; level < count; level++) {
        decode(&levels[level], &method, HALVES);
        for (size_t i = 0; i < HALVES; i++) {
            _Float16 half;

            memcpy(&half, input + 2 * i, sizeof half);
            assert_int_equal(rounded[i], nearest_bf16(half));
            if (!isnan((float)half))
                assert_memory_equal(&unrounded[i], &(float){half}, sizeof(float));
        }
    }
#else
    print_message("skipped every_half: this compiler has no _Float16\n");
    skip();
#endif
}

static void f32_output_rounds_to_the_other_outputs(void **state)
{
    size_t count;
    const struct qfs_cpu_level *levels = qfs_cpu_levels(&count);
    struct qfs_sample sample;

    for (size_t index = 0; qfs_sample_get(index, &sample); index++) {
        struct qfs_job job =
            qfs_job_cut(&sample.method, 0, qfs_job_stride(&sample.method), QFS_OUTPUT_BF16);

        qfs_sample_fill_wild(&job, input, index);
        for (size_t level = 0; level < count; level++) {
            decode(&levels[level], &sample.method, job.values);
            for (uint32_t i = 0; i < job.values; i++) {
                if (rounded[i] != nearest_bf16(unrounded[i]) ||
                    as_f16[i] != nearest_f16(unrounded[i]))
                    fail_msg("%s %s: %a became %04x and %04x", levels[level].name, sample.name,
                             (double)unrounded[i], rounded[i], as_f16[i]);
            }
        }
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(edge_cases_have_known_bits),
        cmocka_unit_test(every_half_widens_as_the_compiler_does),
        cmocka_unit_test(f32_output_rounds_to_the_other_outputs),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
