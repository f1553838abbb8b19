"""A config.json beside a GGUF file wins over the rebuilt one, if it fits that model."""

import json
import shutil

import pytest

from tests.architectures import originals
from tests.architectures.converter import convert
from tests.architectures.loading import assert_restored, config, note

UNUSED = "the config.json beside it is not used: "


@pytest.mark.parametrize(
    ("case", "lost"),
    [
        ("mistral", {"sliding_window": 8}),
        ("qwen3moe", {"norm_topk_prob": False}),
        ("gemma2", {"query_pre_attn_scalar": 5}),
        ("gemma2", {"rope_theta": 700.0}),
        ("gpt2", {"activation_function": "relu"}),
        ("llama", originals.yarn(attention_factor=1.3)),
    ],
)
def test_it_restores_what_gguf_does_not_record(case, lost, tmp_path, store, mount):
    saved = tmp_path / "original"
    original = originals.save(case, saved, **lost)
    convert(saved, store / "m.gguf")
    with pytest.raises(AssertionError, match="not close"):
        assert_restored(mount(), saved, original)
    shutil.copy(saved / "config.json", store)
    assert_restored(mount(), saved, original)
    assert UNUSED not in note(store)


@pytest.mark.parametrize("case", originals.CASES)
def test_the_originals_own_fits(case, tmp_path, store, mount):
    originals.save(case, tmp_path / "original")
    convert(tmp_path / "original", store / "m.gguf")
    shutil.copy(tmp_path / "original" / "config.json", store)
    assert "transformers_version" in config(mount())


@pytest.mark.parametrize("case", ["llama-yarn", "mixtral", "gemma3-linear-capped-untied"])
def test_what_it_leaves_to_defaults_comes_from_the_file(case, tmp_path, store, mount):
    saved = tmp_path / "original"
    original = originals.save(case, saved)
    convert(saved, store / "m.gguf")
    left_out = ("rope", "_eps", "per_tok", "softcapping", "window")
    terse = {k: v for k, v in settings(case).items() if not any(word in k for word in left_out)}
    (store / "config.json").write_text(json.dumps(terse))
    assert assert_restored(mount(), saved, original).config.mine


def test_biases_that_it_is_silent_on_are_not_lost(saved, store, mount):
    original = originals.save("llama-biases", saved)
    convert(saved, store / "m.gguf")
    terse = {key: value for key, value in settings("llama-biases").items() if "bias" not in key}
    (store / "config.json").write_text(json.dumps(terse))
    assert assert_restored(mount(), saved, original).config.mine


def test_a_text_model_takes_its_part_of_a_multimodal_one(saved, store, mount):
    original = originals.save("gemma3", saved, query_pre_attn_scalar=5)
    convert(saved, store / "m.gguf")
    text = settings("gemma3") | {"query_pre_attn_scalar": 5}
    whole = {"model_type": "gemma3", "text_config": text, "vision_config": {}}
    (store / "config.json").write_text(json.dumps(whole))
    assert assert_restored(mount(), saved, original).config.mine


def settings(case):
    model_type, values = originals.CASES[case]
    return {"model_type": model_type, **values, "mine": True}


def test_it_loses_quantization_and_code_that_the_folder_lacks(converted, store, mount):
    converted("phi3").write(store / "m.gguf")
    extras = {"quantization_config": {"bits": 4}, "auto_map": {"AutoConfig": "phi3.Config"}}
    (store / "config.json").write_text(json.dumps(settings("phi3") | extras))
    added = {"dtype": "bfloat16", "torch_dtype": "bfloat16"}
    added |= {"head_dim": 16, "partial_rotary_factor": 1.0}
    assert config(mount()) == settings("phi3") | added


@pytest.mark.parametrize(
    ("case", "changes", "cause"),
    [
        ("llama", {"model_type": "qwen2"}, "its model_type differs"),
        ("mixtral", {"model_type": "mistral"}, "its model_type differs"),
        ("llama", {"vocab_size": 128}, "its vocab_size differs"),
        ("llama", {"num_key_value_heads": 4}, "its num_key_value_heads differs"),
        ("llama", {"hidden_size": "64"}, "its hidden_size differs"),
        ("llama", {"num_hidden_layers": None}, "it gives no num_hidden_layers"),
        ("llama", {"attention_bias": True}, "its attention_bias differs"),
        ("llama-tied", {"tie_word_embeddings": False}, "its tie_word_embeddings differs"),
        (
            "qwen3moe",
            {"num_experts": None, "num_local_experts": 6},
            "its num_local_experts differs",
        ),
        ("gpt2", {"n_inner": 256}, "its n_inner differs"),
        ("llama", {"rope_theta": 1e4}, "its rope_theta differs"),
        ("llama", {"rope_parameters": {"rope_theta": 1e4}}, "its rope_theta differs"),
        ("llama", {"rms_norm_eps": 1e-5}, "its rms_norm_eps differs"),
        ("llama", originals.yarn(), "its RoPE scaling differs"),
        ("llama-linear", originals.rope("linear", factor=2.0), "its factor differs"),
        ("llama-3-other-limits", originals.llama3(8.0, 1.5, 9.0, 100), "its RoPE scaling differs"),
        ("llama-3.2", {"rope_scaling": {"rope_type": "default"}}, "its RoPE scaling differs"),
        ("mixtral", {"num_experts_per_tok": 2}, "its num_experts_per_tok differs"),
        ("gemma2", {"final_logit_softcapping": 30.0}, "its final_logit_softcapping differs"),
        ("gemma3", {"sliding_window": 512}, "its sliding_window differs"),
        ("gemma3", {"rope_local_base_freq": 1e4}, "its rope_local_base_freq differs"),
        ("phi3-longrope", originals.longrope(7, original=16), "its short_factor differs"),
    ],
)
def test_one_for_another_model_is_not_used(case, changes, cause, converted, store, mount):
    converted(case).write(store / "m.gguf")
    theirs = {key: value for key, value in (settings(case) | changes).items() if value is not None}
    (store / "config.json").write_text(json.dumps(theirs))
    assert "mine" not in config(mount())
    assert UNUSED + cause in note(store)


@pytest.mark.parametrize("text", [b"", b"[]", b'{"model_type": "llama"', b"\xff{}", b"{}"])
def test_a_malformed_one_is_not_used(text, converted, store, mount):
    converted("llama").write(store / "m.gguf")
    (store / "config.json").write_bytes(text)
    assert config(mount())["head_dim"] == 24
    assert UNUSED in note(store)


def test_it_serves_only_the_model_that_it_fits(converted, store, mount):
    converted("llama").write(store / "m.gguf")
    converted("qwen3").write(store / "other.gguf")
    (store / "config.json").write_text(json.dumps(settings("llama")))
    point = mount()
    assert config(point)["mine"]
    assert json.loads((point / "other-bf16/config.json").read_text())["model_type"] == "qwen3"
