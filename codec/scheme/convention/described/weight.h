/* One weight of the layout in docs/described.md, and the steps from its settings to its values. */
#pragma once

#include "codec/kernel/code.h"
#include "codec/scheme/convention/described/table.h"
#include "codec/scheme/grid.h"

/* Where a value comes from, before any scale. */
enum qfs_described_kind {
    QFS_DESCRIBED_NUMBERS, /* the entry itself */
    QFS_DESCRIBED_PACKED,  /* a code in a stream of bits */
    QFS_DESCRIBED_CODEBOOK,
};

/* Plain data, which outlives the container. Every size in it has been checked. */
struct qfs_described {
    uint64_t rows, columns;
    enum qfs_described_kind kind;
    struct qfs_code code;   /* with no bits, unless a matrix kernel knows these codes */
    struct qfs_table codes; /* for a codebook: the rows of each level in turn */

    struct qfs_place books; /* F32 [levels, entries, length] */
    uint32_t levels, entries, length;
    uint32_t sizes[QFS_CODEBOOK_LEVELS_MAX]; /* how many of its entries each level uses */

    struct qfs_table scales; /* `bins` of them for every `group` columns; a mask counts as such */
    uint64_t group;
    float factor; /* of every scale */
    struct qfs_table bin_indices;
    uint32_t bins;

    struct qfs_table outlier_positions, outlier_values; /* one row each */
};

/* What only the planning of a weight needs. */
struct qfs_described_parts {
    struct qfs_plan *plan;
    const char *name;
    const cJSON *settings;

    /* qfs_described_claim() sets the rest. */
    struct qfs_described weight;
    struct qfs_shape shape;
    const char *format;
    const struct qfs_stored *codes, *scales, *rotation; /* the last two may be NULL */
    uint64_t padded_columns;
};

/* Claims the weight's buffers and checks them, every index included. */
bool qfs_described_claim(struct qfs_described_parts *parts, GError **error);

/* Each pair says whether a kernel takes the weight, and sets a recipe's method and operands. */
bool qfs_described_fits_codebook(const struct qfs_described *weight);
bool qfs_described_codebook(const struct qfs_described_parts *parts, const struct qfs_grid *scales,
                            const struct qfs_tiling *tiling, struct qfs_recipe *recipe,
                            GError **error);
bool qfs_described_fits_binned(const struct qfs_described *weight);
void qfs_described_binned(const struct qfs_described_parts *parts, struct qfs_recipe *recipe);

/* An operand with an F32 for each value. */
const struct qfs_derived *qfs_described_values(struct qfs_plan *plan,
                                               const struct qfs_described *weight);

/* The same for those `values` times the transpose of `rotation`, which is F32 and square. */
const struct qfs_derived *qfs_described_rotated(struct qfs_plan *plan,
                                                const struct qfs_derived *values,
                                                const struct qfs_stored *rotation);

/* Fails unless the outliers' positions ascend and lie within the weight. */
bool qfs_described_check_outliers(const struct qfs_described *weight, GError **error);

/* Puts the outliers into `count` values from flat position `first` on. */
bool qfs_described_put_outliers(const struct qfs_described *weight, uint64_t first, uint64_t count,
                                float *values, GError **error);
