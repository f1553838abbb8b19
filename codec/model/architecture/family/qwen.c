/* Qwen: with attention in every layer, or with a gated delta net in most. */
#include "codec/model/architecture/family/qwen.h"

#include "codec/model/architecture/family/common.h"

static const struct qfs_rule shared_expert[] = {
    {"ffn_gate_inp_shexp.weight", "mlp.shared_expert_gate.weight", "1, hidden"},
    {"ffn_down_shexp.weight", "mlp.shared_expert.down_proj.weight", "hidden, shared_inner"},
    {"ffn_gate_shexp.weight", "mlp.shared_expert.gate_proj.weight", "shared_inner, hidden"},
    {"ffn_up_shexp.weight", "mlp.shared_expert.up_proj.weight", "shared_inner, hidden"},
    {0},
};

/* qfs records how a checkpoint that it converts has its experts, to give them back so. */
#define STACKED "flag(original.stacks_experts, 0)"
#define TURNED "when(flag(original.turns_experts, 0), transpose)"

/* Qwen3-VL's class has no names for single experts. */
static const struct qfs_rule stacked_experts[] = {
    {"ffn_gate_inp.weight", "mlp.gate.weight", "experts, hidden"},
    {"ffn_down_exps.weight", "mlp.experts.down_proj", "experts, hidden, expert_inner", TURNED},
    {"ffn_gate_exps.weight", "mlp.experts.gate_up_proj", "experts, expert_inner, hidden",
     .when = "!" FUSED_EXPERTS},
    {"ffn_up_exps.weight", "mlp.experts.gate_up_proj", "experts, expert_inner, hidden",
     "append_to_each, " TURNED, "!" FUSED_EXPERTS},
    {"ffn_gate_up_exps.weight", "mlp.experts.gate_up_proj", "experts, 2 * expert_inner, hidden",
     .when = FUSED_EXPERTS},
    {0},
};

/* The converter keeps the rows for "yes" and "no" of a reranker's head. */
static const struct qfs_rule score[] = {
    {"cls.output.weight", "score.weight", "labels, hidden"},
    {0},
};

/* Of the published ones, 0.6B and 4B have the rest of that head in their embeddings. */
static const struct qfs_setting reranker[] = {
    {"tie_word_embeddings", FLAG, "guess(!" UNTIED " && (hidden == 1024 || hidden == 2560))"},
    {0},
};

static const struct qfs_setting qwen[] = {
    {"use_sliding_window", LITERAL, "false"},
    {"sliding_window", LITERAL, "null"},
    {"max_window_layers", COUNT, "guess(layers)"},
    {0},
};

static const struct qfs_setting qwen_moe[] = {
    {"hidden_act", WORD, "silu"},
    {"num_experts", COUNT, "experts"},
    {"num_experts_per_tok", COUNT, "experts_used"},
    {"moe_intermediate_size", COUNT, "expert_inner"},
    {0},
};

static const struct qfs_setting shared_size[] = {
    {"shared_expert_intermediate_size", COUNT, "shared_inner"},
    {0},
};

static const struct qfs_setting no_dense_layers[] = {
    {"intermediate_size", COUNT, "count(feed_forward_length)"},
    {"decoder_sparse_step", LITERAL, "1"},
    {"mlp_only_layers", LITERAL, "[]"},
    {0},
};

/* Only Ollama's converter writes "norm_top_k_prob". */
static const struct qfs_setting qwen2moe[] = {
    {"qkv_bias", FLAG, ATTENTION_BIAS},
    {"norm_topk_prob", FLAG, "flag(norm_top_k_prob, 0)"},
    {0},
};

static const struct qfs_setting qwen3moe[] = {
    {"norm_topk_prob", FLAG, "flag(norm_top_k_prob, 1)"},
    {0},
};

/* Its class always normalizes. Ollama's converter writes false for a config that does not say. */
static const struct qfs_setting qwen3vlmoe[] = {
    {"norm_topk_prob", FLAG, "flag(norm_top_k_prob, 1) || 1"},
    {0},
};

