"""--replace and DIR-bf16/: folders as they would be if nothing in them had been quantized."""

import json
import os
import subprocess
import tarfile
from pathlib import Path

import pytest
import torch
from safetensors.torch import load, save

from tests.support import names, synthetic
from tests.support.crashes import can_resend, kill_worker
from tests.support.daemon import wait_until
from tests.support.models import exported, tiny, write_files
from tests.support.mount import qfs, status

FP8 = {"model_type": "x", "quantization_config": {"quant_method": "fp8"}}
CONFIG = json.dumps(FP8).encode()
INDEX = "model.safetensors.index.json"


def quantized(*keys, value=1.0):
    """FP8 with a scale, which a view multiplies out."""
    tensors = {}
    for key in keys or ("l",):
        tensors[f"{key}.weight"] = torch.full((8, 8), value).to(torch.float8_e4m3fn)
        tensors[f"{key}.weight_scale"] = torch.tensor(3.0)
    return bytes(save(tensors))


def write_llama(path, kind, layers=1):
    shapes = {"token_embd.weight": (64, 256), "output_norm.weight": (256,)}
    matrices = ("attn_q", "attn_k", "attn_v", "attn_output", "ffn_gate", "ffn_up", "ffn_down")
    layer = dict.fromkeys(matrices, (256, 256)) | dict.fromkeys(("attn_norm", "ffn_norm"), (256,))
    shapes |= {f"blk.{i}.{key}.weight": s for i in range(layers) for key, s in layer.items()}
    fields = {"block_count": layers, "context_length": 64, "attention.head_count": 4}
    fields |= {"embedding_length": 256, "feed_forward_length": 256}
    fields |= {"attention.layer_norm_rms_epsilon": 1e-5}
    path.parent.mkdir(parents=True, exist_ok=True)
    synthetic.write_gguf(path, kind, shapes, architecture="llama", fields=fields)


def contents(folder):
    files = (path for path in folder.rglob("*") if path.is_file())
    return {str(path.relative_to(folder)): path.read_bytes() for path in files}


def listing(folder):
    """Each name must also be what a look-up finds."""
    entries = {entry.name: entry.inode() for entry in os.scandir(folder)}
    assert entries == {name: (folder / name).stat().st_ino for name in entries}
    return set(entries)


def sharded(count=3):
    files = {f"model-{i + 1:05}-of-{count:05}.safetensors": f"l{i}" for i in range(count)}
    ends = (".weight", ".weight_scale")
    index = {"weight_map": {key + end: file for file, key in files.items() for end in ends}}
    parts = {file: quantized(key, value=i + 1) for i, (file, key) in enumerate(files.items())}
    return parts | {INDEX: json.dumps(index).encode(), "config.json": CONFIG}


def test_a_checkpoint_has_its_view_and_a_clean_config_and_all_else_as_it_is(store, mount):
    kept = {"README.md": b"r", ".gitattributes": b"g", "vocab.json": b"{", "onnx/m.onnx": b"o"}
    kept |= {"mimi.safetensors": tiny(dtype=torch.float32), "notes.txt": b"n"}
    files = {"model.safetensors": quantized(), "config.json": CONFIG, "params.json": CONFIG}
    write_files(store, kept | files | {"quant_log.csv": b"", INDEX: sharded()[INDEX]})
    point = mount("--replace")
    assert listing(point) == {name.partition("/")[0] for name in kept | files}
    assert not (point / INDEX).exists()
    assert not (point / "quant_log.csv").exists()
    shown = contents(point)
    assert {name: shown[name] for name in kept} == kept
    assert load(shown["model.safetensors"])["l.weight"].tolist() == [[3] * 8] * 8
    assert json.loads(shown["params.json"]) == {"model_type": "x"}
    assert shown["config.json"] == (point / names.folder("model") / "config.json").read_bytes()
    assert b"quant" not in shown["config.json"]


