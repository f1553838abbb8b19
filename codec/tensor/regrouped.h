/* Exchanges two neighbouring dimensions whose items are short runs of values. */
#pragma once

#include "codec/tensor/recipe.h"

/* Values that are stored as [any][outer][inner][run], and shown as [any][inner][outer][run]. */
struct qfs_regrouping {
    uint64_t outer, inner, run;
};

enum {
    /* The most values in `outer` runs, which are made together. */
    QFS_REGROUPED_VALUES_MAX = 4 << 20,
};

/*
 * One recipe for the values of `count` others, regrouped. They must be of floats in their stored
 * order, and are changed. Its operand is derived, and is added to `*kept` as in reworked.h.
 */
struct qfs_recipe qfs_recipes_regroup(struct qfs_recipe *recipes, size_t count,
                                      struct qfs_regrouping regrouping, GPtrArray **kept);
