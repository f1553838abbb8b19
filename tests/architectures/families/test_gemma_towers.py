"""Gemma 4 joined with its projector, which has the towers for images and for sound."""

import json

import numpy as np
import pytest
import tokenizers
import torch
import transformers
from safetensors.torch import load_file

from tests.architectures import editing, vision
from tests.architectures.families.test_gemma import DENSE, EXPERTS, GEMMA4, SHARING
from tests.architectures.loading import load_quietly
from tests.architectures.vision import COLOURS, FIRST_SPECIAL, PROJECTOR, TEXT, VOCABULARY
from tests.support import names
from tests.support.mount import qfs
from tests.support.tensors import assert_same

MARKS = {
    "boi_token": "<|image>",
    "image_token": "<|image|>",
    "eoi_token": "<image|>",
    "boa_token": "<|audio>",
    "audio_token": "<|audio|>",
    "eoa_token": "<audio|>",
}
SPECIAL = [*MARKS.values(), "<|video|>"]
KEYS = [f"{role}_id".replace("eoa_token_id", "eoa_token_index") for role in (*MARKS, "video_token")]
IDS = {key: FIRST_SPECIAL + i for i, key in enumerate(KEYS)}


def make_backend(special):
    """Gemma 4's kind, with one merge."""
    spare = [f"<unused{i}>" for i in range(FIRST_SPECIAL + len(special), VOCABULARY - 3)]
    special = ["<s>", "</s>", "<pad>", *special]
    tokens = [*(f"<0x{i:02X}>" for i in range(256)), "▁", *special, *spare, "a", "t", "at"]
    vocabulary = {token: i for i, token in enumerate(tokens)}
    backend = tokenizers.Tokenizer(
        tokenizers.models.BPE(vocabulary, [("a", "t")], byte_fallback=True)
    )
    backend.normalizer = tokenizers.normalizers.Replace(" ", "▁")
    backend.decoder = tokenizers.decoders.Sequence([tokenizers.decoders.ByteFallback()])
    backend.post_processor = tokenizers.processors.TemplateProcessing(
        "<s> $A", special_tokens=[("<s>", vocabulary["<s>"])]
    )
    backend.add_special_tokens(special)
    return backend


def case(model_type, text, images, sound, **of_sound):
    prefix = {"gemma4": "Gemma4", "gemma4_unified": "Gemma4Unified"}[model_type]

    def processor(**text):
        sizes = {"patch_size": images["patch_size"], "do_normalize": True, **COLOURS}
        return getattr(transformers, f"{prefix}Processor")(
            feature_extractor=getattr(transformers, f"{prefix}AudioFeatureExtractor")(**of_sound),
            image_processor=getattr(transformers, f"{prefix}ImageProcessor")(**sizes),
            video_processor=getattr(transformers, f"{prefix}VideoProcessor")(**sizes),
            **text,
        )

    settings = {"text_config": TEXT | text, "vision_config": images, "audio_config": sound} | IDS
    return vision.Case(
        model_type, settings, processor, SPECIAL, "<|image|>", MARKS, backend=make_backend
    )


IMAGES = {
    "hidden_size": 32,
    "intermediate_size": 40,
    "num_hidden_layers": 2,
    "num_attention_heads": 2,
    "num_key_value_heads": 1,
    "head_dim": 8,
    "patch_size": 4,
    "position_embedding_size": 90,
}
SOUND = {
    "hidden_size": 32,
    "num_hidden_layers": 3,
    "num_attention_heads": 2,
    "subsampling_conv_channels": [128, 4],
    "conv_kernel_size": 3,
    "output_proj_dims": 24,
}
BOTH_WAYS = {"use_bidirectional_attention": "vision"}
CASES = {
    "e2b": case(
        "gemma4",
        GEMMA4 | SHARING | {"vocab_size_per_layer_input": VOCABULARY},
        IMAGES | {"use_clipped_linears": True},
        SOUND,
    ),
    "a4b": case("gemma4", DENSE | EXPERTS | BOTH_WAYS, IMAGES | {"standardize": True}, None),
    "unified": case(
        "gemma4_unified",
        DENSE | {"moe_intermediate_size": None},
        {"patch_size": 4, "mm_embed_dim": 96, "output_proj_dims": 96, "mm_posemb_size": 30},
        {"audio_embed_dim": 320},
        feature_size=320,
        audio_samples_per_token=320,
    ),
}