@pytest.mark.parametrize("dtype", [torch.bfloat16, torch.float16, torch.float32])
def test_a_plain_model_is_unchanged(store, mount, dtype):
    files = {"model.safetensors": tiny(dtype=dtype), "config.json": b'{"dtype":"float32"}'}
    index = b'{"weight_map": {"w": "odd.safetensors"}}'
    write_files(store, files | {f"sub/{INDEX}": index, "sub/odd.safetensors": tiny(dtype=dtype)})
    assert contents(mount("--replace")) == contents(store)


def test_a_plain_model_stays_the_one_that_loaders_find(store, mount):
    files = {"model.safetensors": tiny(), "config.json": b'{"model_type": "llama"}'}
    write_files(store, files)
    write_llama(store / "m-Q8_0.gguf", "Q8_0")
    point = mount("--replace")
    assert listing(point) == {*files, names.folder("m-Q8_0")}
    assert {name: (point / name).read_bytes() for name in files} == files


def test_weights_of_another_name_get_the_one_that_loaders_expect(store, mount):
    write_files(store, {"gptq_model-4bit.safetensors": quantized(), "config.json": CONFIG})
    point = mount("--replace")
    assert listing(point) == {"model.safetensors", "config.json"}
    assert (point / "model.safetensors").samefile(point / "gptq_model-4bit.safetensors")


def test_a_sharded_source_stays_sharded(store, mount):
    write_files(store, sharded())
    point = mount("--replace")
    index = json.loads((point / INDEX).read_text())
    shards = set(index["weight_map"].values())
    assert len(shards) == 3
    assert listing(point) == {*shards, INDEX, "config.json"}
    assert not (point / "model.safetensors").exists()
    found = {key: file for file in shards for key in load((point / file).read_bytes())}
    assert found == index["weight_map"]
    assert index["metadata"]["total_size"] == 3 * 128
    for i in range(3):
        tensors = load((point / found[f"l{i}.weight"]).read_bytes())
        assert tensors[f"l{i}.weight"].tolist() == [[3 * (i + 1)] * 8] * 8
    assert listing(mount() / names.folder("model")) == {"model.safetensors", "config.json"}


def test_the_most_precise_quantization_is_the_default_and_each_is_reachable(store, mount):
    kinds = {"a": "Q4_K", "b": "Q8_0", "c": "Q6_K"}
    for label, kind in kinds.items():
        write_llama(store / f"{label}.gguf", kind)
    projector = {"mm.0.weight": (256, 256)}
    synthetic.write_gguf(store / "mmproj.gguf", "Q8_0", projector, architecture="clip")
    point = mount("--replace")
    folders = {names.folder(label) for label in (*kinds, "mmproj")}
    assert listing(point) == {"model.safetensors", "config.json", *folders}
    assert (point / "model.safetensors").read_bytes() == exported(store / "b.gguf")
    for label in kinds:
        weights = point / names.folder(label) / "model.safetensors"
        assert weights.read_bytes() == exported(store / f"{label}.gguf")
        assert weights.samefile(point / f"{label}.safetensors")
        assert not (point / f"{label}.gguf").exists()


def test_a_repository_may_have_a_subfolder_for_each_quantization(store, mount):
    for kind in ("Q4_K", "Q8_0"):
        write_llama(store / f"snapshots/abc/{kind}/m-{kind}.gguf", kind)
    write_llama(store / "snapshots/abc/draft/other.gguf", "Q8_0", layers=2)
    top = mount("--replace") / "snapshots/abc"
    assert listing(top) == {"model.safetensors", "config.json", "Q4_K", "Q8_0", "draft"}
    assert (top / "model.safetensors").samefile(top / "Q8_0/model.safetensors")
    assert (top / "config.json").read_bytes() == (top / "Q8_0/config.json").read_bytes()


def test_different_models_in_one_folder_have_no_default(store, mount):
    write_llama(store / "one.gguf", "Q8_0")
    write_llama(store / "two.gguf", "Q4_K", layers=2)
    expected = {"one.safetensors", "two.safetensors", names.folder("one"), names.folder("two")}
    assert listing(mount("--replace")) == expected


