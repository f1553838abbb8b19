#include "codec/model/vision/table.h"

/* clang-format off */
const struct qfs_joint *const qfs_joints[] = {
    qfs_joints_gemma4,
    qfs_joints_pixtral,
    qfs_joints_qwen,
    qfs_joints_siglip,
    NULL,
};
/* clang-format on */
