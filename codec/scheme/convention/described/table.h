/* The buffers of a described weight as tables of rows, read a bounded window at a time. */
#pragma once

#include "codec/container/container.h"

enum {
    QFS_WINDOW_VALUES_MAX = 64 << 10,
};

/* Whole rows of a matrix, or a part of one row. */
struct qfs_window {
    uint64_t row, column;
    size_t rows, columns;
};

/* The largest window from flat position `at` that ends by `end`, in rows of `columns`. */
struct qfs_window qfs_window_at(uint64_t at, uint64_t end, uint64_t columns);

/* What covers `window` in a table that has an entry for every `group` columns. */
struct qfs_window qfs_window_of_groups(struct qfs_window window, uint64_t group);

static inline size_t qfs_window_size(struct qfs_window window)
{
    return window.rows * window.columns;
}

struct qfs_table {
    struct qfs_place place; /* with no source if there is no such buffer */
    const struct qfs_dtype *type;
    uint64_t stride; /* entries from one row to the next; 0 if all rows are the same one */
};

/* These write the window's entries end to end. */
bool qfs_table_read(const struct qfs_table *table, struct qfs_window window, void *entries,
                    GError **error);
bool qfs_table_read_floats(const struct qfs_table *table, struct qfs_window window, float *floats,
                           GError **error);

/* For integers of any dtype. A negative one comes out above INT64_MAX. */
bool qfs_table_read_integers(const struct qfs_table *table, struct qfs_window window,
                             uint64_t *integers, GError **error);

/* The lowest byte of each integer. */
bool qfs_table_read_bytes(const struct qfs_table *table, struct qfs_window window, uint8_t *bytes,
                          GError **error);

/* Fails unless each is from 0 to `count` - 1. If `indices` is NULL, it only checks. */
bool qfs_table_read_indices(const struct qfs_table *table, struct qfs_window window, uint32_t count,
                            uint32_t *indices, GError **error);

/* The same check, of a window of any size. It reads nothing if the dtype cannot fail it. */
bool qfs_table_check_indices(const struct qfs_table *table, struct qfs_window whole, uint32_t count,
                             GError **error);
