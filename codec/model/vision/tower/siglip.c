/* SigLIP's tower, in Gemma 3 and in SmolVLM, which is Idefics3. */
#include "codec/model/vision/tower/common.h"

static const struct qfs_value siglip_values[] = {
    {"side", "floor(image / patch)"},
    {"pooled", "floor(side / count(vision.projector.scale_factor, 4))"},
    REQUIRE("gelu", "its activation is not GELU"),
    REQUIRE("pooled", "it leaves no token for an image"),
    {0},
};

static const struct qfs_rule ends[] = {
    {"v.patch_embd.weight", "embeddings.patch_embedding.weight", "hidden, 3, patch, patch"},
    {"v.patch_embd.bias", "embeddings.patch_embedding.bias", "hidden"},
    {"v.position_embd.weight", "embeddings.position_embedding.weight", "side * side, hidden"},
    {"v.post_ln.weight", "post_layernorm.weight", "hidden"},
    {"v.post_ln.bias", "post_layernorm.bias", "hidden"},
    {0},
};

static const struct qfs_rule block[] = {
    {"ln1.weight", "layer_norm1.weight", "hidden"},
    {"ln1.bias", "layer_norm1.bias", "hidden"},
    {"ln2.weight", "layer_norm2.weight", "hidden"},
    {"ln2.bias", "layer_norm2.bias", "hidden"},
    {"attn_q.weight", "self_attn.q_proj.weight", "hidden, hidden"},
    {"attn_q.bias", "self_attn.q_proj.bias", "hidden"},
    {"attn_k.weight", "self_attn.k_proj.weight", "hidden, hidden"},
    {"attn_k.bias", "self_attn.k_proj.bias", "hidden"},
    {"attn_v.weight", "self_attn.v_proj.weight", "hidden, hidden"},
    {"attn_v.bias", "self_attn.v_proj.bias", "hidden"},
    {"attn_out.weight", "self_attn.out_proj.weight", "hidden, hidden"},
    {"attn_out.bias", "self_attn.out_proj.bias", "hidden"},
    {0},
};

#define MLP(up, down)                                                                         \
    {up ".weight", "mlp.fc1.weight", "inner, hidden"}, {up ".bias", "mlp.fc1.bias", "inner"}, \
        {down ".weight", "mlp.fc2.weight", "hidden, inner"},                                  \
    {                                                                                         \
        down ".bias", "mlp.fc2.bias", "hidden"                                                \
    }

static const struct qfs_rule mlp[] = {MLP("ffn_up", "ffn_down"), {0}};
static const struct qfs_rule exchanged_mlp[] = {MLP("ffn_down", "ffn_up"), {0}};

#define SIGLIP(under)                                                                              \
    STACK("", under, "1", {ends}), STACK("v.blk.#.", under "encoder.layers.#.", "layers", {block}, \
                                         {mlp, "!(" EXCHANGED ")"}, {exchanged_mlp, EXCHANGED})

static const struct qfs_setting siglip[] = {
    {"vision_config.hidden_act", WORD, "gelu_pytorch_tanh"},
    {"vision_config.layer_norm_eps", REAL, "real(vision.attention.layer_norm_epsilon, 0.000001)"},
    {0},
};

static const struct qfs_rule gemma3_projector[] = {
    {"mm.input_projection.weight", "multi_modal_projector.mm_input_projection_weight",
     "hidden, text_hidden"},
    {"mm.soft_emb_norm.weight", "multi_modal_projector.mm_soft_emb_norm.weight", "hidden",
     "add(-1)"},
    {0},
};

static const struct qfs_setting gemma3[] = {
    {"vision_config.model_type", WORD, "siglip_vision_model"},
    {"vision_config.vision_use_head", LITERAL, "false"},
    {"mm_tokens_per_image", COUNT, "pooled * pooled"},
    {"processor_config.image_seq_length", COUNT, "pooled * pooled"},
    {"preprocessor_config.image_seq_length", COUNT, "pooled * pooled"},
    {"preprocessor_config.image_processor_type", WORD, "Gemma3ImageProcessor"},
    {"preprocessor_config.size.height", COUNT, "image"},
    {"preprocessor_config.size.width", COUNT, "image"},
    {0},
};

