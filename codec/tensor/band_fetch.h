/* Reads the inputs of bands from their sources. */
#pragma once

#include "codec/tensor/band.h"

/*
 * A strip is a few bytes of each stored row, so neighbouring bands are fetched together. This is
 * how many, if their inputs may take `most_bytes`, but at least one. `band` is the first.
 */
uint64_t qfs_band_neighbours(const struct qfs_band *band, uint64_t most_bytes);

/*
 * Reads the inputs of `count` bands from this one on, its input_size apart, and verifies the
 * sources. `cache` may be NULL.
 */
bool qfs_band_fetch(const struct qfs_band *band, uint64_t count,
                    const struct qfs_derived_cache *cache, void *inputs, GError **error);

/* The same for one tile of one band. */
bool qfs_band_fetch_tile(const struct qfs_band *band, size_t tile,
                         const struct qfs_derived_cache *cache, void *input, GError **error);
