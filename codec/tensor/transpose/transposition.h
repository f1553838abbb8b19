/* A matrix in memory, and where its transpose is to go. */
#pragma once

#include <stddef.h>

struct qfs_transposition {
    size_t size; /* of a value: 2 or 4 bytes */
    size_t rows, columns;
    const void *from;
    size_t from_stride; /* in bytes, from one row to the next */
    void *to;
    size_t to_stride;
    /* Unless 0: `from` has only the even rows, and the odd ones begin so many bytes further on. */
    size_t odd_offset;
};

static inline const char *qfs_transposition_row(const struct qfs_transposition *what, size_t row)
{
    return (const char *)what->from +
           (what->odd_offset ? row / 2 * what->from_stride + row % 2 * what->odd_offset
                             : row * what->from_stride);
}
