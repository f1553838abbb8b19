"""qfs export -o DIR/ writes what a mount shows as X-bf16/, whole or not at all."""

import json
import os
import signal
import subprocess

import pytest
import torch
from safetensors.torch import load, save

from tests.support import names, synthetic
from tests.support.daemon import wait_until
from tests.support.models import exported, tiny, write_files
from tests.support.mount import QFS, TIMEOUT, qfs

CONFIG = {"model_type": "bert", "torch_dtype": "float16"}
SIDE_FILES = {
    "config.json": json.dumps(CONFIG).encode(),
    "tokenizer.json": bytes(range(251)) * 9000,
    "empty.txt": b"",
    "1_Pooling/config.json": b"{}",
    "2_Dense/deep/model.safetensors": tiny(dtype=torch.bfloat16),
}
LEFT_OUT = {".gitattributes": b"", "pytorch_model.bin": b"x", "onnx/model.onnx": b"x"}


def weights(dtype=torch.float16):
    return {f"t{n}": torch.arange(n, n + 65536).remainder(251).to(dtype) for n in range(8)}


def tree(folder):
    """Every name below a folder, with None for a subfolder."""
    assert not any(path.is_symlink() for path in folder.rglob("*"))
    return {
        str(path.relative_to(folder)): None if path.is_dir() else path.read_bytes()
        for path in folder.rglob("*")
    }


@pytest.fixture
def source(store):
    write_files(store, {"model.safetensors": save(weights())} | SIDE_FILES | LEFT_OUT)
    return store


@pytest.fixture
def exports(tmp_path):
    (tmp_path / "exports").mkdir()
    return tmp_path / "exports"


def refusal(model, output, **settings):
    result = qfs("export", model, "-o", output, check=False, **settings)
    assert result.returncode == 1
    return result.stderr.decode()


@pytest.mark.parametrize(
    "fault", [{}, {"RAM": 600_000}, {"NO_TMPFILE": 1}], ids=["whole", "shards", "as on NFS"]
)
def test_it_equals_the_mounts_folder(source, mount, exports, faults, fault):
    env = faults(**fault)
    shown = tree(mount(env=env) / names.folder("model"))
    assert shown.keys() >= SIDE_FILES.keys()
    assert ("model.safetensors.index.json" in shown) == ("RAM" in fault)
    result = qfs("export", source, "-o", f"{exports}/out/", env=env)
    assert result.stdout + result.stderr == b""
    assert os.listdir(exports) == ["out"]
    assert tree(exports / "out") == shown


def test_any_part_names_the_model(store, mount, exports):
    parts = {f"m-0000{n}-of-00002.sft": save({f"t{n}": torch.ones(2).half()}) for n in (1, 2)}
    write_files(store, parts | {"other.sft": tiny()})
    qfs("export", store / "m-00002-of-00002.sft", "-o", f"{exports}/out/")
    assert tree(exports / "out") == tree(mount() / names.folder("m"))


def test_a_pipeline(store, mount, exports):
    pipeline = store / "pipe"
    files = {"model_index.json": b"{}", "scheduler/scheduler_config.json": b"{}"}
    files["vae/diffusion_pytorch_model.safetensors"] = tiny(dtype=torch.bfloat16)
    files["text_encoder/config.json"] = SIDE_FILES["config.json"]
    write_files(pipeline, files)
    source = synthetic.write_model(pipeline / "text_encoder", "model", "int4", {"w": (4, 64)})
    qfs("export", pipeline, "-o", f"{exports}/out/")
    written = tree(exports / "out")
    assert written == tree(mount() / names.folder("pipe"))
    assert written.keys() == tree(pipeline).keys()
    assert written["text_encoder/model.safetensors"] == exported(source)
    assert "-o DIR/" in refusal(pipeline, exports / "file")

    os.truncate(source, source.stat().st_size - 1)
    assert "text_encoder/model.safetensors: " in refusal(pipeline, f"{exports}/broken/")
    assert os.listdir(exports) == ["out"]


def test_another_float_type(source, mount, exports):
    qfs("export", "--dtype", "f32", source, "-o", f"{exports}/out/")
    assert tree(exports / "out") == tree(mount("--dtype", "f32") / "model-f32")


def test_more_files_than_descriptors(source, mount, exports):
    write_files(source, {f"voices/{n % 3}/{n}.txt": b"%d" % n for n in range(320)})
    qfs("export", source, "-o", f"{exports}/out/", launcher=["prlimit", "--nofile=300"])
    assert tree(exports / "out") == tree(mount() / names.folder("model"))


def test_a_plain_model_keeps_its_tensors_and_side_files(store, exports):
    expected = weights(torch.bfloat16)
    write_files(store, {"model.safetensors": save(expected)} | SIDE_FILES)
    qfs("export", store, "-o", f"{exports}/out/")
    written = tree(exports / "out")
    assert written.keys() == tree(store).keys()
    torch.testing.assert_close(load(written["model.safetensors"]), expected, rtol=0, atol=0)
    assert written["tokenizer.json"] == SIDE_FILES["tokenizer.json"]


