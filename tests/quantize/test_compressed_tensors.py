"""fp8, int8, w4a16, nvfp4 and mxfp4 against compressed-tensors and transformers."""

import json
import os
import re
import sys

import pytest
import torch
import transformers
from huggingface_hub import snapshot_download
from safetensors import safe_open
from safetensors.torch import load, load_file, save_file

from tests.quantize.test_command import failure
from tests.schemes.test_real_model import LIBRARY
from tests.support import names
from tests.support.mount import ROOT, qfs
from tests.support.real_model import MODEL, run
from tests.support.tensors import assert_same

KINDS = ["fp8", "int8", "w4a16", "nvfp4", "mxfp4"]
CAUSAL = "AutoModelForCausalLM"
SMALL = {"hidden_size": 128, "intermediate_size": 256, "num_attention_heads": 4, "vocab_size": 96}
SMALL |= {"num_hidden_layers": 1, "pad_token_id": 0, "bos_token_id": 1, "eos_token_id": 2}
TEXT = SMALL | {"num_key_value_heads": 2, "head_dim": 32}


def write(source, kind, folder, *options, env=None):
    command = ["quantize", source, "--type", kind, "-o", folder, "--json", *options]
    return json.loads(qfs(*command, env=env).stdout)


def settings_of(folder):
    return json.loads((folder / "config.json").read_text())["quantization_config"]


def folder_of(tensors, folder, **config):
    folder.mkdir()
    save_file(tensors, folder / "model.safetensors")
    (folder / "config.json").write_text(json.dumps({"model_type": "llama"} | config))
    return folder


def ask_library(jobs):
    if not LIBRARY.exists():
        pytest.skip(f"{LIBRARY} is missing: tests/schemes/setup.sh installs it")
    module = "tests.quantize.compressed_library"
    run(sys.executable, "-m", module, json.dumps(jobs, default=str), PYTHONPATH=f"{LIBRARY}:{ROOT}")


def results_of(job):
    with safe_open(job["results"], "pt") as file:
        assert json.loads(file.metadata()["faults"]) == {}
    return load_file(job["results"])


def job_for(source, kind, folder, *options, loader=CAUSAL):
    write(source, kind, folder, *options)
    return {"folder": folder, "loader": loader, "results": folder.with_suffix(".results")}


def assert_loads_as_mounted(job, mount):
    point = mount(source=job["folder"])
    loader = getattr(transformers, job["loader"])
    mounted = loader.from_pretrained(point / names.folder("model")).state_dict()
    results = results_of(job)
    assert_same({name: results[f"ours.{name}"] for name in mounted}, mounted)


def assert_beats_rounding(job):
    results = results_of(job)
    errors = {}
    for name, weight in load_file(job["source"] / "model.safetensors").items():
        if "_proj" in name:
            errors[name] = [
                (results[f"{side}.{name}"].double() - weight).square().sum().item()
                for side in ("ours", "theirs")
            ]
    assert all(0 < ours <= theirs for ours, theirs in errors.values()), errors
    ours, theirs = map(sum, zip(*errors.values(), strict=True))
    print(f"{job['folder'].name}: {(ours / theirs) ** 0.5:.3f} of the library's error")


def small_llama(draws, folder):
    """Each layer's matrices are filled with one of the `draws`."""
    config = transformers.LlamaConfig(**TEXT | {"num_hidden_layers": len(draws)})
    model = transformers.LlamaForCausalLM(config)
    for layer, draw in zip(model.model.layers, draws, strict=True):
        matrices = [weight for weight in layer.parameters() if weight.ndim == 2]
        parts = draw.flatten()[: sum(map(torch.numel, matrices))].split(
            [matrix.numel() for matrix in matrices]
        )
        for matrix, part in zip(matrices, parts, strict=True):
            matrix.data = part.reshape(matrix.shape).clone()
    model.bfloat16().save_pretrained(folder)
    return folder


@pytest.fixture(scope="module")
def llama(weights, tmp_path_factory):
    return small_llama(weights.values(), tmp_path_factory.mktemp("llama"))


@pytest.fixture(scope="module")
def jobs(llama, tmp_path_factory):
    """One process answers for all, as the library takes long to import."""
    top = tmp_path_factory.mktemp("compressed")
    made = {kind: job_for(llama, kind, top / kind) | {"source": llama} for kind in KINDS}
    made["groups of 32"] = job_for(llama, "w4a16", top / "32", "--group-size", "32")
    made["groups of 32"]["source"] = llama
    made["kept"] = job_for(llama, "nvfp4", top / "kept", "--keep", "*.1.self_attn.k_proj.*")
    ask_library(list(made.values()))
    return made


