"""A text model and its projector, through a mount as one model."""

import dataclasses
import json
import shutil

import gguf
import pytest
import torch
import transformers
from safetensors.torch import load_file

from tests.architectures import editing, vision
from tests.architectures.loading import config, load_quietly
from tests.architectures.vision import PROJECTOR
from tests.architectures.vision_cases import CASES
from tests.support import names
from tests.support.oracle_gguf import Blocks
from tests.support.tensors import assert_same


@pytest.mark.parametrize("case", CASES)
def test_a_model_comes_back(case, saved, store, mount):
    vision.assert_round_trip(CASES[case], saved, store, mount)


@pytest.mark.parametrize(
    ("case", "class_name"),
    [
        ("idefics3", "LlamaForCausalLM"),
        ("gemma3", "Gemma3ForCausalLM"),
        ("mistral-small", "MistralForCausalLM"),
        ("ministral", "Ministral3ForCausalLM"),
    ],
)
def test_without_a_projector_it_is_the_text_model(case, class_name, saved, store, mount):
    original, _ = vision.save(CASES[case], saved)
    vision.convert(saved, store / "m.gguf")
    model = load_quietly(mount() / names.folder("m"))
    assert type(model).__name__ == class_name
    ids = torch.randint(256, (2, 48))
    with torch.no_grad():
        torch.testing.assert_close(model(ids).logits, original(ids).logits, rtol=0, atol=5e-4)


def test_gemma3_still_loads_as_a_causal_model(saved, store, mount):
    original, _ = vision.convert_both(CASES["gemma3"], saved, store)
    model = load_quietly(mount() / names.folder("m"))
    ids = torch.randint(256, (2, 48))
    with torch.no_grad():
        torch.testing.assert_close(model(ids).logits, original(ids).logits, rtol=0, atol=5e-4)


def test_quantized_blocks(saved, store, mount):
    """Pixtral's queries and keys are reordered, in both files."""
    vision.save(CASES["ministral"], saved)
    for name in ("m.gguf", "mmproj-Q8_0.gguf"):
        vision.convert(saved, store / name, "MOSTLY_Q8_0")
    shown = load_file(mount() / names.view("m"))
    weights = load_file(saved / "model.safetensors")
    kind = gguf.GGMLQuantizationType.Q8_0
    expected = {
        name: Blocks(kind, gguf.quantize(weight.numpy(), kind)).decode()
        for name, weight in weights.items()
        if name.endswith("_proj.weight")
    }
    assert shown.keys() == weights.keys()
    assert_same({name: shown[name] for name in expected}, expected)


def exchange_up_and_down(file):
    words = {"ffn_up": "ffn_down", "ffn_down": "ffn_up"}
    file.tensors = {
        ".".join(words.get(word, word) for word in name.split(".")): blocks
        for name, blocks in file.tensors.items()
    }
    file.fields |= {"clip.has_text_encoder": False, "clip.has_llava_projector": False}


def add_break_embedding(file):
    file.tensors["v.token_embd.img_break"] = editing.floats([1.0] * 64)


@pytest.mark.parametrize(
    ("case", "edit"), [("gemma3", exchange_up_and_down), ("pixtral", add_break_embedding)]
)
def test_older_projectors(case, edit, saved, store, mount):
    original, processor = vision.convert_both(CASES[case], saved, store)
    file = editing.read(store / PROJECTOR)
    edit(file)
    file.write(store / PROJECTOR)
    vision.assert_computes_the_same(mount() / names.folder("m"), original, processor)


def test_gemma3_with_its_vocabulary_cut_before_the_image_token(saved, store, mount):
    case, last = CASES["gemma3"], vision.VOCABULARY - 1
    spare = [f"<unused{i}>" for i in range(vision.FIRST_SPECIAL + 3, last)]
    case = dataclasses.replace(
        case,
        settings=case.settings | {"image_token_index": last},
        special=["<unused>", *case.special[1:], *spare, case.special[0]],
    )
    original, processor = vision.convert_both(case, saved, store)
    file = editing.read(store / "m.gguf")
    for key in ("tokens", "token_type"):
        del file.fields[f"tokenizer.ggml.{key}"][last]
    embedding = file.tensors["token_embd.weight"]
    file.tensors["token_embd.weight"] = Blocks(embedding.kind, embedding.rows[:last])
    file.write(store / "m.gguf")
    folder = mount() / names.folder("m")
    model = load_quietly(folder, "AutoModelForImageTextToText")
    inputs = vision.ask(transformers.AutoProcessor.from_pretrained(folder))
    with torch.no_grad():
        expected = original(**vision.ask(processor)).logits[..., :last]
        torch.testing.assert_close(model(**inputs).logits, expected, rtol=0, atol=5e-4)


@pytest.mark.parametrize("case", ["idefics3", "gemma3", "ministral"])
def test_the_originals_files_beside_it_are_used(case, saved, store, mount):
    original, processor = vision.convert_both(CASES[case], saved, store)
    for file in [*saved.glob("*.json"), *saved.glob("*.jinja")]:
        shutil.copy(file, store)
    point = mount()
    folder = point / names.folder("m")
    assert "transformers_version" in config(point)
    assert "image_processor" in json.loads((folder / "processor_config.json").read_text())
    vision.assert_computes_the_same(folder, original, processor)


def test_files_that_contradict_it_are_not(saved, store, mount):
    original, processor = vision.convert_both(CASES["gemma3"], saved, store)
    settings = json.loads((saved / "config.json").read_text())
    settings["vision_config"]["num_attention_heads"] = 4
    (store / "config.json").write_text(json.dumps(settings))
    (store / "preprocessor_config.json").write_text('{"image_mean": [0.4, 0.5, 0.7]}')
    (store / "processor_config.json").write_text('{"image_processor": {"image_seq_length": 4}}')
    vision.assert_computes_the_same(mount() / names.folder("m"), original, processor)
    note = vision.notes(store)["m.gguf"]
    for key in ("num_attention_heads", "image_mean", "image_seq_length"):
        assert f"its {key} differs" in note
