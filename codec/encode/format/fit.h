/*
 * The search behind the k-quants. A block of 256 values has 8 or 16 groups, each with a line from
 * code to value. Every loop runs across the groups, so that one vector holds a value of each.
 *
 *   1. Each group tries several ways to cut its range, and fits a line to the codes of each.
 *   2. The block's scales are set so that the steepest and the lowest line can just be stored.
 *   3. Each group tries the stored factors around its line, and keeps the best.
 *
 * Errors are weighted towards large values, which a network depends on more.
 */
#pragma once

#include "codec/encode/format/common.h"

enum {
    FIT_VALUES = 256,
    FIT_GROUPS_MAX = 16,
};

/* value = (scale * factor) * code - minimum * minimum's factor */
struct fit_shape {
    uint32_t groups;
    float code_low, code_high;
    float factor_low, factor_high;
    bool has_minimum;
};

struct fit {
    uint16_t scale, minimum; /* F16 */
    int factors[FIT_GROUPS_MAX], minimum_factors[FIT_GROUPS_MAX];
    uint8_t codes[FIT_VALUES]; /* counted from `code_low` */
};

/* Value i of group g is at i * groups + g. */
struct fit_block {
    float values[FIT_VALUES], weights[FIT_VALUES];
    float low[FIT_GROUPS_MAX], high[FIT_GROUPS_MAX];
    float weight[FIT_GROUPS_MAX], weighted[FIT_GROUPS_MAX]; /* sums */
};

struct fit_lines {
    float slope[FIT_GROUPS_MAX], offset[FIT_GROUPS_MAX], error[FIT_GROUPS_MAX];
};

/* Left to itself, GCC unrolls this loop and then makes vectors of the one around it. */
#define EACH_GROUP(g) _Pragma("omp simd") for (uint32_t g = 0; (g) < shape.groups; (g)++)
#define EACH_ROW(at) for (uint32_t at = 0; (at) < FIT_VALUES; (at) += shape.groups)

/* Values are divided by `unit`, so that their cubes neither overflow nor vanish. */
INLINE void fit_load(struct fit_shape shape, const float *values, float unit,
                     struct fit_block *block)
{
    uint32_t size = FIT_VALUES / shape.groups;
    float squares[FIT_GROUPS_MAX] = {0};
    float inverse = reciprocal(unit);

    for (uint32_t i = 0; i < size; i++) {
        EACH_GROUP(g) block->values[i * shape.groups + g] = values[g * size + i] * inverse;
    }
    EACH_GROUP(g)
    {
        block->low[g] = block->weight[g] = block->weighted[g] = 0;
        block->high[g] = block->values[g];
    }
    EACH_ROW(at)
    {
        EACH_GROUP(g)
        {
            squares[g] += block->values[at + g] * block->values[at + g];
            block->low[g] = least(block->low[g], block->values[at + g]);
            block->high[g] = most(block->high[g], block->values[at + g]);
        }
    }
    EACH_GROUP(g) squares[g] = 2 * sqrtf(squares[g] / (float)size) + 1e-6F;
    EACH_ROW(at)
    {
        EACH_GROUP(g)
        {
            block->weights[at + g] = squares[g] + fabsf(block->values[at + g]);
            block->weight[g] += block->weights[at + g];
            block->weighted[g] += block->weights[at + g] * block->values[at + g];
        }
    }
}

/* Sums over the codes that some lines give, from which follows the error of any line on them. */
struct fit_sums {
    float code[FIT_GROUPS_MAX], square[FIT_GROUPS_MAX], product[FIT_GROUPS_MAX];
};

INLINE struct fit_sums fit_sum(struct fit_shape shape, const struct fit_block *block,
                               const struct fit_lines *lines)
{
    struct fit_sums sums = {{0}};
    float inverse[FIT_GROUPS_MAX];

    EACH_GROUP(g) inverse[g] = reciprocal(lines->slope[g]);
    EACH_ROW(at)
    {
        EACH_GROUP(g)
        {
            float code = nearest_within((block->values[at + g] - lines->offset[g]) * inverse[g],
                                        shape.code_low, shape.code_high);
            float weighted = block->weights[at + g] * code;

            sums.code[g] += weighted;
            sums.square[g] += weighted * code;
            sums.product[g] += weighted * block->values[at + g];
        }
    }
    return sums;
}

/* Each error leaves out the weighted squares of the values, which are the same for every line. */
INLINE void fit_keep_better(struct fit_shape shape, const struct fit_block *block,
                            const struct fit_sums *sums, const struct fit_lines *tried,
                            struct fit_lines *best)
{
    EACH_GROUP(g)
    {
        float slope = tried->slope[g];
        float offset = tried->offset[g];
        float error =
            slope * (slope * sums->square[g] + 2 * (offset * sums->code[g] - sums->product[g])) +
            offset * (offset * block->weight[g] - 2 * block->weighted[g]);
        bool is_better = error < best->error[g];

        best->slope[g] = is_better ? slope : best->slope[g];
        best->offset[g] = is_better ? offset : best->offset[g];
        best->error[g] = is_better ? error : best->error[g];
    }
}

/*
 * Takes the codes that `tried` gives, and the least-squares line for them, with no offset above 0.
 */
