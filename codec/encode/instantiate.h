/* Compiles every encoder with the includer's flags, under the names ENCODER_TABLE and SEARCHER. */
#pragma once

#include "codec/encode/format/groups.h"
#include "codec/encode/format/k_quants.h"
#include "codec/encode/format/runs.h"
#include "codec/encode/format/searched.h"
#include "codec/encode/format/ternary.h"

#define BLOCK_ENCODER(name, type)                                                      \
    static bool encode_##name(const struct qfs_job *job, const float *restrict values, \
                              void *restrict input)                                    \
    {                                                                                  \
        struct type##_block *blocks = input;                                           \
        bool fits = true;                                                              \
        for (size_t i = 0; i < job->units; i++)                                        \
            fits &= type##_encode(values + i * job->method.unit_values, &blocks[i]);   \
        return fits;                                                                   \
    }

// clang-format off
#define BLOCK_TYPES(X) \
    X(Q4_0, q4_0) X(Q4_1, q4_1) X(Q5_0, q5_0) X(Q5_1, q5_1) X(Q8_0, q8_0) X(Q1_0, q1_0) \
    X(Q2_K, q2_k) X(Q3_K, q3_k) X(Q4_K, q4_k) X(Q5_K, q5_k) X(Q6_K, q6_k)
// clang-format on

BLOCK_TYPES(BLOCK_ENCODER)

#define TERNARY_ENCODER(name, type)                                                    \
    static bool encode_##name(const struct qfs_job *job, const float *restrict values, \
                              void *restrict input)                                    \
    {                                                                                  \
        struct type##_block *blocks = input;                                           \
        float scales[TERNARY_BATCH];                                                   \
        bool fits = true;                                                              \
        for (size_t i = 0; i < job->units; i++, values += TERNARY_VALUES) {            \
            if (i % TERNARY_BATCH == 0)                                                \
                ternary_fit(values, job->units - i, scales);                           \
            fits &= type##_encode(values, scales[i % TERNARY_BATCH], &blocks[i]);      \
        }                                                                              \
        return fits;                                                                   \
    }

#define TERNARY_TYPES(X) X(TQ1_0, tq1_0) X(TQ2_0, tq2_0)

TERNARY_TYPES(TERNARY_ENCODER)

static bool encode_f32(const struct qfs_job *job, const float *restrict values,
                       void *restrict input)
{
    memcpy(input, values, job->slices[0].size);
    return true;
}

static bool encode_f16(const struct qfs_job *job, const float *restrict values,
                       void *restrict input)
{
    size_t count = job->values;

    for (size_t i = 0; i < count; i++)
        ((uint16_t *)input)[i] = float_to_half(values[i]);
    return store_half(&(uint16_t){0}, largest_magnitude(values, job->values));
}

static bool encode_bf16(const struct qfs_job *job, const float *restrict values,
                        void *restrict input)
{
    size_t count = job->values;

    for (size_t i = 0; i < count; i++)
        ((uint16_t *)input)[i] = float_to_bf16(values[i]);
    return float_to_bf16(largest_magnitude(values, job->values)) != float_to_bf16(INFINITY);
}

static bool encode_int4(const struct qfs_job *job, const float *restrict values,
                        void *restrict input)
{
    uint8_t *codes = input;
    uint16_t *scales = (void *)(codes + job->slices[1].at);
    bool fits = true;

    for (size_t i = 0; i < job->units; i++)
        fits &= int4_encode(values + i * NIBBLE_GROUP, codes + i * NIBBLE_GROUP / 2, &scales[i]);
    return fits;
}

static bool encode_nf4(const struct qfs_job *job, const float *restrict values,
                       void *restrict input)
{
    uint8_t *codes = input;
    float *scales = (void *)(codes + job->slices[1].at);

    for (size_t i = 0; i < job->units; i++)
        nf4_encode(values + i * NIBBLE_GROUP, (i + 1) * NIBBLE_GROUP > job->values,
                   job->method.settings.levels, codes + i * NIBBLE_GROUP / 2, &scales[i]);
    return true;
}

static bool encode_turbo2(const struct qfs_job *job, const float *restrict values,
                          void *restrict input)
{
    uint8_t *codes = input;
    uint16_t *scales = (void *)(codes + job->slices[1].at);
    bool fits = true;

    for (size_t i = 0; i < job->units; i++)
        fits &= turbo2_encode(values + i * TURBO2_GROUP, codes + i * TURBO2_GROUP / 4, &scales[i]);
    return fits;
}

#define BLOCK_ROW(name, type) [QFS_KERNEL_##name] = encode_##name,

qfs_encoder_fn *const ENCODER_TABLE[QFS_KERNEL_COUNT] = {[QFS_KERNEL_F32] = encode_f32,
                                                         [QFS_KERNEL_F16] = encode_f16,
                                                         [QFS_KERNEL_BF16] = encode_bf16,
                                                         [QFS_KERNEL_INT4] = encode_int4,
                                                         [QFS_KERNEL_BNB4] = encode_nf4,
                                                         [QFS_KERNEL_TURBO2] = encode_turbo2,
                                                         BLOCK_TYPES(BLOCK_ROW)
                                                             TERNARY_TYPES(BLOCK_ROW)};

static float find_largest(const float *values, size_t count)
{
    return largest_magnitude(values, (uint32_t)count);
}

static void run_search(const struct qfs_search *search)
{
    search_run(search);
}

const struct qfs_searcher SEARCHER = {find_largest, run_search};
