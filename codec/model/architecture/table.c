#include "codec/model/architecture/table.h"

/* clang-format off */
const struct qfs_architecture *const qfs_families[] = {
    qfs_family_deepseek,
    qfs_family_gemma,
    qfs_family_glm,
    qfs_family_gpt,
    qfs_family_llama,
    qfs_family_mistral,
    qfs_family_phi,
    qfs_family_qwen,
    NULL,
};
/* clang-format on */
