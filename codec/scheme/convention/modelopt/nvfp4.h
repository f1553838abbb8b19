/*
 * NVFP4 under ModelOpt's names, which ComfyUI and Quark share. For a matrix X.weight, or a stack:
 *
 *   X.weight            U8, [rows, columns / 2]: E2M1 codes
 *   X.weight_scale      F8_E4M3, for each 16 or 32 values of a row
 *   X.weight_scale_2    one number, or one for each matrix, which multiplies the scales
 *
 * Nothing in the tensors tells the order of the nibbles, nor always that of the scales.
 */
#pragma once

#include "codec/scheme/matrix.h"

enum {
    QFS_NVFP4_GROUP = 16,
};

struct qfs_nvfp4_order {
    bool is_high_first;
    bool has_tiled_scales; /* see tiles.h */
};

struct qfs_matrix qfs_nvfp4_matrix(const struct qfs_stored *codes, const struct qfs_stored *scales);

/* Tiles it, if its scales have the shape for lying row by row. */
bool qfs_nvfp4_tile_rows(struct qfs_matrix *matrix);

/* Claims the layer and adds its matrix. */
bool qfs_nvfp4_add(struct qfs_plan *plan, const struct qfs_stored *codes,
                   const struct qfs_stored *scales, struct qfs_nvfp4_order order, GError **error);