def test_single_file_checkpoints_keep_their_names(store, mount):
    synthetic.write_model(store, "flux-Q4_K", "Q4_K", {"img_in.weight": (8, 256)})
    unscaled = bytes(save({"w": torch.ones(8, 8).to(torch.float8_e4m3fn)}))
    write_files(store, {"wan.SFT": quantized(), "t5.safetensors": unscaled})
    write_files(store, {"vae.safetensors": tiny()})
    sources = {"flux-Q4_K.safetensors": "flux-Q4_K.gguf"}
    sources |= {name: name for name in ("wan.SFT", "t5.safetensors")}
    expected = {name: exported(store / source) for name, source in sources.items()}
    point = mount("--replace")
    assert {name: (point / name).read_bytes() for name in sources} == expected
    assert contents(point) == expected | {"vae.safetensors": tiny()}


def test_side_files_of_a_collection_are_the_same_at_every_look_up(store, mount):
    sidecars = {f"{i}.json": CONFIG for i in range(3)} | {"quant_log.csv": b""}
    write_files(store / "quantized", sidecars | {"a.safetensors": quantized()})
    write_files(store / "plain", sidecars | {"a.safetensors": tiny()})
    point = mount("--replace")
    for i in range(3):
        assert json.loads((point / f"quantized/{i}.json").read_text()) == {"model_type": "x"}
        assert (point / f"plain/{i}.json").read_bytes() == CONFIG
    assert not (point / "quantized/quant_log.csv").exists()
    assert (point / "plain/quant_log.csv").exists()


@pytest.mark.parametrize(
    "files",
    [
        {"model.safetensors": quantized()[:-1]},
        {"model.gguf": b"GGUF"},
        {name: part for name, part in sharded().items() if "00002" not in name},
        sharded() | {INDEX: b"{"},
    ],
)
def test_a_broken_model_shows_its_error_and_none_of_its_bytes(store, mount, files):
    write_files(store, files | {"config.json": CONFIG})
    point = mount("--replace")
    assert not any((point / name).exists() for name in files if name != "config.json")
    assert listing(point) == {"config.json", names.error("model")}
    assert "model" in (point / names.error("model")).read_text()


def test_a_part_of_a_model_is_not_given_to_loaders(store, mount):
    config = json.dumps(FP8 | {"num_hidden_layers": 2}).encode()
    write_files(store, {"model.safetensors": quantized("model.layers.0.a"), "config.json": config})
    point = mount("--replace")
    assert listing(point) == {"config.json", names.UNLOADABLE}
    assert not (point / "model.safetensors").exists()


def test_a_new_file_is_never_shown_quantized_and_changes_follow(store, mount):
    write_files(store, {"x.safetensors": tiny()})
    point = mount("--replace")
    for name in ("x.safetensors", "y.safetensors"):
        assert "x.safetensors" in listing(point)
        write_files(store, {"new": quantized()})
        (store / "new").rename(store / name)

        def is_view(name=name):
            shown = (point / name).read_bytes() if (point / name).exists() else None
            assert shown != quantized()
            return shown == exported(store / name)

        wait_until(is_view)
    with (point / "x.safetensors").open("rb") as held:
        (store / "x.safetensors").unlink()
        wait_until(lambda: listing(point) == {"y.safetensors"})
        assert held.read() == exported(store / "y.safetensors")


def test_the_hub_cache_loses_only_the_notes_that_would_be_false(store, mount):
    for repository, weights in (("q", quantized()), ("plain", tiny())):
        notes = {"trees/abc.json": b"{}", ".no_exist/abc/model.safetensors": b""}
        write_files(store / repository, notes | {"blobs/1": weights, "refs/main": b"abc"})
        (store / repository / "snapshots/abc/unet").mkdir(parents=True)
        (store / repository / "snapshots/abc/unet/model.safetensors").symlink_to("../../../blobs/1")
    point = mount("--replace")
    assert contents(point / "plain") == contents(store / "plain")
    weights = "snapshots/abc/unet/model.safetensors"
    assert set(contents(point / "q")) == {"blobs/1", "refs/main", weights}
    assert (point / "q" / weights).read_bytes() == exported(store / "q" / weights)


