/*
 * An operand of a transposed matrix, cut into upright *strips* that lie end to end. Its stored rows
 * are then read once, in long pieces, though each strip takes only a few bytes of each.
 */
#pragma once

#include "codec/tensor/recipe.h"

/* Its rows are the strips, each `width` columns of the matrix row by row. The last may be narrower.
 */
struct qfs_strips {
    struct qfs_derived derived;
    const struct qfs_recipe *recipe;
    int operand;
    uint64_t width;
};

/* `width` is a multiple of the recipe's band step. `serial` must stand for all three arguments. */
struct qfs_strips qfs_strips_make(const struct qfs_recipe *recipe, int operand, uint64_t width,
                                  uint64_t serial);