static const struct qfs_value hybrid[] = {
    {"norm_offset", "1"},
    /* Ollama's converter lists the key heads of each layer, with 0 for a linear one. */
    {"lists_heads", "length(attention.head_count_kv)"},
    {"key_heads", "lists_heads ? same(item(attention.head_count_kv, layer)) : "
                  "count(attention.head_count_kv, heads)"},
    {"linear", "item(attention.recurrent_layers, layer, lists_heads ? "
               "!item(attention.head_count_kv, layer) : (layer + 1) % interval) != 0"},
    {"interval", "count(full_attention_interval, 4)"},
    {"splits_qkv", "!linear"},
    {"queries", "2 * heads * head"}, /* each head has its gate beside it */
    {"biased", "at(first(!linear), has(blk.#.attn_q.bias))"},
    {"kernel", "count(ssm.conv_kernel)"},
    {"linear_key_heads", "count(ssm.group_count)"},
    {"linear_key_head", "count(ssm.state_size)"},
    {"linear_keys", "linear_key_heads * linear_key_head"},
    {"value_heads", "count(ssm.time_step_rank)"},
    {"value_head", "count(ssm.inner_size) / value_heads"},
    {"linear_values", "value_heads * value_head"},
    {"channels", "2 * linear_keys + linear_values"},
    {"tiles", "1"},
    REQUIRE("interval && value_heads % linear_key_heads == 0 && value_head == floor(value_head)",
            "its linear attention's values do not divide among its heads"),
    {0},
};

/* The converter puts the first value head of each key head first, then the second of each. */
static const struct qfs_value tiled_values[] = {
    {"tiles", "flag(ssm.v_head_reordered, 1) ? value_heads / linear_key_heads : 1"},
    {0},
};

#define UNTILE "regroup_rows(tiles, linear_key_heads)"
#define UNTILE_AFTER_KEYS "regroup_rows(tiles, linear_key_heads, 2 * linear_keys)"

static const struct qfs_rule hybrid_norms[] = {
    {"attn_norm.weight", "input_layernorm.weight", "hidden", NORM},
    {"post_attention_norm.weight", "post_attention_layernorm.weight", "hidden", NORM},
    {0},
};

static const struct qfs_rule gated_attention[] = {
    {"attn_q.weight", "self_attn.q_proj.weight", "queries, hidden"},
    {"attn_k.weight", "self_attn.k_proj.weight", "keys, hidden"},
    {"attn_v.weight", "self_attn.v_proj.weight", "keys, hidden"},
    {"attn_output.weight", "self_attn.o_proj.weight", "hidden, heads * head"},
    {0},
};

static const struct qfs_rule delta_net[] = {
    {"ssm_a", "A_log", "value_heads", "log_negated, " UNTILE},
    {"ssm_dt.bias", "dt_bias", "value_heads", UNTILE, "!has(blk.#.ssm_dt)"},
    {"ssm_dt", "dt_bias", "value_heads", UNTILE, "has(blk.#.ssm_dt)"},
    {"ssm_conv1d.weight", "conv1d.weight", "channels, kernel",
     UNTILE_AFTER_KEYS ", reshape(channels, 1, kernel)"},
    {"ssm_norm.weight", "norm.weight", "value_head"},
    {"ssm_out.weight", "out_proj.weight", "hidden, linear_values",
     "regroup_columns(tiles, linear_key_heads)"},
    {0},
};

static const struct qfs_rule separate_inputs[] = {
    {"attn_qkv.weight", "in_proj_qkv.weight", "channels, hidden", UNTILE_AFTER_KEYS},
    {"attn_gate.weight", "in_proj_z.weight", "linear_values, hidden", UNTILE},
    {"ssm_beta.weight", "in_proj_b.weight", "value_heads, hidden", UNTILE},
    {"ssm_alpha.weight", "in_proj_a.weight", "value_heads, hidden", UNTILE},
    {0},
};

#define BY_KEY_HEAD(rows) "reshape(linear_key_heads, " #rows " / linear_key_heads, hidden)"
#define UNSORTED "has(blk.#.ssm_in.weight)"

