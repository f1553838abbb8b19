/*
 * Gives a recipe other operands that decode to the same values, so that an edit can be made. They
 * are derived from the old ones, and are added to `*kept`, which is made if it is NULL.
 */
#pragma once

#include "codec/tensor/recipe.h"

/* Copies the struct of `size` bytes that begins with `derived`. */
const struct qfs_derived *qfs_derived_keep(const struct qfs_derived *derived, size_t size,
                                           GPtrArray **kept);

/*
 * Repeats scales that many values share, where that lets a matrix with so many columns be cut into
 * narrow strips.
 */
void qfs_recipe_shorten_groups(struct qfs_recipe *recipe, uint64_t columns, GPtrArray **kept);

/*
 * Makes its one operand the values themselves, as F32. That is slow, and is for a matrix that could
 * not otherwise be cut into strips or runs.
 */
void qfs_recipe_decode_first(struct qfs_recipe *recipe, GPtrArray **kept);

/* Makes the operand of plain floats F32. Returns false if the recipe decodes anything else. */
bool qfs_recipe_widen(struct qfs_recipe *recipe, GPtrArray **kept);

enum qfs_revaluing {
    QFS_LOG_NEGATED,     /* undoes -exp(x) */
    QFS_BEFORE_SOFTPLUS, /* undoes log(1 + exp(x)) */
    QFS_ONES,
};

/* Unlike the others, this changes the values, which must be plain F32. */
void qfs_recipe_revalue(struct qfs_recipe *recipe, enum qfs_revaluing revaluing, GPtrArray **kept);

/* Makes it a recipe of so many values, which are all the same and are stored nowhere. */
void qfs_recipe_fill(struct qfs_recipe *recipe, float value, uint64_t values, GPtrArray **kept);

/* Makes a recipe of plain F32 give a copy of these values, which are stored nowhere. */
void qfs_recipe_of_floats(struct qfs_recipe *recipe, const float *values, uint64_t count,
                          GPtrArray **kept);
