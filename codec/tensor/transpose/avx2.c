#include "codec/tensor/transpose/avx2.h"

#ifdef __x86_64__
#include <immintrin.h>
#include <stdbool.h>

#define AVX2 __attribute__((target("avx2")))
#define INLINE static inline __attribute__((always_inline)) AVX2

enum {
    VEC_SQUARES = 2,
};

typedef __m256i vec;

INLINE vec vec_load(const char *from, size_t apart)
{
    return _mm256_loadu2_m128i((const void *)(from + apart), (const void *)from);
}

INLINE vec vec_zip(vec a, vec b, size_t size, bool high)
{
    if (size == 2)
        return high ? _mm256_unpackhi_epi16(a, b) : _mm256_unpacklo_epi16(a, b);
    if (size == 4)
        return high ? _mm256_unpackhi_epi32(a, b) : _mm256_unpacklo_epi32(a, b);
    return high ? _mm256_unpackhi_epi64(a, b) : _mm256_unpacklo_epi64(a, b);
}

#include "codec/tensor/transpose/squares.h"

AVX2 static size_t transpose(const struct qfs_transposition *what)
{
    return transpose_squares(what, 0);
}

size_t qfs_transpose_avx2(const struct qfs_transposition *what)
{
    return __builtin_cpu_supports("avx2") ? transpose(what) : 0;
}
#else
size_t qfs_transpose_avx2(const struct qfs_transposition *what)
{
    return 0;
}
#endif
