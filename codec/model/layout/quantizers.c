/*
 * What the quantizers for PyTorch do, undone. They can quantize only Linear layers, so they put
 * such layers in the place of stacked experts and of Conv1D. Experts that transformers joins by
 * itself as it loads them are left apart.
 */
#include "codec/model/layout/families.h"

/* llm-compressor may stack the experts again, but as layers, and beside an empty parameter. */
static const struct qfs_rewrite_rule repacked[] = {
    {"*.experts.novices", .action = QFS_DROP_ZEROS},
    {"*.experts.down_proj_scale", "is a scale that was not applied", QFS_REFUSE},
    {"*.weight.weight", "*.weight", .only_if = qfs_is_repacked},
    {0},
};

static const struct qfs_rewrite_rule repacked_stacks[] = {
    {"*.experts.?.weight", "*.experts.?", .only_if = qfs_is_repacked},
    {0},
};

static const struct qfs_rewrite_rule numbered_layers[] = {
    {"*.experts.#.gate_proj.?", "*.experts.#.w1.?"},
    {"*.experts.#.down_proj.?", "*.experts.#.w2.?"},
    {"*.experts.#.up_proj.?", "*.experts.#.w3.?"},
    {0},
};

/* The first step for fused experts: a stack for each of their layers. */
static const struct qfs_rewrite_rule stack_experts[] = {
    {"*.experts.#.?.weight", "*.experts.?.weight", QFS_STACK},
    {"*.experts.#.?.bias", "*.experts.?.bias", QFS_STACK},
    {0},
};

static const struct qfs_rewrite_rule fuse_gate_and_up[] = {
    {"*.experts.gate_proj.weight", "*.experts.gate_up_proj.weight", QFS_FUSE,
     .with = "*.experts.up_proj.weight"},
    {0},
};

/* The last step: the stacks are parameters, and not layers with a weight. */
static const struct qfs_rewrite_rule experts_as_they_are[] = {
    {"*.experts.gate_up_proj.weight", "*.experts.gate_up_proj"},
    {"*.experts.down_proj.weight", "*.experts.down_proj"},
    {0},
};

static const struct qfs_rewrite_rule experts_transposed[] = {
    {"*.experts.gate_up_proj.weight", "*.experts.gate_up_proj", .edits = QFS_TRANSPOSE},
    {"*.experts.down_proj.weight", "*.experts.down_proj", .edits = QFS_TRANSPOSE},
    {0},
};

/* transformers transposes Qwen3-VL's stacks back only if their shapes do not fit as they are. */
static const struct qfs_rewrite_rule square_experts[] = {
    {"*.experts.?.weight", "*.experts.?", .only_if = qfs_is_square},
    {0},
};

static const struct qfs_rewrite_rule granite_experts[] = {
    {"*.experts.gate_up_proj.weight", "*.input_linear.weight"},
    {"*.experts.down_proj.weight", "*.output_linear.weight"},
    {0},
};

/* Unsloth's names, and those of GPTQModel before it took gate and up apart. */
static const struct qfs_rewrite_rule gpt_oss_lists[] = {
    {"*.experts.gate_up_projs.#.?", "*.experts.#.in_turn.?"},
    {"*.experts.down_projs.#.?", "*.experts.#.down_proj.?"},
    {"*.experts.gate_up.#.?", "*.experts.#.in_turn.?"},
    {"*.experts.down.#.?", "*.experts.#.down_proj.?"},
    {"*.router.linear.?", "*.router.?"},
    {0},
};

static const struct qfs_rewrite_rule gpt_oss_matrices[] = {
    {"*.experts.gate_up_proj.weight", "has gate and up in an order that is not recorded",
     QFS_REFUSE},
    {"*.experts.?.weight", .edits = QFS_TRANSPOSE},
    {0},
};

static const struct qfs_rewrite_rule gpt_oss_experts[] = {
    {"*.experts.gate_proj.weight", "*.experts.gate_up_proj", QFS_INTERLEAVE,
     .with = "*.experts.up_proj.weight"},
    {"*.experts.gate_proj.bias", "*.experts.gate_up_proj_bias", QFS_INTERLEAVE,
     .with = "*.experts.up_proj.bias"},
    {"*.experts.in_turn.weight", "*.experts.gate_up_proj"},
    {"*.experts.in_turn.bias", "*.experts.gate_up_proj_bias"},
    {"*.experts.down_proj.weight", "*.experts.down_proj"},
    {"*.experts.down_proj.bias", "*.experts.down_proj_bias"},
    {0},
};

