/*
 * Signed bytes in groups of whole runs, where each value chooses among its group's scales. Operand
 * 1 has the F32 scales of each group, and operand 2 a byte for each value: its bin.
 *
 *   value = code * scales[group][bin]
 */
#pragma once

#include "codec/kernel/format/stream.h"

INLINE void binned_decode(const struct work *work, uint32_t unit, uint32_t part)
{
    uint32_t at = unit * RUN;
    uint32_t bins = work->job->method.rates[1].bytes / (uint32_t)sizeof(float);
    const float *table =
        (const float *)work_operand(work, 1) + (size_t)work_entry(work, 1, at) * bins;
    struct floats scales =
        stream_gather(table, bins, codes_load((const uint8_t *)work_operand(work, 2) + at));
    struct floats x = floats_from_codes(stream_load_bytes(work, at), 0);

    UNROLL
    for (uint32_t i = 0; i < OWN_VECS; i++)
        x.v[i] = x.v[i] * scales.v[i];
    emit_until(work, at, work->job->values, x);
}
