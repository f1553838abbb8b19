#include "fs/compare/loss.h"

#include <glib.h>
#include <math.h>
#include <string.h>

enum {
    LANES = 32,
    /* So few values go to each lane that rounding stays far below the digits that are shown. */
    BLOCK_VALUES = 128 * LANES,
    /* A digit has room above these bits for every carry, so none is ever passed on. */
    DIGIT_BITS = 32,
    /* The squares of floats are multiples of 2^-298, and below 2^258. */
    LOWEST_EXPONENT = -320,
};

/* Beside a sum as large as this, squares that underflow in floats do not matter. */
#define FLOAT_SUM_MIN 0x1p-80

/* Slow, but doubles neither overflow nor underflow on finite floats. */
static struct qfs_loss measure_in_doubles(const float *a, const float *b, size_t count)
{
    struct qfs_loss loss = {0};

    for (size_t i = 0; i < count; i++) {
        double off = (double)a[i] - b[i];

        qfs_loss_add(&loss, (struct qfs_loss){(double)a[i] * a[i], off * off});
    }
    return loss;
}

G_ALWAYS_INLINE static inline double add_lanes(const float *lanes)
{
    double total = 0;

    for (size_t i = 0; i < LANES; i++)
        total += lanes[i];
    return total;
}

/* The lanes fix the order of the additions, whatever vectors the compiler makes of them. */
G_ALWAYS_INLINE static inline struct qfs_loss measure_lanes(const float *a, const float *b,
                                                            size_t count)
{
    float signal[LANES] = {0};
    float noise[LANES] = {0};

    for (size_t at = 0; at < count; at += LANES) {
        for (size_t i = 0; i < LANES; i++) {
            float off = a[at + i] - b[at + i];

            signal[i] += a[at + i] * a[at + i];
            noise[i] += off * off;
        }
    }
    return (struct qfs_loss){add_lanes(signal), add_lanes(noise)};
}

typedef struct qfs_loss measure_fn(const float *a, const float *b, size_t count);

static struct qfs_loss measure_baseline(const float *a, const float *b, size_t count)
{
    return measure_lanes(a, b, count);
}

#if defined(__x86_64__)
__attribute__((target("avx2"))) static struct qfs_loss measure_avx2(const float *a, const float *b,
                                                                    size_t count)
{
    return measure_lanes(a, b, count);
}
#endif

static measure_fn *measure_for(const struct qfs_cpu_level *cpu)
{
#if defined(__x86_64__)
    if (cpu != qfs_cpu_select("scalar"))
        return measure_avx2;
#endif
    return measure_baseline;
}

static bool is_within_floats(struct qfs_loss loss, const float *a, const float *b, size_t count)
{
    static const float zeros[BLOCK_VALUES];

    return isfinite(loss.signal + loss.noise) &&
           (loss.signal >= FLOAT_SUM_MIN || memcmp(a, zeros, count * sizeof *a) == 0) &&
           (loss.noise >= FLOAT_SUM_MIN || memcmp(a, b, count * sizeof *a) == 0);
}

struct qfs_loss qfs_loss_measure(const struct qfs_cpu_level *cpu, const float *original,
                                 const float *other, size_t count)
{
    measure_fn *measure = measure_for(cpu);
    size_t whole = count / LANES * LANES;
    struct qfs_loss total = measure_in_doubles(original + whole, other + whole, count - whole);

    for (size_t at = 0; at < whole; at += BLOCK_VALUES) {
        size_t size = MIN(BLOCK_VALUES, whole - at);
        struct qfs_loss loss = measure(original + at, other + at, size);

        if (!is_within_floats(loss, original + at, other + at, size))
            loss = measure_in_doubles(original + at, other + at, size);
        qfs_loss_add(&total, loss);
    }
    return total;
}

bool qfs_loss_all_finite(const struct qfs_cpu_level *cpu, const float *values, size_t count)
{
    return isfinite(qfs_loss_measure(cpu, values, values, count).noise);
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
