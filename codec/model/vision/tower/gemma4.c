/* Gemma 4's towers for images and sound, and the unified models' embedders, which have no layers.
 */
#include "codec/model/vision/tower/common.h"

static const struct qfs_value shared_values[] = {
    {"pooling", "count(vision.projector.scale_factor, 3)"},
    {"hears", "flag(has_audio_encoder, 0)"},
    {"audio_hidden", "count(audio.embedding_length)"},
    {"mel_bins", "count(audio.num_mel_bins, 128)"},
    {"positions"},
    REQUIRE("count(vision.image_size, 224)", "its images have no size"), /* which nothing uses */
    REQUIRE("!hears || count(audio.projection_dim) == text_hidden",
            "its sound is for a model of another width"),
    /* Earlier converters wrote the second by mistake. */
    REQUIRE("near(real(audio.attention.layer_norm_epsilon, 1e-6), 1e-6) || "
            "near(real(audio.attention.layer_norm_epsilon), 1e-5)",
            "its \"*.audio.attention.layer_norm_epsilon\" is not 1e-6"),
    {0},
};

/* The converter writes this epsilon whatever the tower's is. */
#define EPSILON "guess(real(vision.attention.layer_norm_epsilon, 1e-6))"

static const struct qfs_setting shared[] = {
    {"vision_config.patch_size", COUNT, "patch"},
    {"vision_config.pooling_kernel_size", COUNT, "guess(pooling)"},
    {"vision_config.rms_norm_eps", REAL, EPSILON},
    {"audio_config", LITERAL, "null", "!hears"},
    {"audio_config.rms_norm_eps", LITERAL, "1e-06", "hears"},
    {"preprocessor_config.do_normalize", LITERAL, "true"},
    {"preprocessor_config.patch_size", COUNT, "patch"},
    {"preprocessor_config.pooling_kernel_size", COUNT, "pooling"},
    {"video_preprocessor_config.image_mean", REAL, COLOURS("vision.image_mean"), .form = LIST},
    {"video_preprocessor_config.image_std", REAL, COLOURS("vision.image_std"), .form = LIST},
    {"video_preprocessor_config.patch_size", COUNT, "patch"},
    {"video_preprocessor_config.pooling_kernel_size", COUNT, "pooling"},
    {0},
};

/* GGUF has a patch's values colour by colour, and transformers pixel by pixel. */
#define BY_PIXEL(rows, side) "reshape(" rows ", 3, " side " * " side "), transpose, "

static const struct qfs_value tower4_values[] = {
    {"head", "size(v.blk.0.attn_q_norm.weight, 0)"},
    {"key_heads", "size(v.blk.0.attn_k.weight, 1) / head"},
    {"clips", "has(v.blk.0.attn_q.input_min)"},
    {"standardizes", "has(v.std_bias)"},
    {"audio_layers", "hears ? count(audio.block_count) : 0"},
    {"audio_heads", "count(audio.attention.head_count)"},
    {"audio_inner", "4 * audio_hidden"},
    {"audio_clips", "has(a.blk.0.attn_q.input_min)"},
    {"audio_out"},
    {"channels"},
    {"kernel"},
    REQUIRE("heads % key_heads == 0", "its attention heads do not divide among its key heads"),
    REQUIRE("!hears || says(audio.projector_type, gemma4a)", "its sound is of another kind"),
    REQUIRE("!hears || count(audio.feed_forward_length, audio_inner) == audio_inner",
            "its \"*.audio.feed_forward_length\" is not four times its width"),
    {0},
};

/* A matrix whose inputs and outputs may have bounds. */
/* clang-format off */
#define BOUNDED(stored, shown, shape, when)                            \
    {stored ".weight", shown ".linear.weight", shape},                 \
    {stored ".input_min", shown ".input_min", "1", "reshape", when},   \
    {stored ".input_max", shown ".input_max", "1", "reshape", when},   \
    {stored ".output_min", shown ".output_min", "1", "reshape", when}, \
    {stored ".output_max", shown ".output_max", "1", "reshape", when}
/* clang-format on */

