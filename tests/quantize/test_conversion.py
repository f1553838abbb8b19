"""From a Hugging Face folder to a file that llama.cpp runs, and back to that folder."""

import json
import shutil
import subprocess

import gguf
import numpy as np
import pytest
import torch
from safetensors import safe_open
from safetensors.torch import load_file, save_file

from tests.architectures import editing, vision, vision_cases
from tests.architectures.conftest import saved
from tests.architectures.families import test_gemma_towers, test_qwen
from tests.architectures.originals import rope, yarn
from tests.quantize import every_family
from tests.support import names, oracle_llama_cpp
from tests.support.mount import qfs
from tests.support.real_model import LLAMA_CPP

__all__ = ["saved"]

# llama.cpp takes for granted much that the tiny models vary. These changes give it what it expects.
SQUARE = {"head_dim": 16}
UNBIASED = {"attention_bias": False}
DOUBLED = {"mamba_expand": 2, "mamba_n_heads": 8, "mamba_n_groups": 1, "mamba_d_state": 8}
EQUAL_HEADS = {"linear_value_head_dim": 12}
PLAIN_YARN = {"rope_scaling": yarn()["rope_scaling"]}
AS_THEY_ARE = """
llama llama-biases llama-linear llama-3.2 llama-3-other-limits mistral mixtral qwen3 qwen3moe gemma
gemma2 gemma3 gemma3-27b gemma3-no-window gemma3-linear-capped-untied gemma4-31b gemma4-a4b phi2
phi3-longrope gpt2 llama4 llama4-scout-rope smollm3 olmo command-r cohere2 hunyuan-moe seed_oss
apertus nemotron starcoder2 stablelm gptneox falcon-7b falcon-40b glm4 glm4moe glm-4.7-flash
minimax-m2 ernie4_5 ernie4_5-moe mamba falcon-mamba falcon-h1 granite granitemoe granitemoe-shared
nemotron_h nemotron_h_moe lfm2 lfm2moe
"""
RUNNING = {
    **{case: {} for case in AS_THEY_ARE.split()},
    "llama-yarn": PLAIN_YARN,
    **dict.fromkeys(["qwen2", "qwen2-yarn-tied", "qwen2moe", "olmo3"], SQUARE),
    "olmo2": SQUARE | UNBIASED,
    "olmoe": {"num_key_value_heads": 4},
    "exaone4-no-window": SQUARE,
    "dots1": {"num_key_value_heads": 4},
    "arcee": UNBIASED | {"mlp_bias": False},
    "hunyuan-dense": UNBIASED,
    "phi3": {"sliding_window": None},
    "gpt-oss": {"rope_scaling": {"rope_type": "default"}},
    "v2": {"rope_scaling": None, "topk_method": "greedy"},
    "v3": {"rope_scaling": None},
    **dict.fromkeys(["qwen35", "qwen35moe", "qwen3next"], EQUAL_HEADS),
    "jamba": {"mamba_expand": 2},
    "granitehybrid": DOUBLED,
    "gemma4-e2b": {
        "num_hidden_layers": 6,
        "layer_types": ["sliding_attention", "full_attention"] * 3,
    },
}
# The converter writes these where they say no more than their absence, or nothing reads them.
NEEDLESS_KEYS = """
attention.layer_norm_ classifier. expert_count expert_group_ expert_shared_count expert_used_count
nextn_predict_layers rope.dimension_count rope.scaling.type ssm.dt_b_c_rms tensor_data_layout
"""
ENCODING = ["bert", "xlm-roberta", "distilbert", "nomic-bert", "modern-bert", "t5encoder"]
# One for each kind of edit and of key. The slow suite has the rest.
USUAL = {"llama-3.2", "llama-yarn", "mixtral", "gemma3", "gemma4-a4b", "phi3-longrope", "gpt2"}
USUAL |= {"gpt-oss", "llama4", "v3", "qwen35moe", "qwen3next", "falcon-40b", "granitehybrid"}
USUAL |= {"apertus", "nemotron_h_moe", "bert", "xlm-roberta", "t5"}
SEEING = {**vision_cases.CASES, **test_qwen.SEEING, "gemma4": test_gemma_towers.CASES["e2b"]}


def each(cases, usual=USUAL):
    marked = [pytest.param(c, marks=() if c in usual else pytest.mark.slow) for c in cases]
    return pytest.mark.parametrize("case", marked)


def assert_comes_back(file, saved, shown):
    """Every tensor and side file, but for F16's rounding."""
    qfs("export", file, "--dtype", "f32", "-o", f"{shown}/")
    ours, theirs = (load_file(folder / "model.safetensors") for folder in (shown, saved))
    assert ours.keys() == theirs.keys()
    for name, tensor in theirs.items():
        torch.testing.assert_close(ours[name].to(tensor.dtype), tensor, rtol=1e-3, atol=1e-6)
    assert {path.name for path in shown.iterdir()} == {path.name for path in saved.iterdir()}
    ours, theirs = (json.loads((folder / "config.json").read_text()) for folder in (shown, saved))
    assert all(ours[key] == theirs[key] for key in theirs if not key.endswith(("dtype", "config")))