@pytest.mark.parametrize("case", [*KINDS, "groups of 32", "kept"])
def test_the_library_decodes_what_the_mount_shows(jobs, mount, case):
    assert_loads_as_mounted(jobs[case], mount)


@pytest.mark.parametrize("case", [*KINDS, "groups of 32"])
def test_no_matrix_is_worse_than_the_library_s(jobs, case):
    assert_beats_rounding(jobs[case])


@pytest.mark.slow
@pytest.mark.parametrize("kind", KINDS)
def test_a_whole_published_model(tmp_path, mount, kind):
    source = tmp_path / "source"
    source.symlink_to(snapshot_download(MODEL, allow_patterns=["config.json", "model.safetensors"]))
    job = job_for(source, kind, tmp_path / kind) | {"source": source}
    ask_library([job])
    assert_beats_rounding(job)
    assert_loads_as_mounted(job, mount)


EXPERTS = TEXT | {"num_local_experts": 4, "num_experts": 4, "num_experts_per_tok": 2}
TOWER = SMALL | {"image_size": 28, "patch_size": 14}
VISION = {"text_config": TEXT | {"model_type": "llama"}, "vision_config": TOWER}
FAMILIES = {
    "mixtral": (CAUSAL, EXPERTS),
    "qwen2_moe": (
        CAUSAL,
        EXPERTS | {"moe_intermediate_size": 128, "shared_expert_intermediate_size": 128},
    ),
    "gpt_oss": (CAUSAL, EXPERTS),
    "gpt_neox": (CAUSAL, SMALL),
    "starcoder2": (CAUSAL, TEXT),
    "opt": (CAUSAL, SMALL | {"ffn_dim": 256}),
    "phi3": (CAUSAL, TEXT),
    "bert": ("AutoModelForMaskedLM", SMALL),
    "llava": ("AutoModelForImageTextToText", VISION),
    "gemma3": (
        "AutoModelForImageTextToText",
        VISION | {"text_config": TEXT, "mm_tokens_per_image": 4},
    ),
}


@pytest.mark.slow
@pytest.mark.parametrize("family", FAMILIES)
def test_other_families_load(tmp_path, mount, family):
    loader, sizes = FAMILIES[family]
    config = transformers.AutoConfig.for_model(family, **sizes)
    getattr(transformers, loader).from_config(config).bfloat16().save_pretrained(tmp_path / "m")
    # The report's note tells of the two types whose experts transformers cannot load.
    kinds = set(KINDS) - ({"int8", "nvfp4"} if family in ("mixtral", "qwen2_moe") else set())
    jobs = [
        job_for(tmp_path / "m", kind, tmp_path / kind, "--keep", "*.o_proj.*", loader=loader)
        for kind in sorted(kinds)
    ]
    ask_library(jobs)
    for job in jobs:
        assert_loads_as_mounted(job, mount)


@pytest.mark.parametrize("kind", KINDS)
def test_the_bytes_are_the_same_on_any_cpu_and_threads(llama, tmp_path, kind):
    write(llama, kind, tmp_path / "a", "--threads", "1", env={"QFS_CPU": "scalar"})
    write(llama, kind, tmp_path / "b", "--threads", "7")
    first, second = ((tmp_path / name / "model.safetensors").read_bytes() for name in "ab")
    assert first == second


@pytest.mark.parametrize("kind", KINDS)
def test_the_report_has_the_error_of_the_view_at_any_shape_and_size(tmp_path, kind):
    shapes = [(3, 32), (700, 96), (2, 40 * 1024), (1, 128 * 1024)]
    shapes += [(1001, 37), (5, 1)] if kind in ("fp8", "int8") else []
    for index, size in enumerate([1, 1e-30, 1e30]):
        weights = {f"m{i}.weight": torch.randn(shape) * size for i, shape in enumerate(shapes)}
        weights["m1.weight"][5] = 0
        weights["zero.weight"] = torch.zeros(4, 32)
        output = tmp_path / f"out{index}"
        report = write(folder_of(weights, tmp_path / f"in{index}"), kind, output)
        view = load(qfs("export", output / "model.safetensors", "--dtype", "f32", "-o", "-").stdout)
        noise = sum((view[name].double() - weights[name]).square().sum() for name in weights)
        error = (noise / sum(weight.double().square().sum() for weight in weights.values())).sqrt()
        assert report["tensors_quantized"] == len(weights)
        assert report["relative_error"] == pytest.approx(error.item(), rel=1e-4)
        assert error < (0.03 if kind in ("fp8", "int8") else 0.12)
        assert not view["zero.weight"].any()