static const struct qfs_rule image_ends[] = {
    {"v.patch_embd.weight", "vision_tower.patch_embedder.input_proj.weight",
     "hidden, 3, patch, patch", BY_PIXEL("hidden", "patch") "reshape(hidden, 3 * patch * patch)"},
    {"v.position_embd.weight", "vision_tower.patch_embedder.position_embedding_table",
     "2, positions, hidden"},
    {"v.std_bias", "vision_tower.std_bias", "hidden", .when = "standardizes"},
    {"v.std_scale", "vision_tower.std_scale", "hidden", .when = "standardizes"},
    {"mm.input_projection.weight", "embed_vision.embedding_projection.weight",
     "text_hidden, hidden"},
    {0},
};

static const struct qfs_rule image_block[] = {
    {"ln1.weight", "input_layernorm.weight", "hidden"},
    {"attn_post_norm.weight", "post_attention_layernorm.weight", "hidden"},
    {"ln2.weight", "pre_feedforward_layernorm.weight", "hidden"},
    {"ffn_post_norm.weight", "post_feedforward_layernorm.weight", "hidden"},
    {"attn_q_norm.weight", "self_attn.q_norm.weight", "head"},
    {"attn_k_norm.weight", "self_attn.k_norm.weight", "head"},
    BOUNDED("attn_q", "self_attn.q_proj", "queries, hidden", "clips"),
    BOUNDED("attn_k", "self_attn.k_proj", "keys, hidden", "clips"),
    BOUNDED("attn_v", "self_attn.v_proj", "keys, hidden", "clips"),
    BOUNDED("attn_out", "self_attn.o_proj", "hidden, queries", "clips"),
    BOUNDED("ffn_gate", "mlp.gate_proj", "inner, hidden", "clips"),
    BOUNDED("ffn_up", "mlp.up_proj", "inner, hidden", "clips"),
    BOUNDED("ffn_down", "mlp.down_proj", "hidden, inner", "clips"),
    {0},
};

/* transformers takes the first convolution's channels for the number of mel bins. */
static const struct qfs_rule subsampling[] = {
    {"a.conv1d.0.weight", "layer0.conv.weight", "mel_bins, 1, 3, 3"},
    {"a.conv1d.0.norm.weight", "layer0.norm.weight", "mel_bins"},
    {"a.conv1d.1.weight", "layer1.conv.weight", "channels, mel_bins, 3, 3"},
    {"a.conv1d.1.norm.weight", "layer1.norm.weight", "channels"},
    {"a.input_projection.weight", "input_proj_linear.weight",
     "audio_hidden, mel_bins / 4 * channels"},
    {0},
};

static const struct qfs_rule sound_ends[] = {
    {"a.pre_encode.out.weight", "audio_tower.output_proj.weight", "audio_out, audio_hidden"},
    {"a.pre_encode.out.bias", "audio_tower.output_proj.bias", "audio_out"},
    {"mm.a.input_projection.weight", "embed_audio.embedding_projection.weight",
     "text_hidden, audio_out"},
    {0},
};

#define SQUARE "audio_hidden, audio_hidden"

static const struct qfs_rule conformer[] = {
    {"ffn_norm.weight", "feed_forward1.pre_layer_norm.weight", "audio_hidden"},
    BOUNDED("ffn_up", "feed_forward1.ffw_layer_1", "audio_inner, audio_hidden", "audio_clips"),
    BOUNDED("ffn_down", "feed_forward1.ffw_layer_2", "audio_hidden, audio_inner", "audio_clips"),
    {"ffn_post_norm.weight", "feed_forward1.post_layer_norm.weight", "audio_hidden"},

    {"attn_pre_norm.weight", "norm_pre_attn.weight", "audio_hidden"},
    BOUNDED("attn_q", "self_attn.q_proj", SQUARE, "audio_clips"),
    BOUNDED("attn_k", "self_attn.k_proj", SQUARE, "audio_clips"),
    BOUNDED("attn_v", "self_attn.v_proj", SQUARE, "audio_clips"),
    BOUNDED("attn_out", "self_attn.post", SQUARE, "audio_clips"),
    {"attn_k_rel.weight", "self_attn.relative_k_proj.weight", SQUARE},
    {"per_dim_scale.weight", "self_attn.per_dim_scale", "audio_hidden / audio_heads",
     "before_softplus"},
    {"attn_post_norm.weight", "norm_post_attn.weight", "audio_hidden"},

    {"conv_norm.weight", "lconv1d.pre_layer_norm.weight", "audio_hidden"},
    BOUNDED("conv_pw1", "lconv1d.linear_start", "2 * audio_hidden, audio_hidden", "audio_clips"),
    {"conv_dw.weight", "lconv1d.depthwise_conv1d.weight", "audio_hidden, kernel",
     "reshape(audio_hidden, 1, kernel)"},
    {"norm_conv.weight", "lconv1d.conv_norm.weight", "audio_hidden"},
    BOUNDED("conv_pw2", "lconv1d.linear_end", SQUARE, "audio_clips"),

    {"ffn_norm_1.weight", "feed_forward2.pre_layer_norm.weight", "audio_hidden"},
    BOUNDED("ffn_up_1", "feed_forward2.ffw_layer_1", "audio_inner, audio_hidden", "audio_clips"),
    BOUNDED("ffn_down_1", "feed_forward2.ffw_layer_2", "audio_hidden, audio_inner", "audio_clips"),
    {"ffn_post_norm_1.weight", "feed_forward2.post_layer_norm.weight", "audio_hidden"},
    {"ln2.weight", "norm_out.weight", "audio_hidden"},
    {0},
};