@pytest.mark.parametrize("named", ["snapshots/abc", "snapshots/abc/model.safetensors", "."])
def test_the_hugging_face_cache_gives_real_files(store, mount, exports, named):
    repository = store / "models--org--name"
    for number, (name, content) in enumerate(({"model.safetensors": tiny()} | SIDE_FILES).items()):
        write_files(repository, {f"blobs/{number}": content, "refs/main": b"abc"})
        link = repository / "snapshots/abc" / name
        link.parent.mkdir(parents=True, exist_ok=True)
        link.symlink_to(os.path.relpath(repository / f"blobs/{number}", link.parent))
    qfs("export", repository / named, "-o", f"{exports}/out/")
    shown = tree(mount() / repository.name / "snapshots/abc" / names.folder("model"))
    assert shown.keys() >= SIDE_FILES.keys()
    assert tree(exports / "out") == shown


@pytest.mark.parametrize("name", [names.folder("model"), "out"])
def test_an_empty_folder_inside_the_source(source, mount, name):
    shown = tree(mount() / names.folder("model"))
    (source / name).mkdir(mode=0o750)
    qfs("export", source, "-o", source / name)
    assert tree(source / name) == shown
    assert (source / name).stat().st_mode & 0o777 == 0o750


def test_a_link_to_an_empty_folder_is_followed(source, exports):
    (exports / "real").mkdir()
    (exports / "link").symlink_to("real")
    qfs("export", source, "-o", f"{exports}/link/")
    assert (exports / "link").is_symlink()
    assert (exports / "real/model.safetensors").is_file()


@pytest.mark.parametrize(
    ("output", "cause"),
    [
        (".", "is not empty"),
        ("1_Pooling/", "is not empty"),
        ("hidden", "is not empty"),
        ("model.safetensors/", "is not a folder"),
    ],
)
def test_nothing_is_overwritten(source, output, cause):
    write_files(source, {"hidden/.keep": b""})
    before = tree(source)
    assert cause in refusal(source, f"{source}/{output}")
    assert tree(source) == before


def test_the_working_directory_is_not_replaced(source, exports):
    assert "name a new folder in it" in refusal(source, ".", launcher=["env", "-C", str(exports)])


def test_a_model_that_would_not_load_fails_with_the_reason(store, mount, exports):
    write_files(store, {"x-001.sft": tiny(), "config.json": b"{}"})
    write_files(store, {"x-002.sft": save({"other": torch.ones(2).half()})})
    reason = (mount() / names.folder("x-002") / names.UNLOADABLE).read_text().splitlines()[0]
    assert reason in refusal(store / "x-002.sft", f"{exports}/out/")
    assert not os.listdir(exports)


def test_a_broken_model_fails_with_its_error(source, mount, exports):
    os.truncate(source / "model.safetensors", 5000)
    problem = (mount() / names.error("model")).read_text()
    assert problem in refusal(source, f"{exports}/out/")
    assert not os.listdir(exports)


@pytest.mark.parametrize(
    ("name", "needs_names"),
    [("SIGKILL", 0), ("SIGINT", 0), ("SIGINT", 1), ("SIGTERM", 1), ("SIGHUP", 1)],
)
def test_a_signal_leaves_nothing(source, exports, faults, name, needs_names):
    number = signal.Signals[name]
    env = faults(DEADLY="tokenizer.json", FROM=1 << 20, SIGNAL=number.value, NO_TMPFILE=needs_names)
    launcher = ["env", "--default-signal"]
    result = qfs("export", source, "-o", f"{exports}/out/", env=env, launcher=launcher, check=False)
    assert (result.returncode, os.listdir(exports)) == (-number, [])


def test_a_signal_removes_the_files_that_had_to_be_named(source, exports, faults):
    write_files(source, {f"voices/{n}.txt": b"" for n in range(260)} | {"voices/last.txt": b"x"})
    env = faults(DEADLY="last.txt", SIGNAL=signal.SIGTERM.value)
    result = qfs("export", source, "-o", f"{exports}/out/", env=env, check=False)
    assert (result.returncode, os.listdir(exports)) == (-signal.SIGTERM, [])


@pytest.mark.parametrize(
    ("changed", "cause", "left"),
    [
        ("store/tokenizer.json", "written to while in use", {}),
        ("exports/out/mine", "is not empty", {"out": None, "out/mine": b"new"}),
    ],
)
def test_a_change_meanwhile(source, exports, faults, tmp_path, changed, cause, left):
    gate = tmp_path / "gate"
    gate.touch()
    env = os.environ | faults(DEADLY="tokenizer.json", FROM=1 << 20, GATE=gate, NO_TMPFILE=1)
    command = [QFS, "export", source, "-o", f"{exports}/out/"]
    with subprocess.Popen(command, env=env, stderr=subprocess.PIPE, text=True) as process:
        try:
            wait_until(lambda: any(path.stat().st_size == 1 << 20 for path in exports.iterdir()))
            (tmp_path / changed).parent.mkdir(exist_ok=True)
            with (tmp_path / changed).open("ab") as file:
                file.write(b"new")
        finally:
            gate.unlink()
        assert cause in process.communicate(timeout=TIMEOUT)[1]
    assert (process.returncode, tree(exports)) == (1, left)


def test_a_full_disk_and_a_mount_point(source, exports):
    command = ["mount", "-t", "tmpfs", "-o", "size=2m", "tmpfs", exports]
    if subprocess.run(command, capture_output=True, timeout=TIMEOUT, check=False).returncode:
        pytest.skip("mounting a small tmpfs needs root")
    try:
        assert "is a mount point" in refusal(source, exports)
        assert "No space left" in refusal(source, f"{exports}/out/")
        assert not os.listdir(exports)
    finally:
        subprocess.run(["umount", exports], timeout=TIMEOUT, check=True)
