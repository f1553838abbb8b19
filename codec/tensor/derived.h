/*
 * An operand that is not stored as a kernel needs it: transposed, say, or of another type. It is
 * made a few rows at a time while it is read, and to a recipe looks like any other run of bytes.
 */
#pragma once

#include "codec/container/container.h"
#include "codec/kernel/step.h"

struct qfs_derived;

/*
 * Writes `count` rows from row `first` on, each `row_bytes` long. Any thread may call it. The
 * caller verifies `stored`'s source afterwards; any other that it reads, it must verify itself.
 */
typedef bool qfs_derive_fn(const struct qfs_derived *derived, uint64_t first, uint64_t count,
                           void *rows, GError **error);

/* The `size` bytes from byte `left` on, of `count` rows from row `first` on. */
struct qfs_strip {
    uint64_t first, count;
    uint64_t left, size;
};

/* As qfs_derive_fn, for the rows of a strip end to end. `left` and `size` are whole 32-bit words.
 */
typedef bool qfs_derive_strip_fn(const struct qfs_derived *derived, struct qfs_strip strip,
                                 void *rows, GError **error);

/* Where on a device rows are made. Both places are aligned to 32-bit words. */
struct qfs_device_rows {
    struct qfs_step_queue *queue;
    uint32_t to;    /* for the rows */
    uint32_t spare; /* QFS_DEVICE_SPARE_BYTES of scratch memory */
};

/*
 * As qfs_derive_fn, with the same bits, but it only reads the source and leaves a device the rest.
 * The rows must fit one upload; if there is a `derive_strip`, only a word of each must.
 */
typedef bool qfs_derive_on_fn(const struct qfs_derived *derived, uint64_t first, uint64_t count,
                              struct qfs_device_rows rows, GError **error);

/* The first member of a struct that has whatever else `derive` needs. */
struct qfs_derived {
    qfs_derive_fn *derive;
    struct qfs_place stored; /* what it is mostly made of */
    uint64_t rows, row_bytes;
    uint64_t granule; /* unless 0: `first` is a multiple of it, and `count` too but at the end */
    /* Unless 0: a few rows cost nearly as much as many, so about this much is made and cached. */
    uint64_t cached_bytes;
    uint64_t repeats;                  /* unless 0: all its rows follow each other so many times */
    qfs_derive_strip_fn *derive_strip; /* only if it is stored column by column */
    uint64_t serial;                   /* if it is cached */
    qfs_derive_on_fn *derive_on;       /* only if a CPU is slow at it */
    bool is_from_f32;                  /* each value is a function of one that is stored as F32 */
};

enum {
    /* The `cached_bytes` of a table of scales, or of anything else with no reason for more. */
    QFS_CACHED_BYTES_USUAL = 4 << 20,
    /* Reading a file in pieces of this size costs little more than reading all of it at once. */
    QFS_PIECE_BYTES = 16 << 10,
    QFS_DEVICE_SPARE_BYTES = 2 * QFS_UPLOAD_MAX,
};

/* A number that stands for something in the operand cache. No two calls give the same. */
uint64_t qfs_serial_new(void);

/* The way to the rows of derived operands that are cached for all threads. */
struct qfs_derived_cache {
    bool (*read)(const struct qfs_derived_cache *cache, const struct qfs_derived *derived,
                 void *buffer, size_t size, uint64_t offset, GError **error);
    void *context;
    bool will_reread; /* the caller will come back for the same rows */
};

/* Makes just the rows that a range of its bytes needs. */
bool qfs_derived_read(const struct qfs_derived *derived, void *buffer, size_t size, uint64_t offset,
                      GError **error);

/* How many rows to cache together, in at most `most_bytes`; 0 if even one granule is too long. */
uint64_t qfs_derived_cached_rows(const struct qfs_derived *derived, uint64_t most_bytes);

/* Reads `size` bytes at `offset` within a stored tensor. */
bool qfs_place_read(const struct qfs_place *place, void *buffer, size_t size, uint64_t offset,
                    GError **error);

/* Reads `count` pieces of `size` bytes, `stride` apart, end to end into `buffer`. */
bool qfs_place_read_strip(const struct qfs_place *place, void *buffer, size_t size, uint64_t offset,
                          uint64_t stride, uint64_t count, GError **error);

/* The same, but each piece goes `pitch` bytes after the start of the last. */
bool qfs_place_read_spaced(const struct qfs_place *place, void *buffer, size_t pitch, size_t size,
                           uint64_t offset, uint64_t stride, uint64_t count, GError **error);
