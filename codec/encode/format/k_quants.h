/* Packs the fit of 256 values into each k-quant's block. The kernels' headers draw the layouts. */
#pragma once

#include "codec/encode/format/fit.h"
#include "codec/kernel/format/q2_k.h"
#include "codec/kernel/format/q3_k.h"
#include "codec/kernel/format/q5_k.h"
#include "codec/kernel/format/q6_k.h"

#define EACH_RUN(run) for (uint32_t run = 0; (run) < FIT_VALUES / RUN; (run)++)

/* The reverse of codes_field(): `bits` bits of a run's codes, from bit `from`, go to bit `to`. */
INLINE void k_store_field(uint8_t *bytes, const struct fit *fit, uint32_t run, uint32_t from,
                          uint32_t bits, uint32_t to)
{
    for (uint32_t i = 0; i < RUN; i++)
        bytes[i] |= (uint8_t)((fit->codes[run * RUN + i] >> from & ((1U << bits) - 1)) << to);
}

INLINE bool q2_k_encode(const float *values, struct q2_k_block *block)
{
    struct fit fit;
    bool fits = fit_block((struct fit_shape){16, 0, 3, 0, 15, true}, values, &fit);

    *block = (struct q2_k_block){.scale = fit.scale, .minimum = fit.minimum};
    for (uint32_t group = 0; group < 16; group++)
        block->factors[group] = (uint8_t)(fit.factors[group] | fit.minimum_factors[group] << 4);
    EACH_RUN(run) k_store_field(block->pairs[run / 4], &fit, run, 0, 2, run % 4 * 2);
    return fits;
}

INLINE bool q3_k_encode(const float *values, struct q3_k_block *block)
{
    struct fit fit;
    bool fits = fit_block((struct fit_shape){16, -4, 3, -32, 31}, values, &fit);

    *block = (struct q3_k_block){.scale = fit.scale};
    for (uint32_t group = 0; group < 16; group++) {
        int factor = fit.factors[group] + 32;

        block->factor_lows[group % 8] |= (uint8_t)((factor & 15) << group / 8 * 4);
        block->factor_highs[group % 4] |= (uint8_t)(factor >> 4 << group / 4 * 2);
    }
    EACH_RUN(run)
    {
        k_store_field(block->pairs[run / 4], &fit, run, 0, 2, run % 4 * 2);
        k_store_field(block->tops, &fit, run, 2, 1, run);
    }
    return fits;
}

INLINE struct q4_k_scales q4_k_scales_of(const struct fit *fit)
{
    struct q4_k_scales scales = {fit->scale, fit->minimum};

    for (uint32_t row = 0; row < 2; row++) {
        const int *factors = row ? fit->minimum_factors : fit->factors;

        for (uint32_t i = 0; i < 4; i++) {
            scales.factors[row] |= (uint32_t)(factors[i] | factors[i + 4] >> 4 << 6) << 8 * i;
            scales.factors[2] |= (uint32_t)(factors[i + 4] & 15) << (8 * i + 4 * row);
        }
    }
    return scales;
}

INLINE bool q4_k_encode(const float *values, struct q4_k_block *block)
{
    struct fit fit;
    bool fits = fit_block((struct fit_shape){8, 0, 15, 0, 63, true}, values, &fit);

    *block = (struct q4_k_block){q4_k_scales_of(&fit)};
    EACH_RUN(run) k_store_field(block->nibbles[run / 2], &fit, run, 0, 4, run % 2 * 4);
    return fits;
}

INLINE bool q5_k_encode(const float *values, struct q5_k_block *block)
{
    struct fit fit;
    bool fits = fit_block((struct fit_shape){8, 0, 31, 0, 63, true}, values, &fit);

    *block = (struct q5_k_block){q4_k_scales_of(&fit)};
    EACH_RUN(run)
    {
        k_store_field(block->nibbles[run / 2], &fit, run, 0, 4, run % 2 * 4);
        k_store_field(block->tops, &fit, run, 4, 1, run);
    }
    return fits;
}

INLINE bool q6_k_encode(const float *values, struct q6_k_block *block)
{
    struct fit fit;
    bool fits = fit_block((struct fit_shape){16, -32, 31, -128, 127}, values, &fit);

    *block = (struct q6_k_block){.scale = fit.scale};
    for (uint32_t group = 0; group < 16; group++)
        block->factors[group] = (int8_t)fit.factors[group];
    EACH_RUN(run)
    {
        k_store_field(block->nibbles[run / 4][run % 2], &fit, run, 0, 4, run / 2 % 2 * 4);
        k_store_field(block->pairs[run / 4], &fit, run, 4, 2, run % 4 * 2);
    }
    return fits;
}
