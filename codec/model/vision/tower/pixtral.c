/* Pixtral's tower. Mistral Small 3.1 and later merge its patches. */
#include "codec/model/vision/tower/common.h"

#define BIAS "has(mm.1.bias)"
#define MERGER "mm.patch_merger.weight"

static const struct qfs_value pixtral_values[] = {
    {"woven", "1"},
    {"merge", "count(vision.spatial_merge_size, 1)"},
    REQUIRE("gelu || silu", "it names no activation"),
    REQUIRE("near(real(vision.attention.layer_norm_epsilon, 0.00001), 0.00001)",
            "the epsilon of its norms is not Pixtral's"),
    REQUIRE("merge == 1 || has(" MERGER ")", "it has no weights to merge patches with"),
    {0},
};

static const struct qfs_rule ends[] = {
    {"v.patch_embd.weight", "vision_tower.patch_conv.weight", "hidden, 3, patch, patch"},
    {"v.pre_ln.weight", "vision_tower.ln_pre.weight", "hidden"},
    /* A copy of a row of the text's embedding. */
    {"v.token_embd.img_break", NULL, "text_hidden", .when = "has(v.token_embd.img_break)"},
    {0},
};

static const struct qfs_rule projector[] = {
    {"mm.1.weight", "linear_1.weight", "text_hidden, hidden"},
    {"mm.2.weight", "linear_2.weight", "text_hidden, text_hidden"},
    {"mm.1.bias", "linear_1.bias", "text_hidden", .when = BIAS},
    {"mm.2.bias", "linear_2.bias", "text_hidden", .when = BIAS},
    {"mm.input_norm.weight", "norm.weight", "hidden", .when = "has(" MERGER ")"},
    {MERGER, "patch_merger.merging_layer.weight", "hidden, hidden * merge * merge",
     .when = "has(" MERGER ")"},
    {0},
};

static const struct qfs_rule block[] = {
    {"ln1.weight", "attention_norm.weight", "hidden"},
    {"ln2.weight", "ffn_norm.weight", "hidden"},
    {"attn_q.weight", "attention.q_proj.weight", "hidden, hidden", "when(woven, unweave(heads))"},
    {"attn_k.weight", "attention.k_proj.weight", "hidden, hidden", "when(woven, unweave(heads))"},
    {"attn_v.weight", "attention.v_proj.weight", "hidden, hidden"},
    {"attn_out.weight", "attention.o_proj.weight", "hidden, hidden"},
    {"ffn_gate.weight", "feed_forward.gate_proj.weight", "inner, hidden"},
    {"ffn_up.weight", "feed_forward.up_proj.weight", "inner, hidden"},
    {"ffn_down.weight", "feed_forward.down_proj.weight", "hidden, inner"},
    {0},
};

static const struct qfs_setting pixtral[] = {
    {"vision_config.model_type", WORD, "pixtral"},
    {"vision_config.head_dim", COUNT, "head"},
    {"vision_config.hidden_act", CHOICE, "silu", .words = "gelu silu"},
    {"vision_config.rope_theta", REAL, "real(vision.rope.freq_base, 10000)"},
    {"vision_feature_layer", LITERAL, "-1"},
    {"vision_feature_select_strategy", WORD, "full", "!has(" MERGER ")"},
    {"projector_hidden_act", WORD, "gelu"},
    {"multimodal_projector_bias", FLAG, BIAS},
    {"spatial_merge_size", COUNT, "merge", "has(" MERGER ")"},
    {"processor_config.patch_size", COUNT, "patch"},
    {"processor_config.spatial_merge_size", COUNT, "merge"},
    {"preprocessor_config.image_processor_type", WORD, "PixtralImageProcessor"},
    {"preprocessor_config.patch_size.height", COUNT, "patch"},
    {"preprocessor_config.patch_size.width", COUNT, "patch"},
    {"preprocessor_config.size.longest_edge", COUNT, "image"},
    {0},
};

#define PIXTRAL                                                           \
    STACKS(OUTER({ends}, {projector, .under = "multi_modal_projector."}), \
           STACK("v.blk.#.", "vision_tower.transformer.layers.#.", "layers", {block}))

static const struct qfs_architecture tower = {
    .name = "clip",
    .model_type = "mistral3",
    .class_name = "Mistral3ForConditionalGeneration",
    .values = VALUES(tower_values, pixtral_values),
    .stacks = PIXTRAL,
    .settings = SETTINGS(tower_sizes, colours, pixtral),
    .rope = ROPE_NONE,
};

/* Ollama records no activation, and computes with SiLU. */
static const struct qfs_value ollama_values[] = {
    {"text_hidden", "count(embedding_length)"},
    {"merge", "count(spatial_merge_size, 2)"},
    {"woven", "0"},
    {"silu", "1"},
    REQUIRE("flag(mm.projector_bias, " BIAS ") == " BIAS, "its \"*.mm.projector_bias\" is untrue"),
    REQUIRE("says(mm.projector_hidden_act, gelu) || !has_key(mm.projector_hidden_act)",
            "its projector's activation is not GELU"),
    {0},
};

static const struct qfs_architecture ollama_tower = {
    .name = "mistral3",
    .model_type = "mistral3",
    .class_name = "Mistral3ForConditionalGeneration",
    .values = VALUES(tower_values, pixtral_values, ollama_values),
    .stacks = PIXTRAL,
    .settings = SETTINGS(tower_sizes, pixtral),
    .rope = ROPE_NONE,
};

static const struct qfs_joint_token tokens[] = {
    {"[IMG]", "image_token_index"},
    {"[IMG_BREAK]"},
    {"[IMG_END]"},
    {0},
};

const struct qfs_joint qfs_joints_pixtral[] = {
    {"pixtral", "mistral3|llama", &tower, under_language_model, tokens, "PixtralProcessor",
     .with = MERGER},
    {"pixtral", "mistral3|llama", &tower, under_language_model, tokens, "PixtralProcessor",
     .model_type = "llava", .class_name = "LlavaForConditionalGeneration"},
    {QFS_OWN_TOWER, "mistral3", &ollama_tower, under_language_model, tokens, "PixtralProcessor",
     .with = MERGER},
    {0},
};