/* Each key head has its queries, keys, values and gates together. Older files leave them so. */
static const struct qfs_rule joint_inputs[] = {
    {"ssm_ba.weight", "in_proj_ba.weight", "2 * value_heads, hidden"},
    {"attn_qkv.weight", "in_proj_qkvz.weight", "channels, hidden",
     "rows(0, linear_keys), " BY_KEY_HEAD(linear_keys), "!" UNSORTED},
    {"attn_qkv.weight", "in_proj_qkvz.weight", "channels, hidden",
     "rows(linear_keys, linear_keys), " BY_KEY_HEAD(linear_keys) ", append_to_each", "!" UNSORTED},
    {"attn_qkv.weight", "in_proj_qkvz.weight", "channels, hidden",
     "rows(2 * linear_keys, linear_values), " BY_KEY_HEAD(linear_values) ", append_to_each",
     "!" UNSORTED},
    {"attn_gate.weight", "in_proj_qkvz.weight", "linear_values, hidden",
     BY_KEY_HEAD(linear_values) ", append_to_each, reshape(channels + linear_values, hidden)",
     "!" UNSORTED},
    {"ssm_in.weight", "in_proj_qkvz.weight", "channels + linear_values, hidden", .when = UNSORTED},
    {0},
};

#define MIXERS(inputs)                                                         \
    {hybrid_norms}, {gated_attention, "!linear"}, {head_norms, "!linear"},     \
        {qkv_biases, "!linear && biased"}, {output_bias, "!linear && biased"}, \
        {delta_net, "linear", "linear_attn."},                                 \
    {                                                                          \
        inputs, "linear", "linear_attn."                                       \
    }

static const struct qfs_setting linear_attention[] = {
    {"layer_types", CHOICE, "linear", .form = PER_LAYER,
     .words = "full_attention linear_attention"},
    {"attention_bias", FLAG, "biased"},
    {"linear_conv_kernel_dim", COUNT, "kernel"},
    {"linear_num_key_heads", COUNT, "linear_key_heads"},
    {"linear_key_head_dim", COUNT, "linear_key_head"},
    {"linear_num_value_heads", COUNT, "value_heads"},
    {"linear_value_head_dim", COUNT, "value_head"},
    {0},
};

#define SECTION(index) "item(rope.dimension_sections, " #index ")"

/* How many frequencies follow the time, the height and the width. */
const struct qfs_setting qfs_qwen_sections[] = {
    {"rope_scaling.rope_type", WORD, "default",
     "!says(rope.scaling.type, yarn) && real(rope.scaling.factor, 1) == 1"},
    {"rope_scaling.mrope_section", COUNT, SECTION(0) ", " SECTION(1) ", " SECTION(2), .form = LIST},
    {0},
};

const struct qfs_setting qfs_qwen_interleaved[] = {
    {"rope_scaling.mrope_interleaved", LITERAL, "true"},
    {0},
};

