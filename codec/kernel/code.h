/* What the codes of a matrix stand for, and the methods that decode such matrices. */
#pragma once

#include "codec/kernel/job.h"

#ifdef __cplusplus
extern "C" {
#endif

enum qfs_code_kind {
    QFS_CODE_UNSIGNED, /* the code less `bias` */
    QFS_CODE_SIGNED,   /* two's complement */
    QFS_CODE_NF4,
    QFS_CODE_E2M1,
    QFS_CODE_E2M3,
    QFS_CODE_E3M2,
    QFS_CODE_E4M3,
    QFS_CODE_E4M3_FNUZ,
    QFS_CODE_E5M2,
};

struct qfs_code {
    enum qfs_code_kind kind;
    uint32_t bits; /* 1 to 8 */
    int bias;
};

float qfs_code_level(struct qfs_code code, uint32_t bits);

enum qfs_offset_use {
    QFS_OFFSET_NONE,
    QFS_OFFSET_SUBTRACTED, /* from the level, as a zero point is */
    QFS_OFFSET_ADDED,      /* to the product */
};

/*
 * Operands: codes, each in `width` bits, which is their own number or 8; an F32 scale per group;
 * and unless it has none, an F32 offset per group.
 */
struct qfs_method qfs_method_matrix(struct qfs_code code, uint32_t width, uint32_t group,
                                    enum qfs_offset_use offset);

enum {
    QFS_PALETTE_MAX = 16,
    QFS_CODEBOOK_KERNEL_MAX = 256,
    QFS_BINNED_GROUP_STEP = 32,
};

/*
 * For a codebook that fits the settings. Operands: a byte for each index; an F32 scale per group.
 */
struct qfs_method qfs_method_palette(const float levels[QFS_PALETTE_MAX], uint32_t group);

/* Operands: a byte for each index; an F32 scale per group; the codebook's F32 `entries`. */
struct qfs_method qfs_method_codebook(uint32_t entries, uint32_t group);

/*
 * Operands: signed bytes; `bins` F32 scales per group; a byte for each value's bin. `group` is a
 * multiple of QFS_BINNED_GROUP_STEP, and no less than `bins`.
 */
struct qfs_method qfs_method_binned(uint32_t bins, uint32_t group);

/* Operands: integer codes; an F32 scale for each value; an F32 zero point for each. */
struct qfs_method qfs_method_lanewise(struct qfs_code code, uint32_t width);

/*
 * Operands: integer codes; `groups` F32 scales per row; as many F32 zero points; an I32 group for
 * each of the `columns`. There are at most QFS_ACT_ORDER_COLUMNS_MAX, and no more groups than that.
 */
struct qfs_method qfs_method_act_order(struct qfs_code code, uint32_t width, uint32_t columns,
                                       uint32_t groups);

#ifdef __cplusplus
}
#endif
