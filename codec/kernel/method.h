/* The methods that kernels implement. Operands are listed in the order of a method's rates. */
#pragma once

#include "codec/kernel/job.h"

#ifdef __cplusplus
extern "C" {
#endif

enum qfs_bnb4_type {
    QFS_BNB4_NF4,
    QFS_BNB4_FP4,
};

const char *qfs_kernel_name(enum qfs_kernel kernel);

/* One with no rates or settings yet. */
struct qfs_method qfs_method_new(enum qfs_kernel kernel);

/* Finds the method for the stored type of this name, if any. One operand: the tensor. */
bool qfs_method_for_type(const char *name, struct qfs_method *method);

/* A stored type's method, with each value multiplied by `scale` before it is rounded. */
struct qfs_method qfs_method_scaled(struct qfs_method method, float scale);

/* One operand: F32 values, to each of which `amount` is added. */
struct qfs_method qfs_method_f32_shifted(float amount);

/* Operands: codes, F16 scales. `group` is 1 to QFS_GROUP_MAX, as for the methods below. */
struct qfs_method qfs_method_int4(uint32_t group);

/* Operands: signed bytes, F32 scales. Each product of the two is then multiplied by `factor`. */
struct qfs_method qfs_method_int8(uint32_t group, float factor);

/* Operands: codes, F32 scales. */
struct qfs_method qfs_method_bnb4(enum qfs_bnb4_type type, uint32_t group);

/*
 * Operands: codes, U8 scale codes, an F32 factor per `nested_group` groups, 256 F32 scale levels.
 * The product of the two group sizes is at most QFS_GROUP_MAX.
 */
struct qfs_method qfs_method_bnb4_nested(enum qfs_bnb4_type type, uint32_t group,
                                         uint32_t nested_group, float scale_offset);

/*
 * Operands: codes, F16 scales. `group` is a multiple of 4, and `width` a power of two from `group`
 * to QFS_TRANSFORM_MAX.
 */
struct qfs_method qfs_method_turbo2(uint32_t group, uint32_t width);

#ifdef __cplusplus
}
#endif
