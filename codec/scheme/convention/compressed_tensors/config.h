/* The quantization_config that compressed-tensors writes. */
#pragma once

#include "codec/scheme/scaled.h"

enum {
    QFS_COMPRESSED_KINDS_MAX = 64,
};

/* How one of the config_groups quantizes weights. */
struct qfs_compressed_kind {
    uint32_t bits;
    bool is_float, has_zero_points;
    bool is_reordered;           /* so each layer needs its weight_g_idx */
    bool may_have_gaps;          /* see compressed_packing.h */
    struct qfs_block_size block; /* 0 for a scale per tensor or channel */
};

struct qfs_compressed_config {
    size_t count;
    struct qfs_compressed_kind kinds[QFS_COMPRESSED_KINDS_MAX]; /* all different */
};

/*
 * Gathers the groups of all the model's announcements. Fails on a format that is not supported, and
 * on a transform that is applied at run time.
 */
bool qfs_compressed_config_read(struct qfs_compressed_config *config,
                                const struct qfs_quantization *quantization, GError **error);
