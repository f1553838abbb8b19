/* DeepSeek, and the others with its latent attention (MLA). */
#include "codec/model/architecture/family/biased_router.h"

#define WHOLE_KV "has(blk.#.attn_kv_b.weight)"
#define LATENT_BIAS "has(blk.0.attn_kv_a_mqa.bias)"
#define ANY_SHAPE(tensor) \
    "size(blk.#." tensor ", 2), size(blk.#." tensor ", 1), size(blk.#." tensor ", 0)"

/*
 * Newer files describe the latent as the one key head that llama.cpp makes of it, and have the real
 * sizes under "*_mla".
 */
static const struct qfs_value latent_heads[] = {
    {"query_rank", "count(attention.q_lora_rank, 0)"},
    {"latent", "count(attention.kv_lora_rank)"},
    {"head", "count(attention.key_length_mla, count(attention.key_length))"},
    {"value_head", "count(attention.value_length_mla, count(attention.value_length))"},
    {"rope_head", "count(rope.dimension_count)"},
    {"plain_head", "head - rope_head"},
    {"key_heads", "heads"},
    {"splits_qkv", "0"},
    REQUIRE("head > rope_head", "its RoPE leaves nothing of a head to the latent"),
    REQUIRE("count(attention.head_count_kv, 1) == 1 || count(attention.head_count_kv) == heads",
            "its \"*.attention.head_count_kv\" is neither 1 nor its number of heads"),
    REQUIRE("!count(attention.key_length_mla, 0) || count(attention.key_length) == latent + "
            "rope_head && count(attention.value_length) == latent",
            "its lengths of keys and values are not those of its latent"),
    {0},
};

static const struct qfs_value deepseek_v2_routing[] = {
    REQUIRE("count(expert_gating_func, 1) == 1",
            "its \"*.expert_gating_func\" is not the softmax that its class has"),
    REQUIRE("!flag(expert_weights_norm, 0)",
            "its \"*.expert_weights_norm\" is set, which DeepseekV2ForCausalLM ignores"),
    {0},
};

static const struct qfs_value no_experts[] = {
    REQUIRE("count(leading_dense_block_count, layers) >= layers", "it has no count of experts"),
    {0},
};

static const struct qfs_value indexer_sizes[] = {
    {"index_heads", "count(attention.indexer.head_count)"},
    {"index_head", "count(attention.indexer.key_length)"},
    REQUIRE("query_rank && index_head >= rope_head", "its indexer does not fit its attention"),
    {0},
};

/* Of the files that do not list them, GLM-5.2's are known by their context. */
static const struct qfs_value some_indexers[] = {
    {"indexed", "item(attention.indexer.types, layer, "
                "context < 1048576 || layer < 2 || layer % 4 == 2) != 0"},
    REQUIRE("at(0, indexed)", "its first layer has no indexer"),
    {0},
};

static const struct qfs_rule latent_attention[] = {
    {"attn_q.weight", "self_attn.q_proj.weight", "queries, hidden", .when = "!query_rank"},
    {"attn_q_a.weight", "self_attn.q_a_proj.weight", "query_rank, hidden", .when = "query_rank"},
    {"attn_q_a_norm.weight", "self_attn.q_a_layernorm.weight", "query_rank", .when = "query_rank"},
    {"attn_q_b.weight", "self_attn.q_b_proj.weight", "queries, query_rank", .when = "query_rank"},
    {"attn_kv_a_mqa.weight", "self_attn.kv_a_proj_with_mqa.weight", "latent + rope_head, hidden"},
    {"attn_kv_a_norm.weight", "self_attn.kv_a_layernorm.weight", "latent"},
    {"attn_output.weight", "self_attn.o_proj.weight", "hidden, heads * value_head"},
    {0},
};

static const struct qfs_rule latent_biases[] = {
    {"attn_q_a.bias", "self_attn.q_a_proj.bias", "query_rank", .when = "query_rank"},
    {"attn_kv_a_mqa.bias", "self_attn.kv_a_proj_with_mqa.bias", "latent + rope_head"},
    {"attn_output.bias", "self_attn.o_proj.bias", "hidden"},
    {0},
};

