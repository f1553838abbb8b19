/*
 * What mlx-lm's converter does to language models, undone. Experts that the checkpoint has fused
 * are left here as three stacks, which the rules in quantizers.c then join.
 */
#include "codec/model/layout/families.h"

static const struct qfs_rewrite_rule experts_apart[] = {
    {"*.switch_mlp.?.weight", "*.experts.#.?.weight", QFS_UNSTACK},
    {"*.experts.?.weight", "*.experts.#.?.weight", QFS_UNSTACK, .only_if = qfs_is_from_mlx},
    {0},
};

static const struct qfs_rewrite_rule numbered_experts_apart[] = {
    {"*.switch_mlp.gate_proj.weight", "*.experts.#.w1.weight", QFS_UNSTACK},
    {"*.switch_mlp.down_proj.weight", "*.experts.#.w2.weight", QFS_UNSTACK},
    {"*.switch_mlp.up_proj.weight", "*.experts.#.w3.weight", QFS_UNSTACK},
    {0},
};

static const struct qfs_rewrite_rule experts_stacked[] = {
    {"*.switch_mlp.?.weight", "*.experts.?.weight"},
    {"*.experts.switch_glu.?.weight", "*.experts.?.weight"},
    {0},
};

/* MLA's kv_b_proj has the rows of each head's keys and then of its values. MLX cuts it in two. */
static const struct qfs_rewrite_rule latent_keys[] = {
    {"*.embed_q.weight", .edits = QFS_TRANSPOSE},
    {0},
};

static const struct qfs_rewrite_rule latent_attention[] = {
    {"*.embed_q.weight", "*.kv_b_proj.weight", QFS_FUSE, QFS_FLATTEN, "*.unembed_out.weight"},
    {0},
};

static const struct qfs_rewrite_rule convolutions[] = {
    {"*conv1d.weight", CONVOLUTION},
    {"*.conv_1d.weight", CONVOLUTION},
    {"*.conv.conv.weight", CONVOLUTION},
    {0},
};

/* These norms multiply by one more than their weight, and MLX stores that sum. */
#define SHIFTED .edits = QFS_LESS_ONE, .only_if = qfs_is_shifted_norm

static const struct qfs_rewrite_rule shifted_norms[] = {
    {"*.input_layernorm.weight", SHIFTED}, {"*.post_attention_layernorm.weight", SHIFTED},
    {"*.q_norm.weight", SHIFTED},          {"*.k_norm.weight", SHIFTED},
    {"*model.norm.weight", SHIFTED},       {0},
};

static const struct qfs_rewrite_rule apertus[] = {
    {"*.act_fn.alpha_?", .edits = QFS_AS_VECTOR, .only_if = qfs_is_scalar},
    {0},
};

static const struct qfs_rewrite_rule gpt2[] = {
    {"model.*", "transformer.*"},
    {0},
};

static const struct qfs_rewrite_rule gpt_neox[] = {
    {"model.h.*", "gpt_neox.layers.*"},
    {"model.embed_out.*", "embed_out.*"},
    {"model.*", "gpt_neox.*"},
    {0},
};

static const struct qfs_rewrite_rule granite_hybrid[] = {
    {"*.mlp.gate_proj.weight", "*.shared_mlp.input_linear.weight", QFS_FUSE,
     .with = "*.mlp.up_proj.weight"},
    {"*.mlp.down_proj.weight", "*.shared_mlp.output_linear.weight"},
    {0},
};

static const struct qfs_rewrite_rule kimi_linear[] = {
    {"*_conv.conv.weight", "*_conv1d.weight"},
    {"*.mlp.e_score_correction_bias", "*.block_sparse_moe.gate.e_score_correction_bias"},
    {"*.mlp.gate.weight", "*.block_sparse_moe.gate.weight", .only_if = qfs_is_from_mlx},
    {"*.mlp.shared_experts.?.weight", "*.block_sparse_moe.shared_experts.?.weight",
     .only_if = qfs_is_from_mlx},
    {"*.mlp.switch_mlp.?.weight", "*.block_sparse_moe.switch_mlp.?.weight"},
    {0},
};