INLINE void fit_try(struct fit_shape shape, const struct fit_block *block,
                    const struct fit_lines *tried, struct fit_lines *best)
{
    struct fit_sums sums = fit_sum(shape, block, tried);
    struct fit_lines fitted;

    EACH_GROUP(g)
    {
        float spread = block->weight[g] * sums.square[g] - sums.code[g] * sums.code[g];
        float offset = (sums.square[g] * block->weighted[g] - sums.code[g] * sums.product[g]) *
                       reciprocal(spread);

        if (sums.square[g] == 0)
            offset = block->weighted[g] / block->weight[g];
        fitted.offset[g] = shape.has_minimum ? least(offset, 0) : 0;
        fitted.slope[g] =
            (sums.product[g] - fitted.offset[g] * sums.code[g]) * reciprocal(sums.square[g]);
    }
    fit_keep_better(shape, block, &sums, &fitted, best);
}

INLINE void fit_search(struct fit_shape shape, const struct fit_block *block,
                       struct fit_lines *best)
{
    enum {
        CUTS = 16,
        REFITS = 2
    };
    struct fit_lines tried;

    EACH_GROUP(g)
    {
        best->slope[g] = best->offset[g] = 0;
        best->error[g] = INFINITY;
    }
    for (int cut = 0; cut < CUTS; cut++) {
        /* How far beyond the last code the extremes lie. */
        float beyond = -0.9F + 0.12F * (float)cut;

        EACH_GROUP(g)
        {
            float peak = block->high[g] > -block->low[g] ? block->high[g] : block->low[g];

            tried.slope[g] = shape.has_minimum
                                 ? (block->high[g] - block->low[g]) / (shape.code_high + beyond)
                                 : peak / (shape.code_low - beyond);
            tried.offset[g] =
                shape.has_minimum ? block->low[g] + tried.slope[g] * beyond * (float)(cut % 2) : 0;
        }
        fit_try(shape, block, &tried, best);
    }
    for (int refit = 0; refit < REFITS; refit++) {
        tried = *best;
        fit_try(shape, block, &tried, best);
    }
}

/* Moves each line to the best of the stored ones around it. */
INLINE void fit_settle(struct fit_shape shape, const struct fit_block *block, float scale,
                       float minimum, struct fit_lines *lines)
{
    const struct fit_lines ideal = *lines;
    int reach = shape.has_minimum;

    EACH_GROUP(g) lines->error[g] = INFINITY;
    for (int step = -1; step <= 1; step++) {
        for (int minimum_step = -reach; minimum_step <= reach; minimum_step++) {
            struct fit_lines tried;

            EACH_GROUP(g)
            {
                tried.slope[g] =
                    scale * nearest_within(ideal.slope[g] * reciprocal(scale) + (float)step,
                                           shape.factor_low, shape.factor_high);
                tried.offset[g] = -minimum * nearest_within(-ideal.offset[g] * reciprocal(minimum) +
                                                                (float)minimum_step,
                                                            0, shape.factor_high);
            }

            struct fit_sums sums = fit_sum(shape, block, &tried);

            fit_keep_better(shape, block, &sums, &tried, lines);
        }
    }
}

INLINE void fit_store(struct fit_shape shape, const struct fit_block *block,
                      const struct fit_lines *lines, float scale, float minimum, struct fit *fit)
{
    uint32_t size = FIT_VALUES / shape.groups;
    float inverse[FIT_GROUPS_MAX];
    int codes[FIT_VALUES];

    EACH_GROUP(g)
    {
        inverse[g] = reciprocal(lines->slope[g]);
        fit->factors[g] = (int)nearest_within(lines->slope[g] * reciprocal(scale), shape.factor_low,
                                              shape.factor_high);
        fit->minimum_factors[g] =
            (int)nearest_within(-lines->offset[g] * reciprocal(minimum), 0, shape.factor_high);
    }
    EACH_ROW(at)
    {
        EACH_GROUP(g)
        codes[at + g] =
            (int)(nearest_within((block->values[at + g] - lines->offset[g]) * inverse[g],
                                 shape.code_low, shape.code_high) -
                  shape.code_low);
    }
    EACH_GROUP(g)
    {
        for (uint32_t i = 0; i < size; i++)
            fit->codes[g * size + i] = (uint8_t)codes[i * shape.groups + g];
    }
}

/* Returns false if a scale overflows. */
INLINE bool fit_block(struct fit_shape shape, const float *values, struct fit *fit)
{
    float unit = largest_magnitude(values, FIT_VALUES);
    struct fit_block block;
    struct fit_lines lines;

    fit_load(shape, values, unit, &block);
    fit_search(shape, &block, &lines);

    float steepest = extreme(lines.slope, shape.groups) * unit;
    bool fits = store_half(&fit->scale,
                           steepest / (shape.has_minimum ? shape.factor_high : shape.factor_low));

    fits &= store_half(&fit->minimum,
                       largest_magnitude(lines.offset, shape.groups) * unit / shape.factor_high);

    float scale = fits ? half_to_float(fit->scale) * reciprocal(unit) : 0;
    float minimum = fits ? half_to_float(fit->minimum) * reciprocal(unit) : 0;

    fit_settle(shape, &block, scale, minimum, &lines);
    fit_store(shape, &block, &lines, scale, minimum, fit);
    return fits;
}
