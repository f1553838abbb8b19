"""Tiny models with SigLIP's and Pixtral's towers."""

import transformers

from tests.architectures.vision import COLOURS, FIRST_SPECIAL, TEXT, Case

TOWER = {
    "hidden_size": 32,
    "intermediate_size": 160,
    "num_hidden_layers": 3,
    "num_attention_heads": 2,
    "image_size": 48,
    "patch_size": 8,
}
SIGLIP = TOWER | {"layer_norm_eps": 2e-3}
LLAMA = TEXT | {"model_type": "llama", "architectures": ["LlamaForCausalLM"], "rope_theta": 700.0}
GEMMA3 = TEXT | {"num_hidden_layers": 7, "query_pre_attn_scalar": 24, "sliding_window": 8}
MISTRAL = TEXT | {"model_type": "mistral", "sliding_window": None, "rope_theta": 700.0}
YARN = {
    "rope_type": "yarn",
    "rope_theta": 700.0,
    "factor": 128.0,
    "original_max_position_embeddings": 16,
    "beta_fast": 3.0,
    "beta_slow": 0.5,
    "mscale": 1.0,
    "mscale_all_dim": 1.0,
    "llama_4_scaling_beta": 0.3,
}
MINISTRAL = TEXT | {"model_type": "ministral3", "rope_parameters": YARN}
GEMMA3_ROLES = {
    "image_token": "<image_soft_token>",
    "boi_token": "<start_of_image>",
    "eoi_token": "<end_of_image>",
}


def idefics3_processor(**text):
    sizes = {"size": {"longest_edge": 96}, "max_image_size": {"longest_edge": 48}}
    images = transformers.Idefics3ImageProcessor(**COLOURS, **sizes)
    return transformers.Idefics3Processor(images, image_seq_len=4, **text)


def gemma3_processor(**text):
    size = {"height": 48, "width": 48}
    images = transformers.Gemma3ImageProcessor(**COLOURS, size=size, image_seq_length=9)
    return transformers.Gemma3Processor(images, image_seq_length=9, **text)


def pixtral(model_type, text, merge, activation, **settings):
    def processor(**text):
        sizes = {"size": {"longest_edge": 48}, "patch_size": {"height": 8, "width": 8}}
        images = transformers.PixtralImageProcessor(**COLOURS, **sizes)
        return transformers.PixtralProcessor(images, patch_size=8, spatial_merge_size=merge, **text)

    tower = TOWER | {"model_type": "pixtral", "hidden_act": activation}
    settings |= {"text_config": text, "vision_config": tower, "image_token_index": FIRST_SPECIAL}
    return Case(model_type, settings, processor, ["[IMG]", "[IMG_BREAK]", "[IMG_END]"], "[IMG]")


CASES = {
    "idefics3": Case(
        "idefics3",
        {
            "text_config": LLAMA,
            "vision_config": SIGLIP,
            "scale_factor": 3,
            "image_token_id": FIRST_SPECIAL,
            "pad_token_id": TEXT["pad_token_id"],
        },
        idefics3_processor,
        ["<image>", "<fake_token_around_image>", "<end_of_utterance>", "<global-img>"],
        "<image>",
    ),
    "gemma3": Case(
        "gemma3",
        {
            "text_config": GEMMA3,
            "vision_config": SIGLIP | {"vision_use_head": False},
            "mm_tokens_per_image": 9,
            "image_token_index": FIRST_SPECIAL,
            "boi_token_index": FIRST_SPECIAL + 1,
            "eoi_token_index": FIRST_SPECIAL + 2,
        },
        gemma3_processor,
        list(GEMMA3_ROLES.values()),
        "<start_of_image>",
        GEMMA3_ROLES,
        lambda name: name.replace("vision_tower.", "vision_tower.vision_model."),
    ),
    "mistral-small": pixtral(
        "mistral3", MISTRAL, 3, "silu", spatial_merge_size=3, tie_word_embeddings=False
    ),
    "ministral": pixtral(
        "mistral3",
        MINISTRAL | {"tie_word_embeddings": True},
        2,
        "gelu",
        multimodal_projector_bias=True,
    ),
    "pixtral": pixtral(
        "llava", MISTRAL, 1, "gelu", vision_feature_layer=-1, vision_feature_select_strategy="full"
    ),
}
