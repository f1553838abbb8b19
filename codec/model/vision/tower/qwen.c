/* The towers of Qwen2-VL, Qwen2.5-VL, and Qwen3-VL, whose tower Qwen3.5 has too. */
#include "codec/model/architecture/family/qwen.h"
#include "codec/model/vision/tower/common.h"

static const struct qfs_value qwen_values[] = {
    {"merge", "count(vision.spatial_merge_size, round(sqrt(size(mm.0.weight, 0) / hidden)))"},
    {"merged", "hidden * merge * merge"},
    {"is_deep", "item(vision.is_deepstack_layers, layer, 0) != 0"},
    {"positions"},
    /* The converter copies the text's epsilon. The tower's is always 1e-6. */
    REQUIRE("real(vision.attention.layer_norm_epsilon, 1) && image",
            "it lacks the size of an image"),
    REQUIRE("flag(has_qwen2vl_merger, 1)", "it says that it has no merger"),
    {0},
};

static const struct qfs_value qwen25_values[] = {
    REQUIRE("flag(use_silu, 0)", "its activation is not SiLU"),
    {0},
};

static const struct qfs_value qwen3_values[] = {
    REQUIRE("flag(use_gelu, 0)", "its activation is not GELU"),
    {0},
};

static const struct qfs_value shallow[] = {
    REQUIRE("!sum(is_deep)", "it feeds deeper layers of the text model, which Qwen3.5 does not do"),
    {0},
};

#define PAIR(stored, shown, rows, columns)                  \
    {stored ".weight", shown ".weight", rows ", " columns}, \
    {                                                       \
        stored ".bias", shown ".bias", rows                 \
    }

/* The kernel for each of two frames is a tensor of its own. */
static const struct qfs_rule patches[] = {
    {"v.patch_embd.weight", "patch_embed.proj.weight", "hidden, 3, patch, patch"},
    {"v.patch_embd.weight.1", "patch_embed.proj.weight", "hidden, 3, patch, patch",
     "append, reshape(6 * hidden, patch * patch), regroup_rows(2, 3 * hidden), "
     "reshape(hidden, 3, 2, patch, patch)"},
    {0},
};

static const struct qfs_rule block[] = {
    {"ln1.weight", "norm1.weight", "hidden"},
    {"ln2.weight", "norm2.weight", "hidden"},
    PAIR("attn_out", "attn.proj", "hidden", "hidden"),
    {0},
};

static const struct qfs_rule norm_biases[] = {
    {"ln1.bias", "norm1.bias", "hidden"},
    {"ln2.bias", "norm2.bias", "hidden"},
    {0},
};

static const struct qfs_rule split_qkv[] = {
    {"attn_q.weight", "attn.qkv.weight", "hidden, hidden"},
    {"attn_k.weight", "attn.qkv.weight", "hidden, hidden", "append"},
    {"attn_v.weight", "attn.qkv.weight", "hidden, hidden", "append"},
    {"attn_q.bias", "attn.qkv.bias", "hidden"},
    {"attn_k.bias", "attn.qkv.bias", "hidden", "append"},
    {"attn_v.bias", "attn.qkv.bias", "hidden", "append"},
    {0},
};

static const struct qfs_rule qwen2_ends[] = {
    {"v.post_ln.weight", "merger.ln_q.weight", "hidden"},
    PAIR("mm.0", "merger.mlp.0", "merged", "merged"),
    PAIR("mm.2", "merger.mlp.2", "text_hidden", "merged"),
    /* The first converter wrote zeros here, for llama.cpp's loader. */
    {"v.position_embd.weight", NULL, "10, 10", .when = "has(v.position_embd.weight)"},
    {0},
};

static const struct qfs_rule merger_bias[] = {
    {"v.post_ln.bias", "merger.ln_q.bias", "hidden"},
    {0},
};

#define MLP(up, down, first, second) \
    PAIR(up, "mlp." first, "inner", "hidden"), PAIR(down, "mlp." second, "hidden", "inner")

static const struct qfs_rule mlp[] = {MLP("ffn_up", "ffn_down", "fc1", "fc2"), {0}};
static const struct qfs_rule exchanged_mlp[] = {MLP("ffn_down", "ffn_up", "fc1", "fc2"), {0}};
static const struct qfs_rule gate[] = {PAIR("ffn_gate", "mlp.gate_proj", "inner", "hidden"), {0}};
static const struct qfs_rule gated[] = {MLP("ffn_up", "ffn_down", "up_proj", "down_proj"), {0}};
static const struct qfs_rule exchanged_gated[] = {MLP("ffn_down", "ffn_up", "up_proj", "down_proj"),
                                                  {0}};

