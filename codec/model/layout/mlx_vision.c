/* What mlx-vlm's converter does to the names and towers of multimodal models, undone. */
#include "codec/model/layout/families.h"

static const struct qfs_rewrite_rule patches[] = {
    {"*.patch_embedding.weight", CONVOLUTION},
    {"*.patch_embed.proj.weight", CONVOLUTION},
    {"*.patch_conv.weight", CONVOLUTION},
    {"*.downsample.weight", CONVOLUTION},
    {0},
};

/* For the checkpoints that have everything but the head under "model". */
static const struct qfs_rewrite_rule under_model[] = {
    {"language_model.model.*", "model.language_model.*"},
    {"language_model.lm_head.*", "lm_head.*"},
    {"vision_tower.*", "model.vision_tower.*"},
    {"audio_tower.*", "model.audio_tower.*"},
    {"embed_vision.*", "model.embed_vision.*"},
    {"embed_audio.*", "model.embed_audio.*"},
    {"multi_modal_projector.*", "model.multi_modal_projector.*"},
    {0},
};

static const struct qfs_rewrite_rule gemma_towers[] = {
    {"vision_tower.timm_model.*", CONVOLUTION},
    {"audio_tower.*conv.weight", CONVOLUTION},
    {"audio_tower.*conv1d.weight", CONVOLUTION},
    {0},
};

static const struct qfs_rewrite_rule idefics[] = {
    {"language_model.lm_head.*", "lm_head.*"},
    {"language_model.*", "model.text_model.*"},
    {"vision_model.*", "model.vision_model.*"},
    {"connector.*", "model.connector.*"},
    {0},
};

static const struct qfs_rewrite_rule mllama[] = {
    {"vision_tower.*", "vision_model.*"},
    {0},
};

static const struct qfs_rewrite_rule pixtral[] = {
    {"vision_tower.vision_model.patch_conv.*", "vision_tower.patch_conv.*"},
    {"vision_tower.vision_model.ln_pre.*", "vision_tower.ln_pre.*"},
    {"vision_tower.vision_model.transformer.*", "vision_tower.transformer.*"},
    {0},
};

static const struct qfs_rewrite_rule qwen2_vl[] = {
    {"language_model.*", "*"},
    {"vision_tower.*", "visual.*"},
    {0},
};

static const struct qfs_rewrite_rule visual[] = {
    {"vision_tower.*", "model.visual.*"},
    {0},
};

const struct qfs_family qfs_mlx_vision_families[] = {
    {"aya_vision gemma3 llama4 llava_next paligemma", {patches}},
    {"gemma3n gemma4", {gemma_towers, under_model}},
    {"glm4v glm4v_moe qwen3_5 qwen3_5_moe qwen3_vl qwen3_vl_moe", {patches, visual, under_model}},
    {"idefics2 idefics3 smolvlm", {patches, idefics}},
    {"lfm2_vl", {under_model}},
    {"llava mistral3", {patches, pixtral}},
    {"mllama", {patches, mllama}},
    {"qwen2_5_vl qwen2_vl", {patches, qwen2_vl}},
    {0},
};
