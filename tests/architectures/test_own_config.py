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
        ("gpt2", {"activation_function": "relu"}),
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


def settings(case):
    model_type, values = originals.CASES[case]
    return {"model_type": model_type, **values, "mine": True}


def test_it_loses_quantization_and_code_that_the_folder_lacks(converted, store, mount):
    converted("phi3").write(store / "m.gguf")
    extras = {"quantization_config": {"bits": 4}, "auto_map": {"AutoConfig": "phi3.Config"}}
    (store / "config.json").write_text(json.dumps(settings("phi3") | extras))
    assert config(mount()) == settings("phi3") | {"dtype": "bfloat16", "torch_dtype": "bfloat16"}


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