static const struct qfs_architecture gemma3_tower = {
    .name = "clip",
    .model_type = "gemma3",
    .class_name = "Gemma3ForConditionalGeneration",
    .values = VALUES(tower_values, siglip_values),
    .stacks = STACKS(SIGLIP("vision_tower.vision_model."), OUTER({gemma3_projector})),
    .settings = SETTINGS(tower_sizes, colours, siglip, gemma3),
    .rope = ROPE_NONE,
};

static const struct qfs_value ollama_values[] = {
    {"text_hidden", "count(embedding_length)"},
    {"pooled", "sqrt(count(mm.tokens_per_image, 256))"},
    {"gelu", "1"},
    REQUIRE("pooled == floor(pooled) && pooled <= side", "an image's tokens make no square"),
    {0},
};

static const struct qfs_architecture ollama_gemma3_tower = {
    .name = "gemma3",
    .model_type = "gemma3",
    .class_name = "Gemma3ForConditionalGeneration",
    .values = VALUES(tower_values, siglip_values, ollama_values),
    .stacks = STACKS(SIGLIP("vision_tower.vision_model."), OUTER({gemma3_projector})),
    .settings = SETTINGS(tower_sizes, siglip, gemma3),
    .rope = ROPE_NONE,
};

static const struct qfs_joint_token gemma3_tokens[] = {
    {"<start_of_image>", "boi_token_index", "boi_token"},
    {"<end_of_image>", "eoi_token_index", "eoi_token"},
    {"<image_soft_token>", "image_token_index", "image_token", .may_be_added = true},
    {0},
};

static const struct qfs_rule idefics3_projector[] = {
    {"mm.model.fc.weight", "model.connector.modality_projection.proj.weight",
     "text_hidden, hidden * scale * scale"},
    {0},
};

static const struct qfs_value idefics3_values[] = {
    {"scale", "count(vision.projector.scale_factor)"},
    {0},
};

static const struct qfs_setting idefics3[] = {
    {"vision_config.model_type", WORD, "idefics3_vision"},
    {"scale_factor", COUNT, "scale"},
    {"processor_config.image_seq_len", COUNT, "floor(side * side / (scale * scale))"},
    {"preprocessor_config.image_processor_type", WORD, "Idefics3ImageProcessor"},
    {"preprocessor_config.max_image_size.longest_edge", COUNT, "image"},
    {"preprocessor_config.size.longest_edge", COUNT, "count(vision.preproc_image_size, 4 * image)"},
    {0},
};

static const struct qfs_architecture idefics3_tower = {
    .name = "clip",
    .model_type = "idefics3",
    .class_name = "Idefics3ForConditionalGeneration",
    .values = VALUES(tower_values, siglip_values, idefics3_values),
    .stacks = STACKS(SIGLIP("model.vision_model."), OUTER({idefics3_projector})),
    .settings = SETTINGS(tower_sizes, colours, siglip, idefics3),
    .rope = ROPE_NONE,
};

static const struct qfs_prefix under_text_model[] = {
    {"model.", "model.text_model."},
    {0},
};

static const struct qfs_joint_token idefics3_tokens[] = {
    {"<image>", "image_token_id"},
    {"<fake_token_around_image>"},
    {0},
};

const struct qfs_joint qfs_joints_siglip[] = {
    {"gemma3", "gemma3", &gemma3_tower, under_language_model, gemma3_tokens, "Gemma3Processor"},
    {QFS_OWN_TOWER, "gemma3", &ollama_gemma3_tower, under_language_model, gemma3_tokens,
     "Gemma3Processor"},
    {"idefics3", "llama", &idefics3_tower, under_text_model, idefics3_tokens, "Idefics3Processor"},
    {0},
};
