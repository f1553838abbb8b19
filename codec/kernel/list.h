/*
 * The table of kernels. A row here and a header in format/ make a kernel that runs on every CPU
 * level and on the GPU.
 *
 * A kernel decodes a job in independent *units*, and a unit in `parts` independent calls of its
 * function. A row whose name is a stored type (see codec/container/dtype.c) decodes that type.
 */
#pragma once

/* X(name, function, unit values, parts, stored block's values, its bytes); 0: the method's. */
#define QFS_KERNEL_LIST(X)                                  \
    X(F16, f16_decode, 32, 1, 1, 2)                         \
    X(BF16, bf16_decode, 32, 1, 1, 2)                       \
    X(F32, f32_decode, 32, 1, 1, 4)                         \
    X(F64, f64_decode, 32, 1, 1, 8)                         \
    X(Q4_0, q4_0_decode, 32, 1, 32, 18)                     \
    X(Q4_1, q4_1_decode, 32, 1, 32, 20)                     \
    X(Q5_0, q5_0_decode, 32, 1, 32, 22)                     \
    X(Q5_1, q5_1_decode, 32, 1, 32, 24)                     \
    X(Q8_0, q8_0_decode, 32, 1, 32, 34)                     \
    X(Q2_K, q2_k_decode, 256, 8, 256, 84)                   \
    X(Q3_K, q3_k_decode, 256, 8, 256, 110)                  \
    X(Q4_K, q4_k_decode, 256, 8, 256, 144)                  \
    X(Q5_K, q5_k_decode, 256, 8, 256, 176)                  \
    X(Q6_K, q6_k_decode, 256, 8, 256, 210)                  \
    X(MXFP4, mxfp4_decode, 32, 1, 32, 17)                   \
    X(F32_SHIFTED, f32_shifted_decode, 32, 1, 0, 0)         \
    X(INT4, int4_decode, 64, 1, 0, 0)                       \
    X(INT8, int8_decode, 32, 1, 0, 0)                       \
    X(BNB4, bnb4_decode, 64, 1, 0, 0)                       \
    X(BNB4_NESTED, bnb4_nested_decode, 64, 1, 0, 0)         \
    X(MATRIX_NIBBLES, matrix_nibbles_decode, 64, 1, 0, 0)   \
    X(MATRIX_LEVELS, matrix_levels_decode, 64, 1, 0, 0)     \
    X(MATRIX_BYTES, matrix_bytes_decode, 64, 1, 0, 0)       \
    X(MATRIX_INTEGERS, matrix_integers_decode, 64, 1, 0, 0) \
    X(MATRIX_FP8, matrix_fp8_decode, 64, 1, 0, 0)           \
    X(MATRIX_FP6, matrix_fp6_decode, 64, 1, 0, 0)           \
    X(ACT_ORDER, act_order_decode, 32, 1, 0, 0)             \
    X(TURBO2, turbo2_decode, 0, 1, 0, 0)

enum qfs_kernel {
#define QFS_KERNEL_ID(name, ...) QFS_KERNEL_##name,
    QFS_KERNEL_LIST(QFS_KERNEL_ID)
#undef QFS_KERNEL_ID
    QFS_KERNEL_COUNT
};
