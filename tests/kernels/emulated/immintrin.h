/*
 * Stands in for the compiler's header, so that the AVX-512 kernels run, unmodified, on any CPU.
 * SIMDe emulates most intrinsics; those that its version 0.7 lacks follow Intel's Intrinsics Guide.
 */
#pragma once

#define SIMDE_ENABLE_NATIVE_ALIASES
#define SIMDE_FLOAT32_TYPE float /* or it pastes literals together, which clang-tidy faults */
#define SIMDE_NO_NATIVE
#define SIMDE_NO_INLINE /* much quicker to compile */

#include "codec/kernel/isa/isa.h"

#include <simde/x86/avx512.h>
#include <simde/x86/f16c.h>

#define __mmask16 simde__mmask16

/* Defines a function that converts each lane, as C converts the lane's type. */
#define LANEWISE(function, to, to_lanes, from, from_lanes)                   \
    static inline simde__##to function(simde__##from a)                      \
    {                                                                        \
        simde__##from##_private in = simde__##from##_to_private(a);          \
        simde__##to##_private out;                                           \
                                                                             \
        for (size_t i = 0; i < sizeof out / sizeof out.to_lanes[0]; i++)     \
            out.to_lanes[i] = (__typeof__(out.to_lanes[0]))in.from_lanes[i]; \
        return simde__##to##_from_private(out);                              \
    }

#ifndef _mm512_cvtepi32_ps
LANEWISE(_mm512_cvtepi32_ps, m512, f32, m512i, i32)
#endif

#ifndef _mm512_cvtepi8_epi32
LANEWISE(_mm512_cvtepi8_epi32, m512i, i32, m128i, i8)
#endif

#ifndef _mm512_cvtepu8_epi16
LANEWISE(_mm512_cvtepu8_epi16, m512i, u16, m256i, u8)
#endif

#ifndef _mm512_cvtepu16_epi32
LANEWISE(_mm512_cvtepu16_epi32, m512i, u32, m256i, u16)
#endif

#ifndef _mm512_cvtps_ph
/* Only to the nearest. A NaN keeps its sign and the top of its payload. */
static inline __m256i _mm512_cvtps_ph(__m512 a, int rounding)
{
    simde__m512_private in = simde__m512_to_private(a);
    simde__m256i_private out;

    for (size_t i = 0; i < 16; i++) {
        out.u16[i] = float_to_f16(in.f32[i]);
        if (in.f32[i] != in.f32[i])
            out.u16[i] |= (uint16_t)((in.u32[i] >> 16 & 0x8000) | (in.u32[i] >> 13 & 0x3FF));
    }
    return simde__m256i_from_private(out);
}
#endif

#ifndef _mm512_cvtph_ps
static inline __m512 _mm512_cvtph_ps(__m256i a)
{
    simde__m512_private out;

    out.m256[0] = _mm256_cvtph_ps(_mm256_extracti128_si256(a, 0));
    out.m256[1] = _mm256_cvtph_ps(_mm256_extracti128_si256(a, 1));
    return simde__m512_from_private(out);
}
#endif

#ifndef _mm512_shuffle_f32x4
/* Two bits of `control` pick each 128-bit quarter: the lower two from `a`, the upper from `b`. */
static inline __m512 _mm512_shuffle_f32x4(__m512 a, __m512 b, int control)
{
    simde__m512_private out;

    for (int i = 0; i < 4; i++)
        out.m128[i] = simde__m512_to_private(i < 2 ? a : b).m128[control >> 2 * i & 3];
    return simde__m512_from_private(out);
}
#endif