def assert_same_logits(folder, saved, **question):
    logits = []
    for place in (folder, saved):
        inputs = transformers.AutoProcessor.from_pretrained(place)(**question, return_tensors="pt")
        with torch.no_grad():
            logits.append(load_quietly(place, "AutoModelForImageTextToText")(**inputs).logits)
    torch.testing.assert_close(*logits, rtol=0, atol=5e-4)


@pytest.mark.parametrize("name", ["e2b", pytest.param("a4b", marks=pytest.mark.slow), "unified"])
def test_a_model_comes_back(name, saved, store, mount):
    folder = vision.assert_round_trip(CASES[name], saved, store, mount)
    noise = np.random.default_rng(0)
    frames = noise.integers(256, size=(2, 30, 40, 3), dtype=np.uint8)
    timing = {"video_metadata": [{"fps": 2, "total_num_frames": 2}], "num_frames": 2}
    assert_same_logits(folder, saved, text="<|video|>What?", videos=[frames], **timing)
    if CASES[name].settings["audio_config"]:
        sound = noise.normal(size=20000).astype(np.float32)
        assert_same_logits(folder, saved, text="<|audio|>What?", audio=[sound])


@pytest.mark.parametrize("file_type", ["MOSTLY_F16", "MOSTLY_Q8_0"])
def test_other_types_convert_to_what_gguf_py_decodes(file_type, saved, store, mount):
    vision.save(CASES["unified"], saved)
    vision.convert(saved, store / "m.gguf")
    stored = editing.read(vision.convert(saved, store / PROJECTOR, file_type))
    again = vision.convert(mount() / names.folder("m"), saved / PROJECTOR, "ALL_F32")
    assert_same(editing.read(again).decode(), stored.decode())


@pytest.mark.slow
def test_unified_embedders_of_the_published_sizes(saved, store, mount):
    text = DENSE | {"moe_intermediate_size": None}
    vision.save(case("gemma4_unified", text, {"patch_size": 16}, {}), saved)
    vision.convert(saved, store / "m.gguf")
    vision.convert(saved, store / PROJECTOR, "MOSTLY_F16")
    weights = {name: t.bfloat16() for name, t in load_file(saved / "model.safetensors").items()}
    assert_same(load_file(mount() / names.view("m")), weights)


@pytest.fixture(scope="module")
def pair(tmp_path_factory):
    folder = tmp_path_factory.mktemp("e2b")
    vision.save(CASES["e2b"], folder)
    return [vision.convert(folder, folder / name) for name in ("m.gguf", PROJECTOR)]


@pytest.mark.parametrize(
    ("key", "value", "cause"),
    [
        ("attention.layer_norm_epsilon", 1e-5, None),
        ("attention.layer_norm_epsilon", 1e-3, "is not 1e-6"),
        ("projector_type", "gemma3na", "its sound is of another kind"),
        ("projection_dim", 32, "its sound is for a model of another width"),
        ("feed_forward_length", 32, "not four times its width"),
        ("block_count", 2, "has no place"),
    ],
)
def test_the_keys_of_sound(key, value, cause, pair, store):
    (store / "m.gguf").symlink_to(pair[0])
    projector = editing.read(pair[1])
    projector.fields[f"clip.audio.{key}"] = value
    projector.write(store / PROJECTOR)
    rows = json.loads(qfs("ls", "--json", store).stdout)
    [said] = [row["note"] or "" for row in rows if "mmproj" not in row["model"]]
    assert cause in said if cause else "not joined" not in said