static const struct qfs_setting tower4[] = {
    {"vision_config.model_type", WORD, "gemma4_vision"},
    {"vision_config.image_size", LITERAL, NULL},
    {"vision_config.num_key_value_heads", COUNT, "key_heads"},
    {"vision_config.head_dim", COUNT, "head"},
    {"vision_config.hidden_activation", WORD, "gelu_pytorch_tanh"},
    {"vision_config.position_embedding_size", COUNT, "positions"},
    {"vision_config.use_clipped_linears", FLAG, "clips"},
    {"vision_config.standardize", FLAG, "standardizes"},
    {"audio_config.model_type", WORD, "gemma4_audio", "hears"},
    {"audio_config.hidden_size", COUNT, "audio_hidden", "hears"},
    {"audio_config.num_hidden_layers", COUNT, "audio_layers", "hears"},
    {"audio_config.num_attention_heads", COUNT, "audio_heads", "hears"},
    {"audio_config.subsampling_conv_channels", COUNT, "mel_bins, channels", "hears", LIST},
    {"audio_config.conv_kernel_size", COUNT, "kernel", "hears"},
    {"audio_config.output_proj_dims", COUNT, "audio_out", "hears"},
    {"audio_config.use_clipped_linears", FLAG, "audio_clips", "hears"},
    {"preprocessor_config.image_processor_type", WORD, "Gemma4ImageProcessor"},
    {"video_preprocessor_config.video_processor_type", WORD, "Gemma4VideoProcessor"},
    {"processor_config.feature_extractor.feature_extractor_type", WORD,
     "Gemma4AudioFeatureExtractor"},
    {"processor_config.feature_extractor.feature_size", COUNT, "mel_bins"},
    {0},
};

static const struct qfs_architecture towers = {
    .name = "clip",
    .model_type = "gemma4",
    .class_name = "Gemma4ForConditionalGeneration",
    .values = VALUES(tower_values, shared_values, tower4_values),
    .stacks =
        STACKS(OUTER({image_ends, .under = "model."}, {sound_ends, "hears", "model."},
                     {subsampling, "hears", "model.audio_tower.subsample_conv_projection."}),
               STACK("v.blk.#.", "model.vision_tower.encoder.layers.#.", "layers", {image_block}),
               STACK("a.blk.#.", "model.audio_tower.layers.#.", "audio_layers", {conformer})),
    .settings = SETTINGS(tower_sizes, colours, shared, tower4),
    .rope = ROPE_NONE,
};

static const struct qfs_value unified_values[] = {
    {"layers", "1"}, /* it has none, but a mapping needs one */
    {"heads", "1"},
    /* Its patches are pooled before they are embedded. */
    {"pooling", "count(vision.projector.scale_factor, sqrt(size(v.patch_norm.1.weight, 0) / 3) / "
                "patch)"},
    {"side", "patch * pooling"},
    {"colour_values", "3 * side * side"},
    REQUIRE("!count(vision.block_count, 0) && !count(vision.attention.head_count, 0) && "
            "!count(audio.block_count, 0) && !count(audio.attention.head_count, 0) && "
            "!count(audio.feed_forward_length, 0)",
            "it has layers, which its type has no place for"),
    REQUIRE("!hears || (says(audio.projector_type, gemma4ua) && mel_bins)",
            "its sound is of another kind"),
    {0},
};