@pytest.fixture
def pipeline(store):
    diffusers = json.dumps(FP8 | {"_diffusers_version": "0"}).encode()
    files = {"model_index.json": b"{}", "vae/diffusion_pytorch_model.safetensors": tiny()}
    files |= {
        "unet/config.json": diffusers,
        "unet/diffusion_pytorch_model.safetensors": quantized(),
    }
    write_files(store / "p", files | {f"text/{name}": part for name, part in sharded().items()})
    write_files(store, {"other/a.txt": b""})


@pytest.mark.usefixtures("pipeline")
def test_a_pipeline_has_its_twin_beside_it(store, mount):
    point = mount()
    assert listing(point) == {"p", names.folder("p"), "other"}
    assert not (point / names.folder("other")).exists()
    shown = contents(point / names.folder("p"))
    assert shown == contents(mount("--replace") / "p")
    assert shown.keys() == contents(store / "p").keys()
    weights = "unet/diffusion_pytorch_model.safetensors"
    assert shown[weights] == exported(store / "p" / weights)
    assert shown["vae/diffusion_pytorch_model.safetensors"] == tiny()


@pytest.mark.usefixtures("pipeline")
def test_a_twin_in_another_float_type_converts_only_what_is_quantized(store, mount):
    shown = contents(mount("--dtype", "f32") / "p-f32")
    assert shown == contents(mount("--dtype", "f32", "--replace") / "p")
    weights = load(shown["unet/diffusion_pytorch_model.safetensors"])["l.weight"]
    assert (weights.dtype, weights.tolist()) == (torch.float32, [[3] * 8] * 8)
    assert json.loads(shown["text/config.json"])["dtype"] == "float32"
    assert shown["vae/diffusion_pytorch_model.safetensors"] == tiny()


@pytest.mark.skipif(not can_resend(), reason="the kernel cannot repeat requests")
@pytest.mark.usefixtures("pipeline")
@pytest.mark.parametrize(("options", "name"), [(["--replace"], "p"), ([], names.folder("p"))])
def test_a_twin_outlives_the_worker(mount, options, name):
    point = mount(*options)
    expected = contents(mount(*options) / name)
    unopened = {path: os.open(point / name / path, os.O_PATH) for path in expected}
    folder = os.open(point / name / "text", os.O_RDONLY)
    kill_worker(point)
    assert INDEX in os.listdir(folder)
    assert {p: Path(f"/proc/self/fd/{fd}").read_bytes() for p, fd in unopened.items()} == expected
    for descriptor in (*unopened.values(), folder):
        os.close(descriptor)


@pytest.mark.parametrize("marker", ["config.json", "adapter_config.json", "params.json"])
def test_an_ordinary_mount_lists_no_more_weights_in_a_checkpoint(store, mount, marker):
    write_files(store, {"model.safetensors": quantized(), marker: b"{}"})
    point = mount()
    assert listing(point) == {"model.safetensors", marker, names.folder("model")}
    assert (point / names.view("model")).read_bytes() == exported(store / "model.safetensors")


def test_tar_copies_a_view_once(model, mount, tmp_path):
    subprocess.run(["tar", "-cf", tmp_path / "t", "-C", mount(), "."], check=True, timeout=60)
    with tarfile.open(tmp_path / "t") as archive:
        sizes = [member.size for member in archive if member.name.endswith(".safetensors")]
    assert sorted(sizes) == [0, len(exported(model))]


def test_warm_reads_the_views_and_no_plain_file(store, mount):
    write_files(store, sharded() | {"plain.safetensors": tiny()})
    point = mount("--replace")
    qfs("warm", point)
    shards = sum(path.stat().st_size for path in point.glob("model-*.safetensors"))
    assert status(point)["served_bytes"] == shards
