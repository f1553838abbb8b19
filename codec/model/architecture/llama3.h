/*
 * Llama 3's RoPE scaling, which GGUF stores only as its result: a divisor for each frequency.
 *
 * A wave of length w makes t = context / w turns in the original context. With
 * s = (t - low) / (high - low), held to between 0 and 1, its divisor is 1 / ((1 - s) / factor + s).
 */
#pragma once

#include <stdbool.h>
#include <stddef.h>

struct qfs_llama3 {
    double factor;
    double context; /* a whole number */
    double low, high;
};

/* Finds settings that give these positive divisors, if it can. `base` is RoPE's. */
bool qfs_llama3_recover(const float *divisors, size_t count, double base, struct qfs_llama3 *found);

void qfs_llama3_divisors(const struct qfs_llama3 *settings, double base, float *divisors,
                         size_t count);

/* Whether two sets of settings give the same `count` divisors. */
bool qfs_llama3_agree(const struct qfs_llama3 *a, const struct qfs_llama3 *b, size_t count,
                      double base);
