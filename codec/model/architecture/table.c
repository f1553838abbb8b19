#include "codec/model/architecture/table.h"

#include "codec/model/architecture/family/families.h"

/* clang-format off */
const struct qfs_architecture *const qfs_families[] = {
    qfs_family_bert,
    qfs_family_cohere,
    qfs_family_deepseek,
    qfs_family_gemma,
    qfs_family_glm,
    qfs_family_gpt,
    qfs_family_granite,
    qfs_family_hunyuan,
    qfs_family_lfm2,
    qfs_family_llama,
    qfs_family_llama4,
    qfs_family_mamba,
    qfs_family_mistral,
    qfs_family_nemotron_h,
    qfs_family_neox,
    qfs_family_olmo,
    qfs_family_phi,
    qfs_family_qwen,
    qfs_family_seed,
    qfs_family_stablelm,
    qfs_family_t5,
    qfs_family_ungated,
    NULL,
};
/* clang-format on */