static const struct qfs_rewrite_rule laguna[] = {
    {"*.mlp.gate.proj.weight", "*.mlp.gate.weight"},
    {0},
};

static const struct qfs_rewrite_rule lfm2_moe[] = {
    {"*.feed_forward.gate_proj.weight", "*.feed_forward.w1.weight"},
    {"*.feed_forward.down_proj.weight", "*.feed_forward.w2.weight"},
    {"*.feed_forward.up_proj.weight", "*.feed_forward.w3.weight"},
    {0},
};

static const struct qfs_rewrite_rule nemotron_h[] = {
    {"*.switch_mlp.fc1.weight", "*.experts.#.up_proj.weight", QFS_UNSTACK},
    {"*.switch_mlp.fc2.weight", "*.experts.#.down_proj.weight", QFS_UNSTACK},
    {0},
};

const struct qfs_family qfs_mlx_text_families[] = {
    {"afmoe cohere2_moe deepseek deepseek_v2 dots1 exaone_moe glm4_moe glm4v_moe "
     "mellum mimo_v2_flash olmoe qwen2_moe qwen3_moe solar_open",
     {experts_apart}},
    {"deepseek_v3 deepseek_v32 glm4_moe_lite glm_moe_dsa kimi_k2 longcat_flash",
     {latent_keys, latent_attention, experts_apart}},
    {"minimax minimax_m2 mixtral phimoe", {numbered_experts_apart}},
    {"gemma4 gemma4_text granitemoe qwen3_vl_moe qwen3_vl_moe_text", {experts_stacked}},
    {"falcon_mamba lfm2 mamba mamba2 olmo_hybrid recurrent_gemma", {convolutions}},
    {"apertus", {apertus}},
    {"gpt2 gptj", {gpt2}},
    {"gpt_neox", {gpt_neox}},
    {"granitemoehybrid", {granite_hybrid, convolutions, experts_stacked}},
    {"jamba", {convolutions, experts_apart}},
    {"kimi_linear", {kimi_linear, convolutions, numbered_experts_apart}},
    {"kimi_linear", {latent_keys, latent_attention}},
    {"laguna", {laguna, experts_apart}},
    {"lfm2_moe", {lfm2_moe, convolutions, numbered_experts_apart}},
    {"mistral4", {latent_keys, latent_attention, experts_stacked}},
    {"nemotron_h", {nemotron_h, convolutions}},
    {"qwen3_5 qwen3_5_text", {shifted_norms, convolutions}},
    {"qwen3_5_moe qwen3_5_moe_text", {shifted_norms, convolutions, experts_stacked}},
    {"qwen3_next", {shifted_norms, convolutions, experts_apart}},

    {"dbrx", .mlx_loss = "cuts up and renames its experts"},
    {"nanochat prism_hadamard_qwen35 rwkv7 spark2_5",
     .mlx_loss = "gives its tensors names or shapes of its own"},
    {"ernie4_5_moe", .mlx_loss = "drops the bias of its routers"},
    {"falcon_h1", .mlx_loss = "multiplies its weights by settings of its config"},
    {0},
};

const struct qfs_rewrite_rule qfs_mlx_remains[] = {
    {"*.weight", "stacks matrices, such as experts", QFS_REFUSE, .only_if = qfs_is_expert_stack},
    {"*.embed_q.weight", "is a part of a matrix of latent attention", QFS_REFUSE},
    {0},
};

const struct qfs_rewrite_rule qfs_mlx_strangers[] = {
    {"*", "has a convolution's channels last", QFS_REFUSE, .only_if = qfs_is_convolution},
    {"*.weight", "stacks matrices, such as experts", QFS_REFUSE, .only_if = qfs_is_quantized_stack},
    {"model.h.*", "may be renamed, or is transposed", QFS_REFUSE},
    {0},
};