def assert_runs_as(file, model, causal=True):
    ours = np.array(oracle_llama_cpp.outputs(LLAMA_CPP.parent, file, causal))
    with torch.no_grad():
        theirs = model(input_ids=torch.tensor([oracle_llama_cpp.TOKENS]))[0][0, -1].numpy()
    error = float(np.abs(ours - theirs).max() / np.abs(theirs).max())
    assert error < 0.03


@each(every_family.CASES)
def test_the_tensors_are_the_converters_and_the_view_is_the_original(case, saved, quantize):
    theirs = editing.read(every_family.convert(case, saved, saved.with_name("theirs.gguf")))
    file = quantize(saved, "f16")
    assert quantize.report["llama_cpp"].startswith("takes it"), quantize.report
    ours = editing.read(file)
    own = (key.removeprefix(f"{theirs.architecture}.") for key in theirs.fields if "." in key)
    lacking = {key for key in own if f"{ours.architecture}.{key}" not in ours.fields}
    needless = ("general.", "tokenizer.", "xielu.", *NEEDLESS_KEYS.split())
    if case == "nemotron_h":  # The converter gives a dense one the sizes of experts.
        needless += ("expert_",)
    if case == "nomic-bert":  # Its heads make up its width.
        needless += ("attention.key_length", "attention.value_length")
    assert not {key for key in lacking if not key.startswith(needless)}
    assert ours.tensors.keys() == theirs.tensors.keys()
    for name, blocks in theirs.tensors.items():
        both = (gguf.dequantize(b.rows, b.kind).ravel() for b in (ours.tensors[name], blocks))
        np.testing.assert_allclose(*both, rtol=1e-3, atol=1e-6, err_msg=name)
    assert_comes_back(file, saved, saved.with_name("shown"))


@each(RUNNING)
def test_llama_cpp_computes_what_transformers_does(case, ggml, saved, quantize):
    model = every_family.save(case, saved, **RUNNING[case])
    model.config.use_cache = False
    assert_runs_as(quantize(saved, "f16"), model)


@each(ENCODING)
def test_llama_cpp_encodes_as_transformers_does(case, ggml, saved, quantize):
    changes = {"hidden_activation": "gelu"} if case == "modern-bert" else {}
    model = every_family.save(case, saved, **changes)
    assert_runs_as(quantize(saved, "f16"), model, causal=False)


@each(SEEING, {"gemma3", "qwen3vlmoe"})
def test_a_vision_model_runs_as_its_text_and_keeps_its_tower(
    case, ggml, saved, quantize, monkeypatch
):
    if case.startswith("qwen3vl"):
        # llama.cpp wants more layers than the tower feeds, and sections that take turns to the end.
        text = SEEING[case].settings["text_config"]
        monkeypatch.setitem(text, "num_hidden_layers", 3)
        monkeypatch.setitem(text["rope_parameters"], "mrope_section", [4, 4, 4])
    if case in test_qwen.SEEING:
        model, _ = test_qwen.save_as_published(case, saved)
    else:
        model, _ = vision.save(SEEING[case], saved)
    for path in saved.glob("token*"):
        path.unlink()
    file = quantize(saved, "f16")
    assert quantize.report["llama_cpp"].startswith("takes it"), quantize.report
    assert_comes_back(file, saved, saved.with_name("shown"))
    if case in ("gemma3", "idefics3", "qwen3vl", "qwen3vlmoe"):
        assert_runs_as(file, model)


def test_experts_that_are_saved_in_stacks_come_back_so(ggml, saved, quantize):
    model = every_family.save("qwen35moe", saved, **EQUAL_HEADS)
    save_file(model.state_dict(), saved / "model.safetensors", {"format": "pt"})
    assert "model.layers.0.mlp.experts.gate_up_proj" in model.state_dict()
    file = quantize(saved, "f16")
    assert_runs_as(file, model)
    assert_comes_back(file, saved, saved.with_name("shown"))


@pytest.mark.parametrize("case", ["llama", "gpt2", "qwen35moe"])
def test_quantized_blocks_come_back_with_the_error_that_was_reported(case, saved, quantize):
    wide = {"n_embd": 256, "n_inner": 4352} if case == "gpt2" else {"hidden_size": 256}
    every_family.save(case, saved, **wide)
    file = quantize(saved, "q4_k_m")
    compared = json.loads(qfs("compare", saved, file, "--json").stdout)
    assert 0.01 < quantize.report["relative_error"] < 0.1
    assert compared["relative_error"] == pytest.approx(quantize.report["relative_error"], rel=0.02)


def add_tensor(saved, name):
    tensors = load_file(saved / "model.safetensors") | {name: torch.randn(64, 64).half()}
    save_file(tensors, saved / "model.safetensors", {"format": "pt"})


def change_config(saved, **changes):
    path = saved / "config.json"
    path.write_text(json.dumps(json.loads(path.read_text()) | changes))


