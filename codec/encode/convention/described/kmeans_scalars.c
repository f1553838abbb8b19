/* In one dimension clusters are intervals, so dynamic programming finds the best ones. */
#include "codec/encode/convention/described/kmeans.h"

#include <glib.h>
#include <math.h>

/* A "prefix" is the first so many of the bins that are not empty. */
struct search {
    size_t count;
    uint16_t bins[QFS_HISTOGRAM_BINS];
    struct qfs_bin prefixes[QFS_HISTOGRAM_BINS + 1];
    /* By number of clusters, less one, and prefix: what they save of the error... */
    double gains[QFS_SCALAR_ENTRIES][QFS_HISTOGRAM_BINS + 1];
    /* ...and the prefix that the last of them leaves to the others. */
    uint16_t starts[QFS_SCALAR_ENTRIES][QFS_HISTOGRAM_BINS + 1];
};

static double gain_between(const struct search *search, size_t start, size_t end)
{
    double weight = search->prefixes[end].weight - search->prefixes[start].weight;
    double sum = search->prefixes[end].sum - search->prefixes[start].sum;

    return weight > 0 ? sum * sum / weight : 0;
}

/* Sums the prefixes, and gives each its one cluster. */
static void begin(struct search *search, const struct qfs_histogram *histogram)
{
    struct qfs_bin total = {0};

    search->count = search->starts[0][0] = 0;
    search->prefixes[0] = total;
    search->gains[0][0] = 0;
    for (size_t i = 0; i < QFS_HISTOGRAM_BINS; i++) {
        const struct qfs_bin *bin = &histogram->bins[i];

        if (bin->weight > 0) {
            total = (struct qfs_bin){total.weight + bin->weight, total.sum + bin->sum};
            search->bins[search->count++] = (uint16_t)i;
            search->prefixes[search->count] = total;
            search->gains[0][search->count] = gain_between(search, 0, search->count);
            search->starts[0][search->count] = 0;
        }
    }
}

/* The start never falls as the prefix grows, so those found bound the ones between them. */
static void add_cluster(struct search *search, size_t cluster)
{
    double *gains = search->gains[cluster];
    uint16_t *starts = search->starts[cluster];

    gains[0] = starts[0] = 0;
    for (size_t stride = QFS_HISTOGRAM_BINS; stride > 0; stride /= 2) {
        for (size_t end = stride; end <= search->count; end += 2 * stride) {
            size_t last = MIN(end - 1, end + stride <= search->count ? starts[end + stride] : end);
            size_t best = starts[end - stride];
            double most = 0;

            for (size_t start = best; start <= last; start++) {
                double gain = search->gains[cluster - 1][start] + gain_between(search, start, end);

                best = gain > most ? start : best;
                most = MAX(gain, most);
            }
            gains[end] = most;
            starts[end] = (uint16_t)best;
        }
    }
}

float qfs_kmeans_scalars(const struct qfs_histogram *histogram, float entries[QFS_SCALAR_ENTRIES])
{
    g_autofree struct search *search = g_new(struct search, 1);
    float width = 2 * histogram->reach / QFS_HISTOGRAM_BINS;
    float reach = width;

    begin(search, histogram);
    for (size_t cluster = 1; cluster < QFS_SCALAR_ENTRIES; cluster++)
        add_cluster(search, cluster);

    /* With too few bins, the lowest entry is repeated. */
    float entry = 0;

    for (size_t cluster = QFS_SCALAR_ENTRIES, end = search->count; cluster-- > 0;) {
        size_t start = search->starts[cluster][end];
        struct qfs_bin sums = {0};

        for (size_t i = start; i < end; i++) {
            sums.weight += histogram->bins[search->bins[i]].weight;
            sums.sum += histogram->bins[search->bins[i]].sum;
        }
        if (start < end) {
            float low = (float)search->bins[start] * width - histogram->reach;
            float high = (float)(search->bins[end - 1] + 1) * width - histogram->reach;

            entry = (float)(sums.sum / sums.weight);
            reach = MAX(reach, MAX(entry - low, high - entry));
        }
        entries[cluster] = entry;
        end = start;
    }
    return reach;
}
