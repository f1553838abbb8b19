/*
 * What the conventions share that keep a weight's scales in a tensor beside it, in the manner of
 * FP8: they differ in names and settings more than in arithmetic.
 */
#pragma once

#include "codec/scheme/matrix.h"

/* The values that share a scale. Both are 0 if a convention's settings give no size. */
struct qfs_block_size {
    uint64_t rows, columns;
};

/* All 0 unless `pair` is a list of two positive numbers. */
struct qfs_block_size qfs_block_size_from_json(const cJSON *pair);

enum {
    QFS_BLOCK_SIZES_MAX = 4 * QFS_ANNOUNCEMENTS_MAX,
};

/* All the different sizes that a model's settings give. */
struct qfs_block_sizes {
    size_t count;
    struct qfs_block_size sizes[QFS_BLOCK_SIZES_MAX];
};

/* Passes over a size of 0. Returns false if there is no room. */
bool qfs_block_sizes_add(struct qfs_block_sizes *blocks, struct qfs_block_size size);

/* Whether this is an FP8 type that weights come in. If so, sets `*code` unless that is NULL. */
bool qfs_scaled_fp8_code(const struct qfs_dtype *type, struct qfs_code *code);

/* The matrix of `codes` as they are stored: two to a byte, low nibble first, if they are FP4. */
struct qfs_matrix qfs_scaled_matrix(const struct qfs_stored *codes, struct qfs_code code,
                                    const struct qfs_stored *scales);

/* Tiles a matrix that has one scale or none. */
void qfs_scaled_tile_whole(struct qfs_matrix *matrix);

/* Tiles it with these blocks, if its scales have the shape for that. */
bool qfs_scaled_tile_blocks(struct qfs_matrix *matrix, struct qfs_block_size block);

/* The same for any of several. Returns 0 if none fits, and more than 1 if those that do differ. */
unsigned qfs_scaled_tile_any(struct qfs_matrix *matrix, const struct qfs_block_sizes *blocks);

/* Whether two tilings of one matrix give each value the same scale. */
bool qfs_scaled_tiled_alike(const struct qfs_matrix *a, const struct qfs_matrix *b);

/* Tiles it if it has a scale for the tensor, or for each matrix, row or column. */
bool qfs_scaled_tile_plainly(struct qfs_matrix *matrix);

/* Fails because the scales fit no tiling. `expected` says what else they might have fitted. */
bool qfs_scaled_fail_tiling(const struct qfs_matrix *matrix, const char *expected, GError **error);

/* Claims the codes, the scales, and the scales of the layer's activations, and adds the matrix. */
bool qfs_scaled_add(struct qfs_plan *plan, const char *name, const char *format,
                    const struct qfs_matrix *matrix, GError **error);

/* The same for FP8 codes, with scales that tile them plainly. */
bool qfs_scaled_add_fp8(struct qfs_plan *plan, const struct qfs_stored *codes,
                        const struct qfs_stored *scales, GError **error);

/* Claims a tensor, and returns true, if it only serves to quantize activations or the KV cache. */
bool qfs_scaled_drop_run_time(struct qfs_plan *plan, const struct qfs_stored *stored);