#define CONV1D .edits = QFS_TRANSPOSE, .only_if = qfs_is_transposed_conv1d

static const struct qfs_rewrite_rule conv1d[] = {
    {"*.c_attn.weight", CONV1D},
    {"*.q_attn.weight", CONV1D},
    {"*.c_proj.weight", CONV1D},
    {"*.c_fc.weight", CONV1D},
    {0},
};

/* AutoGPTQ gives a bias to every layer that it packs. */
#define ADDED .action = QFS_DROP_ZEROS, .only_if = qfs_is_added_bias
#define UNASKED .action = QFS_DROP_ZEROS, .only_if = qfs_is_unasked_bias

static const struct qfs_rewrite_rule llama_biases[] = {
    {"*.self_attn.?.bias", UNASKED},
    {"*.mlp.?.bias", UNASKED},
    {0},
};

static const struct qfs_rewrite_rule qwen2_biases[] = {
    {"*.self_attn.o_proj.bias", ADDED},
    {"*.mlp.?.bias", ADDED},
    {0},
};

static const struct qfs_rewrite_rule expert_biases[] = {
    {"*.w1.bias", ADDED},
    {"*.w2.bias", ADDED},
    {"*.w3.bias", ADDED},
    {"*.gate_proj.bias", ADDED},
    {"*.up_proj.bias", ADDED},
    {"*.down_proj.bias", ADDED},
    {0},
};

static const struct qfs_rewrite_rule falcon_biases[] = {
    {"*.self_attention.?.bias", UNASKED},
    {"*.mlp.?.bias", UNASKED},
    {0},
};

static const struct qfs_rewrite_rule mpt_biases[] = {
    {"*.ffn.?.bias", ADDED},
    {0},
};

static const struct qfs_rewrite_rule qkv_biases[] = {
    {"*.self_attn.?.bias", UNASKED},
    {0},
};

static const struct qfs_rewrite_rule gptj_biases[] = {
    {"*.attn.?.bias", ADDED},
    {0},
};

const struct qfs_family qfs_quantizer_families[] = {
    {"cohere deepseek_v2 deepseek_v3 gemma gemma2 gemma3_text granite llama mistral mixtral olmo "
     "olmo2 phi3 qwen3 qwen3_moe",
     {llama_biases}},
    {"qwen2 qwen2_5_vl qwen2_moe qwen2_vl", {qwen2_biases}},
    {"deepseek_v2 deepseek_v3 mixtral qwen2_moe qwen3_moe", {expert_biases}},
    {"falcon", {falcon_biases}},
    {"codegen gptj mpt", {gptj_biases}},
    {"mpt", {mpt_biases}},
    {"stablelm", {qwen2_biases, qkv_biases}},

    {"gpt2 imagegpt openai-gpt", {conv1d}},

    {QFS_EVERY_TYPE, {repacked}},
    {"deepseek_v4 kimi_linear lfm2_moe minimax minimax_m2 minimax_m3_vl mistral_large4 mixtral "
     "phimoe",
     {numbered_layers}},
    {"diffusion_gemma_text gemma4 gemma4_text mistral4", {stack_experts}},
    {"granitemoe granitemoehybrid granitemoeshared",
     {stack_experts, fuse_gate_and_up, granite_experts}},
    {"llama4 llama4_text", {stack_experts, fuse_gate_and_up, experts_transposed}},
    {"qwen3_vl_moe qwen3_vl_moe_text",
     {stack_experts, fuse_gate_and_up, square_experts, experts_transposed}},
    {"gpt_oss", {gpt_oss_lists, stack_experts, gpt_oss_matrices, gpt_oss_experts}},
    {"diffusion_gemma_text gemma4 gemma4_text mistral4 qwen3_5_moe qwen3_5_moe_text",
     {fuse_gate_and_up, experts_as_they_are}},
    {QFS_EVERY_TYPE, {repacked_stacks}},
    {0},
};