@pytest.mark.parametrize(
    ("change", "reason"),
    [
        ({"model_type": "novel"}, 'no GGUF architecture for the model_type "novel"'),
        ({"hidden_act": "relu"}, "would not compute with its hidden_act"),
        ({"rope_scaling": {"rope_type": "novel"}}, 'lacks its RoPE scaling "novel"'),
        ({"rope_scaling": yarn(truncate=False)["rope_scaling"]}, "YaRN has settings"),
        ({"partial_rotary_factor": 0.5}, "RoPE turns 12 of the 24"),
        ({"num_key_value_heads": 4}, "should have the shape [96,64]"),
        ({"num_hidden_layers": 1}, 'no place for its tensor "model.layers.1.'),
        ({"max_position_embeddings": 10**12}, "context_length"),
        ({"num_attention_heads": 0}, "head_count"),
        ({"rms_norm_eps": "small"}, "layer_norm_rms_epsilon"),
        ("model.layers.0.mlp.extra.weight", "no place for its tensor"),
    ],
)
def test_what_llama_cpp_would_get_wrong_is_written_for_qfs_alone(change, reason, saved, quantize):
    every_family.save("llama", saved)
    if isinstance(change, str):
        add_tensor(saved, change)
    else:
        change_config(saved, **change)
    file = quantize(saved, "f16")
    assert quantize.report["llama_cpp"].startswith("cannot run it, so only qfs will read it: ")
    assert reason in quantize.report["llama_cpp"]
    assert "general.architecture" not in gguf.GGUFReader(file).fields
    assert_comes_back(file, saved, saved.with_name("shown"))


def test_a_config_in_the_older_spelling_gives_the_same_keys(saved, quantize):
    def keys():
        fields = editing.read(quantize(saved, "f16")).fields
        return {key: value for key, value in fields.items() if key.startswith("llama.")}

    every_family.save("llama-linear", saved)
    newer = keys()
    change_config(saved, **rope() | {"rope_scaling": {"type": "linear", "factor": 2.5}})
    change_config(saved, rope_parameters=None)
    assert keys() == newer
    assert (newer["llama.rope.freq_base"], newer["llama.rope.scaling.factor"]) == (700, 2.5)


@pytest.mark.parametrize("glob", ["*.k_proj.*", "blk.*.attn_k.weight"])
def test_keep_takes_either_name(glob, saved, quantize):
    every_family.save("llama", saved)
    tensors = editing.read(quantize(saved, "q8_0", "--keep", glob)).tensors
    assert [tensors[f"blk.1.attn_{x}.weight"].kind.name for x in "qk"] == ["Q8_0", "F32"]
    assert quantize.report["worst"][0]["tensor"].startswith(("model.", "lm_head."))


def test_unlisted_tensors_outlast_qfs_and_their_loss_is_noticed(ggml, saved, quantize, mount):
    every_family.save("llama", saved)
    add_tensor(saved, "mtp.fc.weight")
    first = shutil.copy(quantize(saved, "f16"), saved.with_name("first.gguf"))
    file = quantize(first, "f16")
    assert_comes_back(file, saved, saved.with_name("shown"))

    words = [LLAMA_CPP / "llama-quantize", first, file, "q8_0"]
    subprocess.run(words, check=True, capture_output=True, timeout=60)
    shown = load_file(mount() / names.folder("m") / "model.safetensors")
    assert shown.keys() == load_file(saved / "model.safetensors").keys() - {"mtp.fc.weight"}
    assert b"has left out tensors of the original" in qfs("inspect", file).stdout


def test_a_file_cut_short_in_its_unlisted_tensors_is_refused(saved, quantize):
    every_family.save("llama", saved)
    add_tensor(saved, "mtp.fc.weight")
    file = quantize(saved, "f16")
    file.write_bytes(file.read_bytes()[:-100])
    assert b"truncated" in qfs("inspect", file, check=False).stderr


@pytest.mark.parametrize("version", [1, 2])
def test_files_of_earlier_versions_open_whole(version, store, mount):
    """They have the original's names, also for an architecture that is now converted."""
    documents = {"config.json": b'{"model_type": "llama"}', "tokenizer.json": b"{}"}
    fields = {f"qfs.carried.{name}": text.decode() for name, text in documents.items()}
    if version == 2:
        documents["extra/table.model"] = fields["qfs.carried.extra/table.model"] = b"\xff\x00"
    fields |= {"qfs.carried": version, "qfs.metadata.author": "someone"}
    tensors = {"model.layers.0.self_attn.q_proj.weight": editing.floats([[1, 2], [3, 4]])}
    editing.File("none", fields, tensors).write(store / "m.gguf")
    folder = mount() / names.folder("m")
    assert json.loads((folder / "config.json").read_text())["model_type"] == "llama"
    del documents["config.json"]
    assert {name: (folder / name).read_bytes() for name in documents} == documents
    with safe_open(folder / "model.safetensors", "pt") as file:
        assert file.metadata()["author"] == "someone"
        assert [file.get_tensor(name).tolist() for name in tensors] == [[[1, 2], [3, 4]]]
