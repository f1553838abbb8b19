#include "codec/model/architecture/llama3.h"

#include <glib.h>
#include <math.h>

/* The converter works in f32. */
static const double tolerance = 1e-4;

struct table {
    const float *divisors;
    size_t count;
    double base;
};

/* In turns per position. */
static double frequency(const struct table *table, size_t i)
{
    return pow(table->base, -(double)i / (double)table->count) / (2 * G_PI);
}

static double divisor_of(const struct qfs_llama3 *settings, const struct table *table, size_t i)
{
    double s = (settings->context * frequency(table, i) - settings->low) /
               (settings->high - settings->low);

    s = CLAMP(s, 0, 1);
    return 1 / ((1 - s) / settings->factor + s);
}

static bool is_near(double a, double b)
{
    return fabs(a / b - 1) < tolerance;
}

static bool reproduces(const struct qfs_llama3 *guess, const struct table *table)
{
    for (size_t i = 0; i < table->count; i++) {
        if (!is_near(table->divisors[i], divisor_of(guess, table, i)))
            return false;
    }
    return true;
}

static double share(double divisor, double factor)
{
    return (factor / divisor - 1) / (factor - 1);
}

/*
 * Between its limits s is a straight line in the frequency, so two divisors from there fix it. Only
 * the ratios of context, low and high matter, and `low` is taken to be about 1.
 */
static bool fit(struct qfs_llama3 *guess, const struct table *table)
{
    size_t first = table->count;
    size_t last = 0;

    for (size_t i = 0; i < table->count; i++) {
        if (table->divisors[i] > 1 && table->divisors[i] < guess->factor) {
            first = MIN(first, i);
            last = i;
        }
    }
    if (first >= last)
        return false;

    double s = share(table->divisors[last], guess->factor);
    double slope = (share(table->divisors[first], guess->factor) - s) /
                   (frequency(table, first) - frequency(table, last));
    double lowest = frequency(table, last) - s / slope;

    guess->context = round(1 / lowest);
    guess->low = guess->context * lowest;
    guess->high = guess->low + guess->context / slope;
    return guess->context >= 1 && guess->context <= G_MAXINT32 && guess->high > guess->low &&
           guess->high <= G_MAXINT32;
}

/* Llama 4's two limits are equal. Any that lie between the same two frequencies do as well. */
static bool fit_step(struct qfs_llama3 *guess, const struct table *table)
{
    size_t first = 0;

    while (first < table->count && table->divisors[first] == 1)
        first++;
    if (first == 0 || first == table->count)
        return false;
    guess->context = floor(1 / frequency(table, first));
    guess->low = guess->context * frequency(table, first);
    guess->high = guess->context * frequency(table, first - 1);
    return guess->context >= 1 && guess->context <= G_MAXINT32 && guess->high > guess->low &&
           guess->high <= G_MAXINT32;
}

bool qfs_llama3_recover(const float *divisors, size_t count, double base, struct qfs_llama3 *found)
{
    struct table table = {divisors, count, base};

    /* Meta's models differ only in the factor. */
    *found = (struct qfs_llama3){.factor = 1, .context = 8192, .low = 1, .high = 4};
    for (size_t i = 0; i < count; i++)
        found->factor = MAX(found->factor, divisors[i]);
    return reproduces(found, &table) || (fit(found, &table) && reproduces(found, &table)) ||
           (fit_step(found, &table) && reproduces(found, &table));
}

void qfs_llama3_divisors(const struct qfs_llama3 *settings, double base, float *divisors,
                         size_t count)
{
    for (size_t i = 0; i < count; i++)
        divisors[i] = (float)divisor_of(settings, &(struct table){.count = count, .base = base}, i);
}

bool qfs_llama3_agree(const struct qfs_llama3 *a, const struct qfs_llama3 *b, size_t count,
                      double base)
{
    struct table table = {.count = count, .base = base};

    for (size_t i = 0; i < count; i++) {
        if (!is_near(divisor_of(a, &table, i), divisor_of(b, &table, i)))
            return false;
    }
    return true;
}
