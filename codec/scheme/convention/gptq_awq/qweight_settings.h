/* What the settings of GPTQ, AWQ and AutoRound say, gathered from every place that has them. */
#pragma once

#include "codec/scheme/scaled.h"

/* How GPTQ's zero points are stored. */
enum qfs_zeros_label {
    QFS_ZEROS_V1 = 1, /* less 1 */
    QFS_ZEROS_V2 = 2, /* as they are */
    QFS_ZEROS_UNKNOWN = QFS_ZEROS_V1 | QFS_ZEROS_V2,
};

struct qfs_qweight_settings {
    struct qfs_block_sizes groups; /* the model's, and those of single layers */
    uint64_t bits;                 /* the model's, or 0 */
    enum qfs_zeros_label label;
    bool is_called_symmetric, is_called_asymmetric; /* by any place */
    bool is_reordered;                              /* so each layer needs its g_idx */
    /* Quark's AWQ. */
    bool is_quarks, has_plain_order;
};

/* Reads them into the plan's memo, once. Fails if they announce a packing that is not supported. */
const struct qfs_qweight_settings *qfs_qweight_settings(struct qfs_plan *plan, bool is_awq,
                                                        GError **error);

/* The one stated size that makes `groups` groups of so many columns; or 0, with an error. */
uint64_t qfs_qweight_stated_group(const struct qfs_qweight_settings *settings, uint64_t columns,
                                  const struct qfs_stored *scales, GError **error);
