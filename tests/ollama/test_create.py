"""transformers on what a real `ollama create` makes."""

import json
import os
import shutil

import pytest
import torch
import transformers
from safetensors.torch import load_file, save_file

from tests.architectures.loading import load_quietly
from tests.ollama import originals
from tests.support import names
from tests.support.mount import qfs
from tests.support.tensors import assert_same
from tests.vocabulary.vocabularies import TEXTS

LATEST = names.folder("latest")
MODELFILE = '''
TEMPLATE """{{ .System }}<|user|>{{ .Prompt }}"""
SYSTEM Be brief.
LICENSE """Do as you like."""
PARAMETER temperature 0.6
PARAMETER top_k 20
PARAMETER top_p 0.95
PARAMETER min_p 0.05
PARAMETER repeat_penalty 1.2
PARAMETER num_predict 9
PARAMETER num_ctx 64
PARAMETER stop <|user|>
PARAMETER stop "The end"
'''


def assert_computes_as(folder, original):
    model = load_quietly(folder)
    ids = torch.randint(originals.SIZES["vocab_size"], (2, 48))
    with torch.no_grad():
        torch.testing.assert_close(model(ids).logits, original(ids).logits, rtol=0, atol=2e-4)
    return model


@pytest.fixture(scope="module")
def quantized(ollama, tmp_path_factory):
    """Creates "tiny", and gives what transformers makes of its GGUF by itself, rounded to bf16."""
    folder = tmp_path_factory.mktemp("tiny")
    originals.save("llama", folder, hidden_size=256, intermediate_size=256, head_dim=64)
    ollama.create("tiny", folder, MODELFILE, "--quantize", "q4_K_M")
    ollama.run("cp", "tiny", "someone/copy:v1")
    alone = tmp_path_factory.mktemp("gguf")
    shutil.copy(ollama.weights("tiny"), alone / "m.gguf")
    model = transformers.AutoModelForCausalLM.from_pretrained(
        alone, gguf_file="m.gguf", dtype=torch.float32, attn_implementation="eager"
    )
    for weight in model.parameters():
        weight.data.copy_(weight.bfloat16())
    return model


@pytest.mark.parametrize("options", [[], ["--replace"]], ids=["beside", "replace"])
def test_a_quantized_model_with_its_modelfile(ollama, quantized, mount, options):
    point = mount(*options, source=ollama.store)
    folder = point / "tiny" / LATEST
    model = assert_computes_as(folder, quantized)
    assert [path.name for path in folder.glob("*.safetensors")] == ["model.safetensors"]
    copy = point / "someone/copy" / names.folder("v1")
    assert (copy / "model.safetensors").samefile(folder / "model.safetensors")
    assert (folder / "template").read_text() == "{{ .System }}<|user|>{{ .Prompt }}"
    assert (folder / "system").read_text() == "Be brief."
    assert (folder / "LICENSE").read_text() == "Do as you like."
    assert json.loads((folder / "params").read_text())["num_ctx"] == 64

    tokenizer = transformers.AutoTokenizer.from_pretrained(folder)
    assert tokenizer.chat_template == originals.CHAT_TEMPLATE
    for text in TEXTS:
        assert tokenizer.encode(text) == originals.tokenizer().encode(text).ids

    settings = {"temperature": 0.6, "top_k": 20, "top_p": 0.95, "min_p": 0.05, "do_sample": True}
    settings |= {"repetition_penalty": 1.2, "max_new_tokens": 9}
    settings["eos_token_id"] = [1, originals.tokenizer().token_to_id("<|user|>")]
    assert {key: getattr(model.generation_config, key) for key in settings} == settings
    prompt = tokenizer("Hello world", return_tensors="pt")
    torch.manual_seed(1)
    expected = quantized.generate(**prompt, **settings)
    torch.manual_seed(1)
    assert model.generate(**prompt).tolist() == expected.tolist()
    stops = model.generation_config.stop
    assert stops == ["<|user|>", "The end"]
    torch.manual_seed(1)
    stopped = model.generate(**prompt, stop_strings=stops, tokenizer=tokenizer)
    assert stopped.tolist() == expected.tolist()


@pytest.mark.usefixtures("quantized")
def test_ls_and_rm(ollama, mount):
    rows = {row["model"]: row for row in json.loads(qfs("ls", "--json", ollama.store).stdout)}
    assert "Q4_K" in rows[f"tiny/{LATEST}"]["format"]
    assert rows["someone/copy/v1-bf16"]["error"] is None
    ollama.run("cp", "tiny", "brief")
    point = mount(source=ollama.store)
    assert "brief" in os.listdir(point)
    ollama.run("rm", "brief")
    assert "brief" not in os.listdir(point)


@pytest.mark.parametrize(
    "case",
    ["llama", "llama-biases", "mixtral", "qwen2", "gemma2", "gemma3", "phi3", "phi3-longrope"],
)
def test_its_converter_is_undone(case, ollama, mount, tmp_path):
    # The converter records no size of a head for Qwen2, whose published models have the usual one.
    changes = {"head_dim": 16} if case == "qwen2" else {}
    original = originals.save(case, tmp_path / "original", **changes)
    ollama.create(case, tmp_path / "original")
    folder = mount(source=ollama.store) / case / LATEST
    stored = load_file(tmp_path / "original/model.safetensors")
    assert_same(
        load_file(folder / "model.safetensors"), {name: t.bfloat16() for name, t in stored.items()}
    )
    assert_computes_as(folder, original)


def test_an_incomplete_vision_tower_in_the_same_file_is_left_out(ollama, mount, tmp_path):
    # These are the values that Ollama runs such a file with, as it does not record them.
    usual = {"rope_theta": 1e6, "rope_local_base_freq": 1e4, "rms_norm_eps": 1e-6}
    source = tmp_path / "original"
    original = originals.save("gemma3", source, **usual)
    text = json.loads((source / "config.json").read_text())
    vision = {"num_hidden_layers": 1, "hidden_size": 32, "num_attention_heads": 2}
    config = {"architectures": ["Gemma3ForConditionalGeneration"], "mm_tokens_per_image": 4}
    config |= {"text_config": text, "vision_config": vision}
    (source / "config.json").write_text(json.dumps(text | config))
    tensors = {f"language_model.{n}": t for n, t in load_file(source / "model.safetensors").items()}
    tensors["vision_tower.vision_model.encoder.layers.0.self_attn.q_proj.weight"] = torch.eye(32)
    tensors["multi_modal_projector.mm_input_projection_weight"] = torch.ones(32, 64)
    save_file(tensors, source / "model.safetensors")
    ollama.create("seeing", source)
    assert_computes_as(mount(source=ollama.store) / "seeing" / LATEST, original)
    rows = {row["model"]: row for row in json.loads(qfs("ls", "--json", ollama.store).stdout)}
    assert "vision tower" in rows[f"seeing/{LATEST}"]["note"]
    raw = mount("--raw-names", source=ollama.store) / "seeing" / names.view("latest")
    assert torch.equal(load_file(raw)["v.blk.0.attn_q.weight"], torch.eye(32).bfloat16())
