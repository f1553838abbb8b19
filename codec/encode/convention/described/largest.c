/*
 * Magnitudes order as their bits do. One survey counts their upper halves, which gives that half of
 * the threshold, and one the lower halves under it, unless all are 0. The last counts by slice.
 */
#include "codec/encode/convention/described/largest.h"

#include "codec/base/size.h"
#include "codec/encode/format/common.h"

enum {
    HALF_BITS = 16,
    HALVES = 1 << HALF_BITS,
};

struct largest {
    struct qfs_weight weight;
    enum {
        UPPER_HALVES,
        LOWER_HALVES,
        SLICES
    } counting;
    uint64_t *counts; /* by half, during those surveys */
    bool has_lower_halves;
    int32_t threshold;
    uint64_t ties;     /* values still to be chosen, of those that match what is known of it */
    uint64_t before[]; /* by slice, and one for the end */
};

struct tally {
    uint32_t above, equal;
    int32_t bits; /* that any value has */
};

static int32_t magnitude_bits(float value)
{
    return (int32_t)(float_bits(value) & INT32_MAX);
}

void qfs_largest_survey(const struct qfs_output_slice *slice)
{
    int32_t threshold = ((const struct largest *)slice->tensor->state)->threshold;
    struct tally tally = {0};

    for (size_t i = 0; i < slice->count; i++) {
        int32_t bits = magnitude_bits(slice->values[i]);

        tally.above += bits > threshold;
        tally.equal += bits == threshold;
        tally.bits |= bits;
    }
    *(struct tally *)slice->scratch = tally;
}

static void count_halves(struct largest *largest, const float *values, size_t count)
{
    uint64_t *counts = largest->counts;
    int32_t upper = largest->threshold >> HALF_BITS;

    if (largest->counting == UPPER_HALVES) {
        for (size_t i = 0; i < count; i++)
            counts[magnitude_bits(values[i]) >> HALF_BITS]++;
        return;
    }
    for (size_t i = 0; i < count; i++) {
        if (magnitude_bits(values[i]) >> HALF_BITS == upper)
            counts[float_bits(values[i]) % HALVES]++;
    }
}

void qfs_largest_merge(const struct qfs_output_slice *slice)
{
    struct largest *largest = slice->tensor->state;
    const struct tally *tally = slice->scratch;

    if (largest->counting == SLICES) {
        uint64_t ties = MIN(largest->ties, tally->equal);

        largest->ties -= ties;
        largest->before[slice->index + 1] = largest->before[slice->index] + tally->above + ties;
        return;
    }
    if (slice->index == 0)
        largest->counts = g_new0(uint64_t, HALVES);
    largest->has_lower_halves |= tally->bits % HALVES != 0;
    count_halves(largest, slice->values, slice->count);
}

bool qfs_largest_conclude(const struct qfs_output_tensor *tensor)
{
    struct largest *largest = tensor->state;
    g_autofree uint64_t *counts = g_steal_pointer(&largest->counts);
    bool is_upper = largest->counting == UPPER_HALVES;
    int32_t half = (is_upper ? HALVES / 2 : HALVES) - 1;

    if (largest->counting == SLICES)
        return false;
    /* The lowest takes what is left, even if the source has changed between the surveys. */
    for (; half > 0 && counts[half] < largest->ties; half--)
        largest->ties -= counts[half];
    largest->threshold |= is_upper ? half << HALF_BITS : half;
    largest->counting = is_upper && largest->has_lower_halves ? LOWER_HALVES : SLICES;
    return true;
}

uint64_t qfs_largest_mark(const struct qfs_output_slice *slice, uint8_t *restrict marks)
{
    const struct largest *largest = slice->tensor->state;
    const uint64_t *before = &largest->before[slice->index];
    const float *restrict values = slice->values;
    int32_t threshold = largest->threshold;
    size_t count = slice->count;
    uint32_t marked = 0;

    for (size_t i = 0; i < count; i++) {
        marks[i] = magnitude_bits(values[i]) >= threshold;
        marked += marks[i];
    }
    /* The last ties are too many. */
    for (size_t i = count; marked > before[1] - before[0] && i-- > 0;) {
        if (magnitude_bits(values[i]) == threshold) {
            marks[i] = 0;
            marked--;
        }
    }
    return before[0];
}

uint64_t qfs_largest_share(const struct qfs_output_draft *draft,
                           const struct qfs_output_tensor *made)
{
    return (uint64_t)rint(draft->request->ratio * (double)made->values);
}

static void largest_free(void *largest)
{
    g_free(((struct largest *)largest)->counts);
    g_free(largest);
}

void qfs_largest_describe(struct qfs_output_draft *draft, struct qfs_output_tensor *made,
                          const struct qfs_output_coder *coder, uint64_t count)
{
    /* Slices of whole rows are over half the usual size. */
    uint64_t slices = qfs_size_divide_up(made->values, QFS_OUTPUT_SLICE_VALUES / 2);

    qfs_weight_describe(draft, made, made->format, coder,
                        sizeof(struct largest) + (slices + 1) * sizeof(uint64_t));
    ((struct largest *)made->state)->ties = count;
    made->free_state = largest_free;
}
