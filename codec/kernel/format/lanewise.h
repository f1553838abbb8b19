/*
 * Integer codes that share nothing. Operands 1 and 2 have an F32 for each value.
 *
 *   value = (level - offset) * scale
 */
#pragma once

#include "codec/kernel/format/stream.h"

INLINE void lanewise_decode(const struct work *work, uint32_t unit, uint32_t part)
{
    uint32_t at = unit * RUN;
    const float *scales = (const float *)work_operand(work, 1) + at + first_lane();
    const float *offsets = (const float *)work_operand(work, 2) + at + first_lane();

    emit_until(work, at, work->job->values,
               stream_apply_lanes(stream_integers(work, stream_load_any(work, at)),
                                  floats_from_lanes(scales), floats_from_lanes(offsets)));
}
