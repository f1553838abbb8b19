/* Compiles the loops with the includer's flags, as the table named by LOOPS_TABLE. */
#pragma once

#include "codec/encode/convention/described/fixed_levels.h"
#include "codec/encode/convention/described/learned_levels.h"

const struct qfs_described_loops LOOPS_TABLE = {
    encode_e2m3,     encode_e3m2,  encode_int4,     encode_scalars,  encode_vectors,
    count_residuals, vector_scale, prepare_vectors, nearest_vectors,
};