static const struct qfs_rule split_expansion[] = {
    {"attn_k_b.weight", "self_attn.kv_b_proj.weight", "heads, latent, plain_head", "transpose"},
    {"attn_v_b.weight", "self_attn.kv_b_proj.weight", "heads, value_head, latent",
     "append_to_each, reshape(heads * (plain_head + value_head), latent)"},
    {0},
};

/* ik_llama.cpp stores the halves as well. */
static const struct qfs_rule whole_expansion[] = {
    {"attn_kv_b.weight", "self_attn.kv_b_proj.weight", "heads * (plain_head + value_head), latent"},
    {"attn_k_b.weight", NULL, ANY_SHAPE("attn_k_b.weight"), .when = "has(blk.#.attn_k_b.weight)"},
    {"attn_v_b.weight", NULL, ANY_SHAPE("attn_v_b.weight"), .when = "has(blk.#.attn_v_b.weight)"},
    {0},
};

static const struct qfs_rule indexer[] = {
    {"indexer.attn_q_b.weight", "self_attn.indexer.wq_b.weight",
     "index_heads * index_head, query_rank"},
    {"indexer.attn_k.weight", "self_attn.indexer.wk.weight", "index_head, hidden"},
    {"indexer.k_norm.weight", "self_attn.indexer.k_norm.weight", "index_head"},
    {"indexer.k_norm.bias", "self_attn.indexer.k_norm.bias", "index_head"},
    {"indexer.proj.weight", "self_attn.indexer.weights_proj.weight", "index_heads, hidden"},
    {0},
};

/* llama.cpp does not run one in a layer that takes the choice of an earlier layer. */
static const struct qfs_rule idle_indexer[] = {
    {"indexer.attn_q_b.weight", NULL, "index_heads * index_head, query_rank"},
    {"indexer.attn_k.weight", NULL, "index_head, hidden"},
    {"indexer.k_norm.weight", NULL, "index_head"},
    {"indexer.k_norm.bias", NULL, "index_head"},
    {"indexer.proj.weight", NULL, "index_heads, hidden"},
    {0},
};

/* clang-format off */
#define LATENT_ATTENTION {norms}, {latent_attention}, {latent_biases, LATENT_BIAS}, \
    {split_expansion, "!" WHOLE_KV}, {whole_expansion, WHOLE_KV}
/* clang-format on */

static const struct qfs_setting latent[] = {
    {"head_dim", LITERAL, NULL},
    {"q_lora_rank", COUNT_OR_NULL, "query_rank"},
    {"kv_lora_rank", COUNT, "latent"},
    {"qk_nope_head_dim", COUNT, "plain_head"},
    {"qk_rope_head_dim", COUNT, "rope_head"},
    {"v_head_dim", COUNT, "value_head"},
    {"attention_bias", FLAG, LATENT_BIAS},
    {"rope_interleave", LITERAL, "true"},
    {0},
};

/* Its class would zero that token's embedding as it loads. */
static const struct qfs_setting youtu[] = {
    {"pad_token_id", LITERAL, "null"},
    {0},
};

static const struct qfs_setting deepseek_v2[] = {
    {"topk_method", CHOICE, "guess(groups > 1)", .words = "greedy group_limited_greedy"},
    {"scoring_func", WORD, "softmax"},
    {"rope_interleave", LITERAL, NULL},
    {0},
};

static const struct qfs_setting listed_experts[] = {
    {"mlp_layer_types", CHOICE, "sparse", .form = PER_LAYER, .words = "dense sparse"},
    {0},
};

static const struct qfs_setting indexing[] = {
    {"index_n_heads", COUNT, "index_heads"},
    {"index_head_dim", COUNT, "index_head"},
    {"index_topk", COUNT, "count(attention.indexer.top_k)"},
    {0},
};

