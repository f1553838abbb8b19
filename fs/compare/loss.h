/* Measures how far values are from their originals. */
#pragma once

#include "codec/kernel/cpu.h"

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* Sums of squares: of the original values, and of how far off the others are. */
struct qfs_loss {
    double signal, noise;
};

/* The noise is finite if and only if all the values are. Every level gives the same bits. */
struct qfs_loss qfs_loss_measure(const struct qfs_cpu_level *cpu, const float *original,
                                 const float *other, size_t count);

bool qfs_loss_all_finite(const struct qfs_cpu_level *cpu, const float *values, size_t count);

static inline void qfs_loss_add(struct qfs_loss *total, struct qfs_loss loss)
{
    total->signal += loss.signal;
    total->noise += loss.noise;
}

/* The root of the noise over the signal: 0 without noise, and otherwise infinite without signal. */
double qfs_loss_relative_error(struct qfs_loss loss);

enum {
    QFS_LOSS_DIGITS = 24,
};

/* Adds losses without rounding, so the order in which threads finish cannot show. Starts zeroed. */
struct qfs_loss_sum {
    uint64_t signal[QFS_LOSS_DIGITS], noise[QFS_LOSS_DIGITS];
};

/* `loss` is finite, and comes from floats. A sum takes up to 2^32 of them. */
void qfs_loss_sum_add(struct qfs_loss_sum *sum, struct qfs_loss loss);
struct qfs_loss qfs_loss_sum_total(const struct qfs_loss_sum *sum);