def test_layers_that_vllm_joins_share_a_global_scale(tmp_path):
    joined = [["a.q_proj", "a.k_proj", "a.v_proj"], ["a.gate_proj", "a.up_proj"], ["b.q_proj"]]
    joined += [["a.experts.0.w1", "a.experts.0.w3"], ["a.experts.1.w1"], ["a.o_proj"]]
    weights = {f"{name}.weight": torch.randn(1100, 64) for team in joined for name in team}
    write(folder_of(weights, tmp_path / "in"), "nvfp4", tmp_path / "out")
    stored = load_file(tmp_path / "out" / "model.safetensors")
    for team in joined:
        largest = max(weights[f"{name}.weight"].abs().max() for name in team)
        for name in team:
            assert stored[f"{name}.weight_global_scale"] == torch.tensor(448.0 * 6) / largest


@pytest.mark.parametrize("kind", KINDS)
def test_the_report_tells_of_experts_that_transformers_cannot_load(llama, tmp_path, kind):
    source = folder_of({"l.experts.0.w1.weight": torch.randn(8, 128)}, tmp_path / "in")
    note = write(source, kind, tmp_path / "experts").get("note", "")
    assert ("give it a mount" in note) == (kind in ("int8", "nvfp4"))
    assert "note" not in write(llama, kind, tmp_path / "dense")


def test_what_a_server_cannot_take_is_kept_and_listed(tmp_path):
    spared = ["lm_head", "model.embed_tokens", "l.mlp.gate", "l.router", "vision_tower.fc1"]
    listed = ["l.q_proj", "l.k_proj", "l.narrow"]
    experts = ["l.experts.0.up_proj", "l.experts.1.up_proj", "l.experts.1.down_proj"]
    kept = {f"{name}.weight": torch.randn(8, 64).bfloat16() for name in spared + listed + experts}
    for name in ("l.narrow.weight", "l.experts.1.down_proj.weight"):
        kept[name] = torch.randn(8, 48).bfloat16()
    source = folder_of(kept | {"l.o_proj.weight": torch.randn(8, 64)}, tmp_path / "in")
    report = write(source, "mxfp4", tmp_path / "out", "--keep", "*q_proj*")
    stored = load_file(tmp_path / "out" / "model.safetensors")
    assert report["tensors_quantized"] == 1
    assert_same({name: stored[name] for name in kept}, kept)
    ignored = settings_of(tmp_path / "out")["ignore"]
    patterns = [entry.removeprefix("re:") for entry in ignored if entry.startswith("re:")]
    assert {entry for entry in ignored if not entry.startswith("re:")} == set(listed)
    for name in [*spared, *experts, "l.o_proj"]:
        assert any(re.match(pattern, name) for pattern in patterns) == (name != "l.o_proj")


@pytest.mark.parametrize(
    ("width", "options", "group", "quantized"),
    [(256, [], 128, 2), (576, [], 64, 2), (96, [], 32, 2), (576, ["--group-size", "128"], 128, 1)],
)
def test_w4a16_s_groups_fit_the_model_unless_given(tmp_path, width, options, group, quantized):
    weights = {"a.weight": torch.randn(4, width), "b.weight": torch.randn(4, 256)}
    report = write(folder_of(weights, tmp_path / "in"), "w4a16", tmp_path / "out", *options)
    assert report["tensors_quantized"] == quantized
    scheme = settings_of(tmp_path / "out")["config_groups"]["group_0"]
    assert scheme["weights"]["group_size"] == group


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize(("value", "cause"), [(float("nan"), "NaN"), (3e38, "too large")])
def test_bad_weights_name_their_tensor(tmp_path, store, kind, value, cause):
    weights = {f"{name}.weight": torch.randn(900, 256) for name in ("k_proj", "q_proj", "v_proj")}
    weights["q_proj.weight"][400, 3] = value
    source = folder_of(weights, tmp_path / "in")
    message = failure(source, "--type", kind, "-o", store / "out", "--threads", "5")
    assert 'tensor "q_proj.weight"' in message
    assert cause in message
    assert not os.listdir(store)


def test_a_full_disk_leaves_nothing(llama, store):
    launcher = ["prlimit", "--fsize=90000"]
    message = failure(llama, "--type", "nvfp4", "-o", store / "out", launcher=launcher)
    assert "model.safetensors: cannot write it" in message
    assert not os.listdir(store)


def test_a_model_that_no_loader_would_take_is_refused(tmp_path, store):
    weights = {"h.0.attn.c_attn.weight": torch.randn(32, 96)}
    source = folder_of(weights, tmp_path / "in", model_type="gpt2")
    assert "none to quantize" in failure(source, "--type", "fp8", "-o", store / "out")
    (source / "config.json").unlink()
    assert "config.json, and it has none" in failure(source, "--type", "fp8", "-o", store / "out")
    assert not os.listdir(store)
