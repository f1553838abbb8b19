/* What each file of this folder defines: a list that ends with an empty row. */
#pragma once

#include "codec/model/architecture/rows.h"

extern const struct qfs_architecture qfs_family_bert[];
extern const struct qfs_architecture qfs_family_cohere[];
extern const struct qfs_architecture qfs_family_deepseek[];
extern const struct qfs_architecture qfs_family_gemma[];
extern const struct qfs_architecture qfs_family_glm[];
extern const struct qfs_architecture qfs_family_gpt[];
extern const struct qfs_architecture qfs_family_granite[];
extern const struct qfs_architecture qfs_family_hunyuan[];
extern const struct qfs_architecture qfs_family_lfm2[];
extern const struct qfs_architecture qfs_family_llama[];
extern const struct qfs_architecture qfs_family_llama4[];
extern const struct qfs_architecture qfs_family_mamba[];
extern const struct qfs_architecture qfs_family_mistral[];
extern const struct qfs_architecture qfs_family_nemotron_h[];
extern const struct qfs_architecture qfs_family_neox[];
extern const struct qfs_architecture qfs_family_olmo[];
extern const struct qfs_architecture qfs_family_phi[];
extern const struct qfs_architecture qfs_family_qwen[];
extern const struct qfs_architecture qfs_family_seed[];
extern const struct qfs_architecture qfs_family_stablelm[];
extern const struct qfs_architecture qfs_family_t5[];
extern const struct qfs_architecture qfs_family_ungated[];
