/*
 * Methods and jobs: what a kernel is told. Both are plain data with no pointers and no padding, so
 * that one job can be hashed, run on a CPU thread or copied to a GPU as it is.
 *
 * Everything under codec/kernel/ needs only the C library, and this header also compiles as CUDA.
 */
#pragma once

#include "codec/kernel/list.h"

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

enum {
    QFS_OPERANDS_MAX = 4,
    QFS_JOB_VALUES_MAX = 128 * 1024,
    /* Slices start on this boundary of an input that is itself aligned to it. */
    QFS_SLICE_ALIGNMENT = 64,
    /* Kernels load whole vectors, so an input ends with this many bytes that they may read. */
    QFS_INPUT_SLACK = 512,
    QFS_ACT_ORDER_COLUMNS_MAX = 64 * 1024,
    /* A byte, a scale and an offset for each value; with act-order, also for two rows more. */
    QFS_JOB_INPUT_MAX = QFS_JOB_VALUES_MAX * 9 + QFS_ACT_ORDER_COLUMNS_MAX * 20 + 4096,
    /* The widest Walsh-Hadamard transform: a GPU thread holds its share of one on its stack. */
    QFS_TRANSFORM_MAX = 1024,
    /* The most values that may share a scale, so that positions within a group fit 32 bits. */
    QFS_GROUP_MAX = 1 << 30,
};

enum qfs_output {
    QFS_OUTPUT_BF16,
    QFS_OUTPUT_F16,
    QFS_OUTPUT_F32, /* unrounded */
};

enum {
    QFS_OUTPUT_TYPES = QFS_OUTPUT_F32 + 1,
};

/* An operand holds `bytes` for every `values` values, or `bytes` in all if `values` is 0. */
struct qfs_rate {
    uint32_t bytes;
    uint32_t values;
};

/* How the bits of a small float become those of an F16; see format/stream.h. */
struct qfs_minifloat {
    uint16_t sign_step, magnitude_mask, magnitude_step, nan_mask, nan_code, unused;
};

/* Constants of a tensor. Each format's header says which it reads; the rest are zero. */
struct qfs_settings {
    float levels[16];
    float scale_offset;
    float factor;
    float divisor;
    uint32_t transform_width;
    uint32_t code_bits, code_flip;
    uint32_t subtracted_mask, added_mask; /* all ones, for the use that an offset has */
    struct qfs_minifloat minifloat;
    /* For any stored type: each decoded F32 is multiplied by this before it is rounded. */
    uint32_t has_second_scale;
    float second_scale;
};

/* How operands become values, whatever their amount and wherever they are stored. */
struct qfs_method {
    uint32_t kernel; /* enum qfs_kernel */
    uint32_t unit_values;
    struct qfs_rate rates[QFS_OPERANDS_MAX];
    struct qfs_settings settings;
};

/* The part of an operand that one job needs. */
struct qfs_slice {
    uint32_t at; /* offset in the job's input */
    uint32_t size;
    uint32_t phase; /* values that the first entry covers before the job begins */
};

/* A method applied to at most QFS_JOB_VALUES_MAX values, whose slices lie in one input buffer. */
struct qfs_job {
    struct qfs_method method;
    uint32_t output; /* enum qfs_output */
    uint32_t values;
    uint32_t units;
    uint32_t input_size;  /* slack included; a multiple of QFS_SLICE_ALIGNMENT */
    uint32_t group_shift; /* unless 0: an entry of operand 1 covers this power of two of values */
    struct qfs_slice slices[QFS_OPERANDS_MAX];
};

/*
 * Decodes `job` into exactly qfs_job_output_size() bytes at `output`, which is aligned to one
 * value. `input` is aligned to QFS_SLICE_ALIGNMENT.
 */
typedef void qfs_kernel_fn(const struct qfs_job *job, const void *input, void *output);

/* The number of values in each job but the last of a tensor: a whole number of units. */
uint32_t qfs_job_stride(const struct qfs_method *method);

/* Describes `values` values, from the `first` of a tensor, which must begin a unit. */
struct qfs_job qfs_job_cut(const struct qfs_method *method, uint64_t first, uint32_t values,
                           enum qfs_output output);

/* Where in an operand the slice of a job that begins at value `first` is found. */
uint64_t qfs_rate_offset(struct qfs_rate rate, uint64_t first);

size_t qfs_job_output_size(const struct qfs_job *job);

/* As `--dtype` spells it: "bf16", "f16" or "f32". */
const char *qfs_output_name(enum qfs_output output);

#ifdef __cplusplus
}
#endif