static const struct qfs_rule patch_embedder[] = {
    {"v.patch_norm.1.weight", "patch_ln1.weight", "colour_values",
     BY_PIXEL("1", "side") "reshape(colour_values)"},
    {"v.patch_norm.1.bias", "patch_ln1.bias", "colour_values",
     BY_PIXEL("1", "side") "reshape(colour_values)"},
    {"v.patch_embd.weight", "patch_dense.weight", "hidden, colour_values",
     BY_PIXEL("hidden", "side") "reshape(hidden, colour_values)"},
    {"v.patch_embd.bias", "patch_dense.bias", "hidden"},
    {"v.patch_norm.2.weight", "patch_ln2.weight", "hidden"},
    {"v.patch_norm.2.bias", "patch_ln2.bias", "hidden"},
    {"v.position_embd.weight", "pos_embedding", "2, positions, hidden",
     "rows(0, 1), reshape(positions, 1, hidden)"},
    {"v.position_embd.weight", "pos_embedding", "2, positions, hidden",
     "rows(1, 1), reshape(positions, 1, hidden), append_to_each"},
    {"v.patch_norm.3.weight", "pos_norm.weight", "hidden"},
    {"v.patch_norm.3.bias", "pos_norm.bias", "hidden"},
    {0},
};

static const struct qfs_rule unified_projections[] = {
    {"mm.input_projection.weight", "model.embed_vision.embedding_projection.weight",
     "text_hidden, hidden"},
    {"mm.a.input_projection.weight", "model.embed_audio.embedding_projection.weight",
     "text_hidden, audio_hidden", .when = "hears"},
    {0},
};

static const struct qfs_setting unified[] = {
    {"vision_config.model_type", WORD, "gemma4_unified_vision"},
    {"vision_config.mm_embed_dim", COUNT, "hidden"},
    {"vision_config.output_proj_dims", COUNT, "hidden"},
    {"vision_config.mm_posemb_size", COUNT, "positions"},
    {"audio_config.model_type", WORD, "gemma4_unified_audio", "hears"},
    {"audio_config.audio_embed_dim", COUNT, "audio_hidden", "hears"},
    {"preprocessor_config.image_processor_type", WORD, "Gemma4UnifiedImageProcessor"},
    {"video_preprocessor_config.video_processor_type", WORD, "Gemma4UnifiedVideoProcessor"},
    {"processor_config.feature_extractor.feature_extractor_type", WORD,
     "Gemma4UnifiedAudioFeatureExtractor"},
    {"processor_config.feature_extractor.feature_size", COUNT, "audio_hidden", "hears"},
    {"processor_config.feature_extractor.audio_samples_per_token", COUNT, "audio_hidden", "hears"},
    {0},
};

static const struct qfs_architecture embedders = {
    .name = "clip",
    .model_type = "gemma4_unified",
    .class_name = "Gemma4UnifiedForConditionalGeneration",
    .values = VALUES(tower_values, shared_values, unified_values),
    .stacks =
        STACKS(OUTER({patch_embedder, .under = "model.vision_embedder."}, {unified_projections})),
    .settings = SETTINGS(colours, shared, unified),
    .rope = ROPE_NONE,
};

static const struct qfs_prefix within_model[] = {
    {"model.", "model.language_model."},
    {0},
};

static const struct qfs_joint_token tokens[] = {
    {"<|image>", "boi_token_id", "boi_token"},
    {"<|image|>", "image_token_id", "image_token"},
    {"<image|>", "eoi_token_id", "eoi_token"},
    {"<|audio>", "boa_token_id", "boa_token"},
    {"<|audio|>", "audio_token_id", "audio_token"},
    {"<audio|>", "eoa_token_index", "eoa_token"},
    {"<|video|>", "video_token_id"},
    {0},
};

const struct qfs_joint qfs_joints_gemma4[] = {
    {"gemma4v", "gemma4", &towers, within_model, tokens, "Gemma4Processor"},
    {"gemma4uv", "gemma4", &embedders, within_model, tokens, "Gemma4UnifiedProcessor",
     .text_type = "gemma4_unified_text"},
    {0},
};
