/*
 * The table of kernels. A row here and a header in format/ make a kernel that runs on every CPU
 * level and on the GPU.
 *
 * A kernel decodes a job in independent *units*, and a unit in `parts` independent calls of its
 * function. A row whose name is a stored type (see codec/container/dtype.c) decodes that type.
 */
#pragma once

/* X(name, function, unit values, parts, stored block's values, its bytes); 0: the method's. */
#define QFS_KERNEL_LIST(X)                                              \
    X(F16, f16_decode, 32, 1, 1, 2)                                     \
    X(BF16, bf16_decode, 32, 1, 1, 2)                                   \
    X(F32, f32_decode, 32, 1, 1, 4)                                     \
    X(F64, f64_decode, 32, 1, 1, 8)                                     \
    X(F8_E4M3, f8_e4m3_decode, 32, 1, 1, 1)                             \
    X(Q4_0, q4_0_decode, 32, 1, 32, 18)                                 \
    X(Q4_1, q4_1_decode, 32, 1, 32, 20)                                 \
    X(Q5_0, q5_0_decode, 32, 1, 32, 22)                                 \
    X(Q5_1, q5_1_decode, 32, 1, 32, 24)                                 \
    X(Q8_0, q8_0_decode, 32, 1, 32, 34)                                 \
    X(Q2_K, q2_k_decode, 256, 8, 256, 84)                               \
    X(Q3_K, q3_k_decode, 256, 8, 256, 110)                              \
    X(Q4_K, q4_k_decode, 256, 8, 256, 144)                              \
    X(Q5_K, q5_k_decode, 256, 8, 256, 176)                              \
    X(Q6_K, q6_k_decode, 256, 8, 256, 210)                              \
    X(Q8_1, q8_1_decode, 32, 1, 32, 36)                                 \
    X(Q8_K, q8_k_decode, 256, 8, 256, 292)                              \
    X(Q1_0, q1_0_decode, 128, 4, 128, 18)                               \
    X(Q2_0, q2_0_decode, 64, 2, 64, 18)                                 \
    X(TQ1_0, tq1_0_decode, 256, 8, 256, 54)                             \
    X(TQ2_0, tq2_0_decode, 256, 8, 256, 66)                             \
    X(IQ1_S, iq1_s_decode, 256, 8, 256, 50)                             \
    X(IQ1_M, iq1_m_decode, 256, 8, 256, 56)                             \
    X(IQ2_XXS, iq2_xxs_decode, 256, 8, 256, 66)                         \
    X(IQ2_XS, iq2_xs_decode, 256, 8, 256, 74)                           \
    X(IQ2_S, iq2_s_decode, 256, 8, 256, 82)                             \
    X(IQ3_XXS, iq3_xxs_decode, 256, 8, 256, 98)                         \
    X(IQ3_S, iq3_s_decode, 256, 8, 256, 110)                            \
    X(IQ4_NL, iq4_nl_decode, 32, 1, 32, 18)                             \
    X(IQ4_XS, iq4_xs_decode, 256, 8, 256, 136)                          \
    X(NVFP4, nvfp4_decode, 64, 2, 64, 36)                               \
    X(MXFP4, mxfp4_decode, 32, 1, 32, 17)                               \
    X(MXFP4_PAIRED, mxfp4_paired_decode, 32, 1, 32, 17)                 \
    X(F32_SHIFTED, f32_shifted_decode, 32, 1, 0, 0)                     \
    X(INT4, int4_decode, 64, 1, 0, 0)                                   \
    X(INT8, int8_decode, 32, 1, 0, 0)                                   \
    X(BNB4, bnb4_decode, 64, 1, 0, 0)                                   \
    X(BNB4_NESTED, bnb4_nested_decode, 64, 1, 0, 0)                     \
    X(MATRIX_NIBBLES, matrix_nibbles_decode, 64, 1, 0, 0)               \
    X(MATRIX_SCALED_NIBBLES, matrix_scaled_nibbles_decode, 64, 1, 0, 0) \
    X(MATRIX_LEVELS, matrix_levels_decode, 64, 1, 0, 0)                 \
    X(MATRIX_BYTES, matrix_bytes_decode, 64, 1, 0, 0)                   \
    X(MATRIX_INTEGERS, matrix_integers_decode, 64, 1, 0, 0)             \
    X(MATRIX_FP8, matrix_fp8_decode, 64, 1, 0, 0)                       \
    X(MATRIX_FLOATS, matrix_floats_decode, 64, 1, 0, 0)                 \
    X(MATRIX_CODEBOOK, matrix_codebook_decode, 64, 1, 0, 0)             \
    X(BINNED, binned_decode, 32, 1, 0, 0)                               \
    X(LANEWISE, lanewise_decode, 32, 1, 0, 0)                           \
    X(ACT_ORDER, act_order_decode, 32, 1, 0, 0)                         \
    X(TURBO2, turbo2_decode, 0, 1, 0, 0)

enum qfs_kernel {
#define QFS_KERNEL_ID(name, ...) QFS_KERNEL_##name,
    QFS_KERNEL_LIST(QFS_KERNEL_ID)
#undef QFS_KERNEL_ID
    QFS_KERNEL_COUNT
};
