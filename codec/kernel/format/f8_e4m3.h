/*
 * FP8 as a type of ggml's: a byte for each value, and no scale but the tensor's second one.
 *
 *   7      6 .. 3      2 .. 0
 *   sign   exponent    mantissa      The bias is 7, and all ones are NaN.
 *
 * Moved into an F16, whose bias is 15, the same fields stand for a 256th of the value.
 */
#pragma once

#include "codec/kernel/run.h"

INLINE void f8_e4m3_decode(const struct work *work, uint32_t unit, uint32_t part)
{
    const uint8_t *run = (const uint8_t *)work_operand(work, 0) + (size_t)unit * RUN + first_lane();
    uint16_t halves[OWN_LANES];

    for (uint32_t i = 0; i < OWN_LANES; i++) {
        uint16_t magnitude = run[i] & 0x7F;

        halves[i] = (uint16_t)(magnitude == 0x7F ? 0x7E00 : (run[i] & 0x80) << 8 | magnitude << 7);
    }
    emit_until(work, unit * RUN, work->job->values,
               floats_affine(floats_from_halves(halves), affine_whole(256, NO_OFFSET)));
}
