#include "fs/compare/loss.h"

#include <math.h>

enum {
    LANES = 8,
    /* A digit has room above these bits for every carry, so none is ever passed on. */
    DIGIT_BITS = 32,
    /* The squares of floats are multiples of 2^-298, and below 2^258. */
    LOWEST_EXPONENT = -320,
};

/* Of `a`, less `b` unless that is NULL. Doubles cannot overflow on finite floats. */
static inline double sum_of_squares(const float *a, const float *b, size_t count)
{
    double sums[LANES] = {0};
    double total = 0;
    size_t at = 0;

    for (; at + LANES <= count; at += LANES) {
        for (size_t i = 0; i < LANES; i++) {
            double value = b ? (double)a[at + i] - b[at + i] : a[at + i];

            sums[i] += value * value;
        }
    }
    for (; at < count; at++) {
        double value = b ? (double)a[at] - b[at] : a[at];

        total += value * value;
    }
    for (size_t i = 0; i < LANES; i++)
        total += sums[i];
    return total;
}

double qfs_loss_signal(const float *original, size_t count)
{
    return sum_of_squares(original, NULL, count);
}

double qfs_loss_noise(const float *original, const float *other, size_t count)
{
    return sum_of_squares(original, other, count);
}

double qfs_loss_relative_error(struct qfs_loss loss)
{
    return loss.noise > 0 ? sqrt(loss.noise / loss.signal) : 0;
}

static int exponent_of_digit(int digit)
{
    return LOWEST_EXPONENT + digit * DIGIT_BITS;
}

static void add_exactly(uint64_t *digits, double value)
{
    if (value == 0)
        return;
    for (int i = (ilogb(value) - LOWEST_EXPONENT) / DIGIT_BITS; i >= 0 && value > 0; i--) {
        uint64_t digit = (uint64_t)ldexp(value, -exponent_of_digit(i));

        digits[i] += digit;
        value -= ldexp((double)digit, exponent_of_digit(i));
    }
}

static double total_of(const uint64_t *digits)
{
    double total = 0;

    for (int i = 0; i < QFS_LOSS_DIGITS; i++)
        total += ldexp((double)digits[i], exponent_of_digit(i));
    return total;
}

void qfs_loss_sum_add(struct qfs_loss_sum *sum, struct qfs_loss loss)
{
    add_exactly(sum->signal, loss.signal);
    add_exactly(sum->noise, loss.noise);
}

struct qfs_loss qfs_loss_sum_total(const struct qfs_loss_sum *sum)
{
    return (struct qfs_loss){total_of(sum->signal), total_of(sum->noise)};
}