static const struct qfs_setting glm_dsa[] = {
    {"indexer_types", CHOICE, "indexed", .form = PER_LAYER, .words = "shared full"},
    {"indexer_rope_interleave", LITERAL, "true"},
    {0},
};

const struct qfs_architecture qfs_family_deepseek[] = {
    {
        .name = "deepseek2",
        .when = "!count(expert_count, 0)",
        .model_type = "youtu",
        .class_name = "YoutuForCausalLM",
        .values = VALUES(latent_heads, no_experts),
        .stacks = STACKS(OUTER({embedding}, {head}), LAYERS(LATENT_ATTENTION, {mlp})),
        .settings = SETTINGS(tokens, decoder, latent, swiglu, youtu),
        .rope = ROPE_MSCALE,
    },
    {
        /* It computes what DeepSeek V3 does, and only its vocabulary tells it apart. */
        .name = "deepseek2",
        .when = "size(token_embd.weight, 1) == 154880",
        .model_type = "glm4_moe_lite",
        .class_name = "Glm4MoeLiteForCausalLM",
        .values = VALUES(latent_heads, dense_first, expert_groups, sigmoid_gating),
        .stacks =
            STACKS(OUTER({embedding}, {head}), LAYERS(LATENT_ATTENTION, DENSE_OR_BIASED_EXPERTS)),
        .settings =
            SETTINGS(tokens, decoder, latent, expert_sizes, grouped_routing, listed_experts),
        .rope = ROPE_MSCALE,
    },
    {
        .name = "deepseek2",
        .when = "at(dense_layers, " ROUTER_BIAS ")",
        .model_type = "deepseek_v3",
        .class_name = "DeepseekV3ForCausalLM",
        .values = VALUES(latent_heads, dense_first, expert_groups, sigmoid_gating),
        .stacks =
            STACKS(OUTER({embedding}, {head}), LAYERS(LATENT_ATTENTION, DENSE_OR_BIASED_EXPERTS)),
        .settings = SETTINGS(tokens, decoder, latent, expert_sizes, grouped_routing),
        .rope = ROPE_MSCALE,
    },
    {
        .name = "deepseek2",
        .model_type = "deepseek_v2",
        .class_name = "DeepseekV2ForCausalLM",
        .values = VALUES(latent_heads, dense_first, expert_groups, deepseek_v2_routing),
        .stacks = STACKS(OUTER({embedding}, {head}), LAYERS(LATENT_ATTENTION, DENSE_OR_EXPERTS)),
        .settings = SETTINGS(tokens, decoder, latent, expert_sizes, grouped_routing, deepseek_v2),
        .rope = ROPE_MSCALE,
    },
    {
        .name = "deepseek32",
        .model_type = "deepseek_v32",
        .class_name = "DeepseekV32ForCausalLM",
        .values = VALUES(latent_heads, dense_first, expert_groups, sigmoid_gating, indexer_sizes),
        .stacks = STACKS(OUTER({embedding}, {head}),
                         LAYERS(LATENT_ATTENTION, {indexer}, DENSE_OR_BIASED_EXPERTS)),
        .settings = SETTINGS(tokens, decoder, latent, expert_sizes, grouped_routing, indexing),
        .rope = ROPE_MSCALE,
    },
    {
        .name = "glm-dsa",
        .model_type = "glm_moe_dsa",
        .class_name = "GlmMoeDsaForCausalLM",
        .values = VALUES(latent_heads, dense_first, expert_groups, sigmoid_gating, indexer_sizes,
                         some_indexers),
        .stacks = STACKS(OUTER({embedding}, {head}),
                         LAYERS(LATENT_ATTENTION, {indexer, "indexed"},
                                {idle_indexer, "!indexed && has(blk.#.indexer.proj.weight)"},
                                DENSE_OR_BIASED_EXPERTS)),
        .settings =
            SETTINGS(tokens, decoder, latent, expert_sizes, grouped_routing, indexing, glm_dsa),
        .rope = ROPE_MSCALE,
    },
    {0},
};
