/*
 * The names are those that transformers and diffusers list for each model, in _keep_in_fp32_modules
 * and _keep_in_fp32_modules_strict, and their spellings in GGUF. Each stands for whole words
 * between dots, anywhere in a tensor's name.
 */
#include "codec/model/layout/precision.h"

#include "codec/container/gguf_field.h"
#include "codec/model/layout/pattern.h"
#include "codec/tensor/rearrange.h"

#include <string.h>

/* These mean the same in every model: routers' biases, recurrent states and modulation. */
static const char in_any_model[] =
    "e_score_correction_bias expert_bias router_bias exp_probs_b "
    "A_log dt_bias dt_proj.bias mixer.D mamba.D ssm_a ssm_d ssm_dt.bias "
    "time_decay time_first time_mix_decay time_mix_first scale_shift_table";

#define ROUTER "gate.weight ffn_gate_inp"
#define LAYER_NORMS "norm input_layernorm post_attention_layernorm"
#define WAN "time_embedder norm1 norm2 norm3"

/* A model goes by its model_type, its text model's, its class in diffusers or its GGUF's name. */
static const struct {
    const char *models, *names;
    bool is_for_f16; /* bf16 will do for them, and GGUF makes every norm F32 whatever it was */
} lists[] = {
    {"axk1 axk2 bailing_hybrid beam deepseek_ocr2 deepseek_v2 deepseek_v3 deepseek_v32 dots1 "
     "dots3_note ernie4_5_moe ernie4_5_vl_moe exaone_moe flint glm4_moe glm4_moe_lite glm4v_moe "
     "glm5_next glm_moe_dsa hy_v3 hy_v4 hy_v4_vl inkling2 inkling2_loop kimi_k2 kimi_linear "
     "mimo_v2_flash minicpm5_moe mistral_large4 muse_spark nemotron_h solar_open unlimited_ocr "
     "deepseek2 deepseek32 ernie4_5-moe exaone-moe glm4moe glm-dsa kimi-linear mimo2 "
     "nemotron_h_moe",
     ROUTER},
    {"axk2 deepseek_v32 glm_moe_dsa mistral_large4 deepseek32 glm-dsa",
     "indexer.weights_proj indexer.proj"},
    {"afmoe", LAYER_NORMS " pre_mlp_layernorm post_mlp_layernorm q_norm k_norm", true},
    {"gpt_oss", LAYER_NORMS, true},
    {"apertus1p5", "vision_tokenizer audio_tokenizer"},
    {"bailing_hybrid glm5_next", "conv1d q_conv1d k_conv1d v_conv1d"},
    {"blip-2", "query_tokens qformer"},
    {"cohere_asr_v2", "alignment_head"},
    {"deepseek_v4", LAYER_NORMS " attn_hc ffn_hc hc_head sinks position_bias q_a_norm kv_norm "
                                "compressor.kv_proj compressor.gate_proj indexer.kv_proj "
                                "indexer.gate_proj weights_proj"},
    {"ergo", LAYER_NORMS " embed_tokens pre_feedforward_layernorm post_feedforward_layernorm "
                         "attention_residual_gate feedforward_residual_gate q_norm k_norm "
                         "mlp.gate.linear.weight post_expert_norm"},
    {"esmfold2", "fourier norm.weight norm.bias norm_mix norm_start norm_single boundaries "
                 "distogram_head"},
    {"flint openai_privacy_filter", "sinks"},
    {"glm5_next", "attn_hc.base attn_hc.scale ffn_hc.base ffn_hc.scale"},
    {"gradium_phonon_tts pocket_tts", "latent_mean latent_std freqs"},
    {"granite_speech5", "conv.norm"},
    {"hy_v4 hy_v4_vl", "fn scale base hc_fn hc_scale hc_base weights_proj k_norm sinks lm_head"},
    {"inkling_mm_model inkling_text", "attn_sconv mlp_sconv k_sconv v_sconv gate.global_scale"},
    {"inkling2 inkling2_loop", "post_attention_convolution post_mlp_convolution sconv.conv1d "
                               "attention_input mlp_input final_input"},
    {"inkling2_loop",
     "message_input message_gate_proj forget_gate_proj q_message_gate.down_proj "
     "k_message_gate.down_proj v_message_gate.down_proj mlp_message_gate.down_proj"},
    {"instructblip instructblipvideo", "query_tokens"},
    {"kyutai_speech_to_text", "codec_model"},
    {"longcat_flash", "classifier.weight"},
    {"mistral_large4", "rotary_emb"},
    {"muse_spark", "post_attention_residual_gate post_feedforward_residual_gate"},
    {"nemotron3_5_transcribe", "audio_tower multi_modal_projector"},
    {"slanext", "structure_attention_cell structure_generator"},
    {"mt5 pop2piano t5 udop umt5 t5encoder", "wo ffn_down"},
    {"voxtral", "embed_positions"},

    {"AnyFlowFARTransformer3DModel AnyFlowTransformer3DModel ChronoEditTransformer3DModel", WAN},
    {"AutoencoderKLMiniMaxH3 AutoencoderKLMiniMaxH3Image",
     "encoder quant_conv norm1 norm2 norm_out scale1 scale2"},
    {"AutoencoderKLMiniMaxH3Audio", "encoder decoder pre_block dec_in_proj mean_proj logs_proj"},
    {"AutoencoderKLPImageOSS", "encoder quant_conv proj_out"},
    {"Cosmos3OmniTransformer", "time_embedder"},
    {"CosmosControlNetModel CosmosTransformer3DModel", "learnable_pos_embed"},
    {"Flux3Transformer2DModel", "norm_q norm_k"},
    {"HeliosTransformer3DModel", WAN " history_key_scale"},
    {"JoyImageEditPlusTransformer3DModel JoyImageEditTransformer3DModel",
     "time_embedder norm1 norm2 norm_out"},
    {"Kandinsky5Transformer3DModel KandinskyS2VTransformer3DModel",
     "time_embeddings modulation visual_modulation text_modulation"},
    {"Kandinsky6SRTransformer3DModel Kandinsky6Transformer3DModel",
     "time_embeddings pooled_bias modulation"},
    {"KandinskyS2VTransformer3DModel",
     "norm self_attention_norm cross_attention_norm cross_attention_norm_v2a "
     "feed_forward_norm query_norm key_norm"},
    {"Krea2Transformer2DModel", "norm norm1 norm2 norm_q norm_k"},
    {"MiniMaxH3ImageTransformer2DModel", "proj_in time_embedder pdd_proj_out rope"},
    {"MiniMaxH3Transformer3DModel",
     "proj_in audio_proj_in time_embedder proj_out audio_proj_out rope"},
    {"PAN2Transformer3DModel", "time_embedder scale_shift_table_context linear"},
    {"PImageOSSTextConnector", "input_mean input_std proj output_mean output_std sink_embedding"},
    {"RFD4ProteinaAutoencoder", "latent_decoder_mean_n_log_scale norm"},
    {"RFD4ProteinaTransformer", "cond_factory norm ln_out"},
    {"SkyReelsV2Transformer3DModel WanTransformer3DModel WanVACETransformer3DModel "
     "WanAnimateTransformer3DModel",
     WAN " rope motion_synthesis_weight"},
    {"WanAnimate2Transformer3DModel wan", WAN " time_embedding time_projection modulation"},
};