static const struct qfs_rule qwen3_ends[] = {
    {"v.patch_embd.bias", "patch_embed.proj.bias", "hidden"},
    {"v.position_embd.weight", "pos_embed.weight", "positions, hidden"},
    {"v.post_ln.weight", "merger.norm.weight", "hidden"},
    {"v.post_ln.bias", "merger.norm.bias", "hidden"},
    PAIR("mm.0", "merger.linear_fc1", "merged", "merged"),
    PAIR("mm.2", "merger.linear_fc2", "text_hidden", "merged"),
    {0},
};

static const struct qfs_rule qwen3_block[] = {
    PAIR("attn_qkv", "attn.qkv", "3 * hidden", "hidden"),
    MLP("ffn_up", "ffn_down", "linear_fc1", "linear_fc2"),
    {0},
};

static const struct qfs_rule deep_merger[] = {
    {"norm.weight", "norm.weight", "merged"},
    {"norm.bias", "norm.bias", "merged"},
    PAIR("fc1", "linear_fc1", "merged", "merged"),
    PAIR("fc2", "linear_fc2", "text_hidden", "merged"),
    {0},
};

#define PATCHES(file)                                                           \
    {file ".patch_size", COUNT, "patch"}, {file ".merge_size", COUNT, "merge"}, \
    {                                                                           \
        file ".temporal_patch_size", COUNT, "2"                                 \
    }

#define PIXELS(file, least, most)               \
    {file ".size.shortest_edge", COUNT, least}, \
    {                                           \
        file ".size.longest_edge", COUNT, most  \
    }

#define LEAST(usual) "count(vision.image_min_pixels, " #usual ")"
#define MOST(usual) "count(vision.image_max_pixels, " #usual ")"

static const struct qfs_setting qwen[] = {
    {"vision_config.depth", COUNT, "layers"},
    {"vision_config.num_heads", COUNT, "heads"},
    {"vision_config.in_channels", LITERAL, "3"},
    {"vision_config.spatial_merge_size", COUNT, "merge"},
    {"vision_config.patch_size", COUNT, "patch"},
    {"vision_config.temporal_patch_size", COUNT, "2"},
    {"preprocessor_config.image_processor_type", WORD, "Qwen2VLImageProcessor"},
    PATCHES("preprocessor_config"),
    PATCHES("video_preprocessor_config"),
    {"video_preprocessor_config.image_mean", REAL, COLOURS("vision.image_mean"), .form = LIST},
    {"video_preprocessor_config.image_std", REAL, COLOURS("vision.image_std"), .form = LIST},
    {0},
};

static const struct qfs_setting widths[] = {
    {"vision_config.hidden_size", COUNT, "hidden"},
    {"vision_config.intermediate_size", COUNT, "inner"},
    {"vision_config.out_hidden_size", COUNT, "text_hidden"},
    {0},
};

static const struct qfs_setting qwen2_processors[] = {
    PIXELS("preprocessor_config", LEAST(3136), MOST(12845056)),
    PIXELS("video_preprocessor_config", LEAST(3136), MOST(12845056)),
    {"video_preprocessor_config.video_processor_type", WORD, "Qwen2VLVideoProcessor"},
    {0},
};

static const struct qfs_setting qwen2[] = {
    {"vision_config.embed_dim", COUNT, "hidden"},
    {"vision_config.hidden_size", COUNT, "text_hidden"},
    {"vision_config.mlp_ratio", COUNT, "inner / hidden"},
    {"vision_config.hidden_act", CHOICE, "flag(use_gelu, 0) + 2 * flag(use_silu, 0)",
     .words = "quick_gelu gelu silu"},
    {0},
};

static const struct qfs_setting qwen25[] = {
    {"vision_config.hidden_act", WORD, "silu"},
    {"vision_config.fullatt_block_indexes", COUNT, "(layer + 1) % count(vision.n_wa_pattern) == 0",
     .form = LAYERS_WHERE},
    {"vision_config.window_size", COUNT, "count(vision.window_size, 112)"},
    {"vision_config.tokens_per_second", LITERAL, "2"},
    {0},
};

static const struct qfs_setting qwen3[] = {
    {"vision_config.hidden_act", WORD, "gelu_pytorch_tanh"},
    {"vision_config.num_position_embeddings", COUNT, "positions"},
    {"vision_config.deepstack_visual_indexes", COUNT, "is_deep", .form = LAYERS_WHERE},
    PIXELS("preprocessor_config", LEAST(65536), MOST(16777216)),
    PIXELS("video_preprocessor_config", "guess(4096)", "guess(25165824)"),
    {"video_preprocessor_config.video_processor_type", WORD, "Qwen3VLVideoProcessor"},
    {0},
};

