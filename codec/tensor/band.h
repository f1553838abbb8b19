/*
 * Each row of a transposed matrix takes a value from every stored row. So it is made in *bands* of
 * its rows, each from an upright strip of the stored matrix.
 *
 * A strip is decoded from the top down, in *tiles* that fit the processor's cache, and each tile is
 * transposed into its place. A tile is one job, or one for each half of a pair. The inputs of those
 * jobs, end to end, are the band's input.
 */
#pragma once

#include "codec/kernel/cpu.h"
#include "codec/tensor/recipe.h"

enum {
    QFS_BAND_VALUES_MAX = 4 << 20,
    QFS_TILE_VALUES_MAX = 32 << 10,
    QFS_TILE_INPUT_MAX = 2 * QFS_JOB_INPUT_MAX,
};

/* With the input, this decides a band's bytes. Like a job, it is plain data with no padding. */
struct qfs_band_layout {
    uint32_t width, height; /* of the strip, or of each half's */
    uint32_t tile_height;   /* the last tile may be lower */
    uint32_t pairing;       /* enum qfs_pairing */
    struct qfs_job jobs[2]; /* of a whole tile, for each half */
};

struct qfs_band {
    const struct qfs_recipe *recipe;
    uint64_t index; /* among the bands of its matrix */
    struct qfs_band_layout layout;
    size_t tiles;
    size_t tile_input_size; /* from the input of one tile to that of the next */
    size_t input_size;      /* slack included */
};

/* Where a band's values go, from number `first` to number `end`. The others are dropped. */
struct qfs_band_target {
    void *values;
    size_t first, end;
};

/*
 * How many stored columns to take for each band of a transposed recipe, or of a pair. It is 0 if no
 * strip that a band could hold can be decoded apart from the rest.
 */
uint32_t qfs_band_width(const struct qfs_recipe *recipe);

uint64_t qfs_band_count(const struct qfs_recipe *recipe);

struct qfs_band qfs_band_make(const struct qfs_recipe *recipe, uint64_t index,
                              enum qfs_output output);

/* Whether an operand has an entry for each column, of which a band takes its own. */
bool qfs_band_operand_is_per_column(const struct qfs_recipe *recipe, int operand);

/* The bytes of its values. */
size_t qfs_band_size(const struct qfs_band *band);

/* The rows of the strip that a tile has. */
size_t qfs_band_tile_height(const struct qfs_band *band, size_t tile);

/* Where in a tile's input that of one half's job begins. */
size_t qfs_band_half_start(const struct qfs_band *band, uint32_t half);

/* `input` is the tile's, and `scratch` has room for QFS_TILE_VALUES_MAX values. */
void qfs_band_decode_tile(const struct qfs_band *band, size_t tile, const void *input,
                          const struct qfs_cpu_level *cpu, void *scratch,
                          struct qfs_band_target target);
