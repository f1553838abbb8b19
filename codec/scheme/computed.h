/* Matrices whose arithmetic no kernel has. They are made as F32, for a kernel to round. */
#pragma once

#include "codec/kernel/code.h"
#include "codec/scheme/grid.h"

struct qfs_computation {
    struct qfs_place codes; /* a byte each */
    struct qfs_code code;
    const struct qfs_derived *scales; /* an F32 for each qfs_tiling_group() values of a row */
    bool divides;
    /*
     * Unless 0: each so many codes are multiplied, before they are scaled, by a Kronecker power of
     * the regular Hadamard matrix of order 4. That has 1/2 everywhere but -1/2 on its antidiagonal,
     * and is its own inverse.
     */
    uint64_t rotation;
};

const struct qfs_derived *qfs_computed_derive(struct qfs_plan *plan,
                                              const struct qfs_computation *computation,
                                              const struct qfs_tiling *tiling, GError **error);