#define BLOCKS(under, ...) STACK("v.blk.#.", under "blocks.#.", "layers", {block}, __VA_ARGS__)

static const struct qfs_architecture qwen2_tower = {
    .name = "clip",
    .model_type = "qwen2_vl",
    .class_name = "Qwen2VLForConditionalGeneration",
    .values = VALUES(tower_values, qwen_values),
    .stacks = STACKS(STACK("", "visual.", "1", {patches}, {qwen2_ends}, {merger_bias}),
                     BLOCKS("visual.", {norm_biases}, {split_qkv}, {mlp, "!(" EXCHANGED ")"},
                            {exchanged_mlp, EXCHANGED})),
    .settings = SETTINGS(colours, qwen, qwen2, qwen2_processors),
    .rope = ROPE_NONE,
};

static const struct qfs_architecture qwen25_tower = {
    .name = "clip",
    .model_type = "qwen2_5_vl",
    .class_name = "Qwen2_5_VLForConditionalGeneration",
    .values = VALUES(tower_values, qwen_values, qwen25_values),
    .stacks = STACKS(STACK("", "visual.", "1", {patches}, {qwen2_ends}),
                     BLOCKS("visual.", {split_qkv}, {gate}, {gated, "!(" EXCHANGED ")"},
                            {exchanged_gated, EXCHANGED})),
    .settings = SETTINGS(colours, qwen, widths, qwen25, qwen2_processors),
    .rope = ROPE_NONE,
};

static const struct qfs_stack qwen3_stacks[] = {
    STACK("", "model.visual.", "1", {patches}, {qwen3_ends}),
    BLOCKS("model.visual.", {norm_biases}, {qwen3_block}),
    {"v.deepstack.#.", "model.visual.deepstack_merger_list.#.", "layers",
     (const struct qfs_part[]){{deep_merger}, {0}}, .only = "is_deep"},
    {0},
};

static const struct qfs_architecture qwen3_tower = {
    .name = "clip",
    .model_type = "qwen3_vl",
    .class_name = "Qwen3VLForConditionalGeneration",
    .values = VALUES(tower_values, qwen_values, qwen3_values),
    .stacks = qwen3_stacks,
    .settings = SETTINGS(colours, qwen, widths, qwen3),
    .rope = ROPE_NONE,
};

static const struct qfs_architecture qwen35_tower = {
    .name = "clip",
    .model_type = "qwen3_5",
    .class_name = "Qwen3_5ForConditionalGeneration",
    .values = VALUES(tower_values, qwen_values, qwen3_values, shallow),
    .stacks = qwen3_stacks,
    .settings = SETTINGS(colours, qwen, widths, qwen3),
    .rope = ROPE_NONE,
};

static const struct qfs_setting *const sections[] = {qfs_qwen_sections, NULL};
static const struct qfs_setting *const interleaved[] = {qfs_qwen_sections, qfs_qwen_interleaved,
                                                        NULL};

static const struct qfs_prefix unchanged[] = {{0}};

static const struct qfs_prefix within_model[] = {
    {"model.", "model.language_model."},
    {0},
};

static const struct qfs_joint_token tokens[] = {
    {"<|image_pad|>", "image_token_id"},
    {"<|video_pad|>", "video_token_id"},
    {"<|vision_start|>", "vision_start_token_id"},
    {"<|vision_end|>", "vision_end_token_id"},
    {0},
};

const struct qfs_joint qfs_joints_qwen[] = {
    {"qwen2vl_merger", "qwen2vl", &qwen2_tower, unchanged, tokens, "Qwen2VLProcessor",
     .text_type = "qwen2_vl_text", .text_settings = sections},
    {"qwen2.5vl_merger", "qwen2vl", &qwen25_tower, unchanged, tokens, "Qwen2_5_VLProcessor",
     .text_type = "qwen2_5_vl_text", .text_settings = sections},
    {"qwen3vl_merger", "qwen3vl", &qwen3_tower, within_model, tokens, "Qwen3VLProcessor",
     .text_type = "qwen3_vl_text", .text_settings = interleaved},
    {"qwen3vl_merger", "qwen3vlmoe", &qwen3_tower, within_model, tokens, "Qwen3VLProcessor",
     .model_type = "qwen3_vl_moe", .class_name = "Qwen3VLMoeForConditionalGeneration",
     .text_type = "qwen3_vl_moe_text", .text_settings = interleaved},
    {"qwen3vl_merger", "qwen35", &qwen35_tower, within_model, tokens, "Qwen3VLProcessor"},
    {"qwen3vl_merger", "qwen35moe", &qwen35_tower, within_model, tokens, "Qwen3VLProcessor",
     .model_type = "qwen3_5_moe", .class_name = "Qwen3_5MoeForConditionalGeneration"},
    {0},
};
