/* The quantization_config that AMD's Quark writes. */
#pragma once

#include "codec/scheme/scaled.h"

enum {
    QFS_QUARK_KINDS_MAX = 64,
};

/* How one of its configs quantizes weights. */
struct qfs_quark_kind {
    const char *type; /* the dtype that holds the codes */
    const char *format;
    struct qfs_code code;
    struct qfs_block_size block; /* 0 for a scale per tensor or channel */
    bool is_asymmetric;
};

struct qfs_quark_config {
    bool has_plain_order; /* see awq.h */
    size_t count;
    struct qfs_quark_kind kinds[QFS_QUARK_KINDS_MAX]; /* all different */
};

/* Gathers the configs of all the model's announcements. Fails on one that is not supported. */
bool qfs_quark_config_read(struct qfs_quark_config *config,
                           const struct qfs_quantization *quantization, GError **error);
