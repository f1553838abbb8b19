/* k-means with weights, of scalars and of vectors. Neither draws a random number. */
#pragma once

#include "codec/encode/convention/described/loops.h"

/*
 * Sets `entries`, ascending, to the best of all that keep each bin whole. Returns a bound on how
 * far any value is from its nearest.
 */
float qfs_kmeans_scalars(const struct qfs_histogram *histogram, float entries[QFS_SCALAR_ENTRIES]);

struct qfs_points {
    struct qfs_vector *vectors;
    double *weights; /* above 0 */
    size_t count;
};

/* Reorders the points. */
void qfs_kmeans_vectors(const struct qfs_described_loops *loops, struct qfs_points points,
                        struct qfs_vector_book *book);