static bool has_words(const char *name, const char *words)
{
    size_t length = strlen(words);

    for (const char *at = strstr(name, words); at; at = strstr(at + 1, words)) {
        if ((at == name || at[-1] == '.') && (!at[length] || at[length] == '.'))
            return true;
    }
    return false;
}

static GStrv names_for(const struct qfs_model *model, const char *architecture)
{
    const cJSON *config = model->config;
    const char *const keys[] = {
        qfs_json_string(qfs_json_get(config, "model_type")),
        qfs_json_string(qfs_json_get(qfs_json_get(config, "text_config"), "model_type")),
        qfs_json_string(qfs_json_get(config, "_class_name")),
        config ? NULL : architecture,
    };
    g_autoptr(GString) names = g_string_new(in_any_model);
    bool takes_f16_lists =
        model->float_type == QFS_OUTPUT_F16 || !model->container->type->widens_small_tensors;

    for (size_t i = 0; i < G_N_ELEMENTS(lists); i++) {
        bool applies = false;

        for (size_t k = 0; k < G_N_ELEMENTS(keys); k++)
            applies |= qfs_words_include(lists[i].models, keys[k]);
        if (applies && (!lists[i].is_for_f16 || takes_f16_lists))
            g_string_append_printf(names, " %s", lists[i].names);
    }
    return g_strsplit(names->str, " ", -1);
}

bool qfs_precision_keep(struct qfs_model *model, GError **error)
{
    g_autofree char *architecture = NULL;

    if (!qfs_gguf_text_if_any(model->container, "general.architecture", &architecture, error))
        return false;

    g_auto(GStrv) names = names_for(model, architecture);

    for (guint i = 0; i < model->tensors->len; i++) {
        struct qfs_tensor *tensor = model->tensors->pdata[i];

        for (char **name = names; *name && g_str_equal(tensor->format, "F32"); name++) {
            if (has_words(tensor->name, *name))
                qfs_tensor_keep_f32(tensor);
        }
    }
    return true;
}
