/* The research types' loops over values. Every instruction set gives the same bits. */
#pragma once

#include "codec/kernel/cpu.h"

enum {
    QFS_STRETCH_GROUP_MAX = 4096,
    QFS_SCALAR_ENTRIES = 16,
    QFS_SCALAR_BOOKS_MAX = 4,
    QFS_HISTOGRAM_BINS = 4096,
    QFS_VECTOR_ENTRIES = 256,
    QFS_VECTOR_LENGTH = 4,
};

/* Values that begin a group, and of which only the last group may be short. */
struct qfs_stretch {
    const float *values;
    size_t count, group;
    const void *book; /* the type's, if it has one */

    uint8_t *codes;
    size_t plane_bytes; /* from the codes of one scalar book to those of the next */
    uint16_t *scales;   /* BF16 */
    float *decoded;     /* with room for a vector more */
};

typedef void qfs_stretch_fn(const struct qfs_stretch *stretch);

/* Of the group that begins with value number `at`. */
static inline size_t qfs_stretch_group(const struct qfs_stretch *stretch, size_t at)
{
    return stretch->count - at < stretch->group ? stretch->count - at : stretch->group;
}

/* Each book is ascending, and is for what those before it leave. */
struct qfs_scalar_books {
    uint32_t count;
    float entries[QFS_SCALAR_BOOKS_MAX][QFS_SCALAR_ENTRIES];
};

/* Equal bins from -reach to reach, each with the weight and the weighted sum of its values. */
struct qfs_histogram {
    float reach;
    struct qfs_bin {
        double weight, sum;
    } bins[QFS_HISTOGRAM_BINS];
};

struct qfs_vector {
    float values[QFS_VECTOR_LENGTH];
};

struct qfs_vector_book {
    struct qfs_vector entries[QFS_VECTOR_ENTRIES];
    /* What prepare_vectors() makes of them. An orthant has a bit for each axis that is negative. */
    float half_squares[QFS_VECTOR_ENTRIES];
    uint16_t
        beaten[QFS_VECTOR_ENTRIES]; /* a bit for each orthant in all of which another is nearer */
};

struct qfs_described_loops {
    qfs_stretch_fn *e2m3, *e3m2, *int4, *scalars, *vectors;
    /* Adds what the books leave of a stretch's scaled values. It writes none of its outputs. */
    void (*count_residuals)(const struct qfs_stretch *stretch, struct qfs_histogram *histogram);
    /* The scale that a group has before its vectors are looked up. */
    float (*vector_scale)(const float *values, size_t count);
    void (*prepare_vectors)(struct qfs_vector_book *book);
    void (*nearest_vectors)(const struct qfs_vector_book *book, const float *vectors, size_t count,
                            uint8_t *indices);
};

const struct qfs_described_loops *qfs_described_loops(const struct qfs_cpu_level *level);
