/*
 * An operand that is not stored as a kernel needs it: transposed, say, or of another type. It is
 * made a few rows at a time while it is read, and to a recipe looks like any other run of bytes.
 */
#pragma once

#include "codec/container/container.h"

struct qfs_derived;

/*
 * Writes `count` rows from row `first` on, each `row_bytes` long. Any thread may call it. The
 * caller verifies `stored`'s source afterwards; any other that it reads, it must verify itself.
 */
typedef bool qfs_derive_fn(const struct qfs_derived *derived, uint64_t first, uint64_t count,
                           void *rows, GError **error);

/* The first member of a struct that has whatever else `derive` needs. */
struct qfs_derived {
    qfs_derive_fn *derive;
    struct qfs_place stored; /* what it is mostly made of */
    uint64_t rows, row_bytes;
    uint64_t granule; /* unless 0: `first` is a multiple of it, and `count` too but at the end */
    bool is_staged; /* a few rows cost nearly as much as many, so many are made and kept a while */
    bool is_bulky;  /* if staged: it is most of a tensor, so still more rows are made together */
    bool repeats;   /* after its last row comes its first again */
    uint64_t serial;
};

enum {
    QFS_STAGE_BYTES = 4 << 20,
    QFS_BULKY_STAGE_BYTES = 32 << 20,
};

/* Keeps the rows of staged operands, for all threads. */
struct qfs_staging {
    bool (*read)(struct qfs_staging *stage, const struct qfs_derived *derived, void *buffer,
                 size_t size, uint64_t offset, GError **error);
};

/* Makes just the rows that a range of its bytes needs. */
bool qfs_derived_read(const struct qfs_derived *derived, void *buffer, size_t size, uint64_t offset,
                      GError **error);

/* How many rows are staged together; 0 if even one granule is too long. */
uint64_t qfs_derived_stage_rows(const struct qfs_derived *derived);

/* Reads `size` bytes at `offset` within a stored tensor. */
bool qfs_place_read(const struct qfs_place *place, void *buffer, size_t size, uint64_t offset,
                    GError **error);

/* Reads `count` pieces of `size` bytes, `stride` apart, end to end into `buffer`. */
bool qfs_place_read_strip(const struct qfs_place *place, void *buffer, size_t size, uint64_t offset,
                          uint64_t stride, uint64_t count, GError **error);
