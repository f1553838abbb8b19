/* Arithmetic on sizes that come from a file. */
#pragma once

#include <stdint.h>

/*
 * Results saturate at this value, which no real size equals and which stays as it is through later
 * steps. So a whole formula needs one comparison, at its end.
 */
#define QFS_SIZE_OVERFLOW UINT64_MAX

static inline uint64_t qfs_size_add(uint64_t a, uint64_t b)
{
    uint64_t sum;

    return __builtin_add_overflow(a, b, &sum) ? QFS_SIZE_OVERFLOW : sum;
}

static inline uint64_t qfs_size_multiply(uint64_t a, uint64_t b)
{
    uint64_t product;

    if (a == QFS_SIZE_OVERFLOW || b == QFS_SIZE_OVERFLOW || __builtin_mul_overflow(a, b, &product))
        return QFS_SIZE_OVERFLOW;
    return product;
}

/* `step` is not zero. */
static inline uint64_t qfs_size_divide_up(uint64_t size, uint64_t step)
{
    return size == QFS_SIZE_OVERFLOW ? size : size / step + (size % step != 0);
}

static inline uint64_t qfs_size_round_up(uint64_t size, uint64_t step)
{
    return qfs_size_multiply(qfs_size_divide_up(size, step), step);
}

/* The size of the fewest equal shares of `total` that are at most `most`. Neither is zero. */
static inline uint64_t qfs_size_even_share(uint64_t total, uint64_t most)
{
    return qfs_size_divide_up(total, (total - 1) / most + 1);
}

static inline uint64_t qfs_size_common_divisor(uint64_t a, uint64_t b)
{
    return b ? qfs_size_common_divisor(b, a % b) : a;
}
