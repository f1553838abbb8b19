/* One butterfly of the regular Hadamard matrix of order 4, for the CPU and for the GPU. */
#pragma once

#include "codec/kernel/isa/isa.h"

/* That matrix has 1/2 everywhere but -1/2 on its antidiagonal, and is its own inverse. */
INLINE void hadamard_four(float *x, size_t stride)
{
    float a = x[0];
    float b = x[stride];
    float c = x[2 * stride];
    float d = x[3 * stride];
    float half = (a + b + c + d) / 2;

    x[0] = half - d;
    x[stride] = half - c;
    x[2 * stride] = half - b;
    x[3 * stride] = half - a;
}