const struct qfs_architecture qfs_family_qwen[] = {
    {
        .name = "qwen2",
        .model_type = "qwen2",
        .class_name = "Qwen2ForCausalLM",
        .values = VALUES(grouped_heads, may_embed),
        .stacks =
            STACKS(OUTER({embedding}, {head}), LAYERS({norms}, {attention}, {qkv_biases}, {mlp})),
        .settings = SETTINGS(tokens, decoder, swiglu, qwen, both_ways),
    },
    {
        .name = "qwen3",
        .when = CLASSIFIER,
        .model_type = "qwen3",
        .class_name = "Qwen3ForSequenceClassification",
        .values = VALUES(grouped_heads, classifier),
        .stacks = STACKS(OUTER({embedding}, {score}, {unused_head}),
                         LAYERS({norms}, {attention}, {head_norms}, {qkv_biases, ATTENTION_BIAS},
                                {output_bias, ATTENTION_BIAS}, {mlp})),
        .settings = SETTINGS(tokens, decoder, swiglu, qwen, attention_bias, labels, reranker),
    },
    {
        .name = "qwen3",
        .model_type = "qwen3",
        .class_name = "Qwen3ForCausalLM",
        .values = VALUES(grouped_heads, may_embed),
        .stacks = STACKS(OUTER({embedding}, {head}),
                         LAYERS({norms}, {attention}, {head_norms}, {qkv_biases, ATTENTION_BIAS},
                                {output_bias, ATTENTION_BIAS}, {mlp})),
        .settings = SETTINGS(tokens, decoder, swiglu, qwen, attention_bias, both_ways),
    },
    {
        .name = "qwen2moe",
        .model_type = "qwen2_moe",
        .class_name = "Qwen2MoeForCausalLM",
        .values = VALUES(grouped_heads),
        .stacks = STACKS(OUTER({embedding}, {head}),
                         LAYERS({norms}, {attention}, {qkv_biases, ATTENTION_BIAS},
                                {routed_experts}, {shared_expert})),
        .settings =
            SETTINGS(tokens, decoder, qwen, qwen_moe, shared_size, no_dense_layers, qwen2moe),
    },
    {
        .name = "qwen3moe",
        .model_type = "qwen3_moe",
        .class_name = "Qwen3MoeForCausalLM",
        .values = VALUES(grouped_heads),
        .stacks = STACKS(OUTER({embedding}, {head}),
                         LAYERS({norms}, {attention}, {head_norms}, {qkv_biases, ATTENTION_BIAS},
                                {output_bias, ATTENTION_BIAS}, {routed_experts})),
        .settings =
            SETTINGS(tokens, decoder, qwen, attention_bias, qwen_moe, no_dense_layers, qwen3moe),
    },
    /* Of a text, these compute what the plain models do. */
    {
        .name = "qwen2vl",
        .model_type = "qwen2",
        .class_name = "Qwen2ForCausalLM",
        .values = VALUES(grouped_heads),
        .stacks =
            STACKS(OUTER({embedding}, {head}), LAYERS({norms}, {attention}, {qkv_biases}, {mlp})),
        .settings = SETTINGS(tokens, decoder, swiglu, qwen),
    },
    {
        .name = "qwen3vl",
        .model_type = "qwen3",
        .class_name = "Qwen3ForCausalLM",
        .values = VALUES(grouped_heads),
        .stacks = STACKS(OUTER({embedding}, {head}),
                         LAYERS({norms}, {attention}, {head_norms}, {qkv_biases, ATTENTION_BIAS},
                                {output_bias, ATTENTION_BIAS}, {mlp})),
        .settings = SETTINGS(tokens, decoder, swiglu, qwen, attention_bias),
    },
    {
        .name = "qwen3vlmoe",
        .model_type = "qwen3_moe",
        .class_name = "Qwen3MoeForCausalLM",
        .values = VALUES(grouped_heads),
        .stacks = STACKS(OUTER({embedding}, {head}),
                         LAYERS({norms}, {attention}, {head_norms}, {qkv_biases, ATTENTION_BIAS},
                                {output_bias, ATTENTION_BIAS}, {stacked_experts})),
        .settings =
            SETTINGS(tokens, decoder, qwen, attention_bias, qwen_moe, no_dense_layers, qwen3vlmoe),
    },
    {
        .name = "qwen3next",
        .model_type = "qwen3_next",
        .class_name = "Qwen3NextForCausalLM",
        .values = VALUES(grouped_heads, hybrid),
        .stacks = STACKS(OUTER({embedding}, {head}),
                         LAYERS(MIXERS(joint_inputs), {routed_experts}, {shared_expert})),
        .settings = SETTINGS(tokens, decoder, linear_attention, qwen_moe, shared_size,
                             no_dense_layers, qwen3moe),
        .rope = ROPE_PARTIAL,
    },
    {
        .name = "qwen35",
        .model_type = "qwen3_5_text",
        .class_name = "Qwen3_5ForCausalLM",
        .values = VALUES(grouped_heads, hybrid, tiled_values),
        .stacks = STACKS(OUTER({embedding}, {head}), LAYERS(MIXERS(separate_inputs), {mlp})),
        .settings = SETTINGS(tokens, decoder, linear_attention, swiglu, qfs_qwen_sections,
                             qfs_qwen_interleaved),
        .rope = ROPE_PARTIAL,
    },
    {
        .name = "qwen35moe",
        .model_type = "qwen3_5_moe_text",
        .class_name = "Qwen3_5MoeForCausalLM",
        .values = VALUES(grouped_heads, hybrid, tiled_values),
        .stacks = STACKS(OUTER({embedding}, {head}),
                         LAYERS(MIXERS(separate_inputs), {routed_experts, "!" STACKED},
                                {stacked_experts, STACKED}, {shared_expert})),
        .settings = SETTINGS(tokens, decoder, linear_attention, qwen_moe, shared_size,
                             qfs_qwen_sections, qfs_qwen_interleaved),
        .rope = ROPE_PARTIAL,
    },
    {0},
};
