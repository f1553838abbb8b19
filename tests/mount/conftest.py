"""Fixtures for the tests of mounts and commands."""

import json
import os
import subprocess
from collections.abc import Callable
from pathlib import Path

import pytest
import torch
from safetensors.torch import load, load_file

from tests.support import handmade, names, synthetic
from tests.support.cpu import LEVELS
from tests.support.daemon import wait_until
from tests.support.faults import Plan, RemoteControl, shared_structure
from tests.support.models import write_files
from tests.support.mount import QFS, qfs, status
from tests.support.tensors import LARGE, Tensors


@pytest.fixture(autouse=True)
def repeatable() -> None:
    torch.manual_seed(0)
    # Tensors here are small, and PyTorch's idle threads would spin on the daemon's cores.
    torch.set_num_threads(1)


@pytest.fixture(params=LEVELS)
def level_env(request: pytest.FixtureRequest) -> dict[str, str]:
    """Runs a test once for each instruction set that this CPU has."""
    return {"QFS_CPU": request.param}


@pytest.fixture
def served(level_env: dict[str, str], mount: Callable[..., Path]) -> Callable[[], Tensors]:
    """served() loads the view of the store's model "m", at each instruction set in turn."""

    def load() -> Tensors:
        point = mount("--device", "cpu", env=level_env)
        assert status(point)["cpu"] == level_env["QFS_CPU"]
        assert not (point / names.error("m")).exists(), (point / names.error("m")).read_text()
        return load_file(point / names.view("m"))

    return load


@pytest.fixture
def model(store: Path) -> Path:
    """The store's m.gguf, whose view is ten blocks long."""
    shapes = {"a.weight": LARGE, "b.weight": LARGE, "norm.weight": (768,), "tail.weight": (3, 256)}
    return synthetic.write_model(store, "m", "Q4_K", shapes)


@pytest.fixture
def refused(store: Path, mount: Callable[..., Path]) -> Callable[..., None]:
    """refused(files, cause) checks that the model "bad" gets an error that harms no other model.

    The error must name `culprit`, by default the first of `files`, and then contain `cause`.
    """

    def check(files: dict[str, bytes], cause: str, culprit: str | None = None) -> None:
        write_files(store / "folder", files)
        write_files(store / "folder", {"good.gguf": handmade.gguf(handmade.gguf_tensor())})
        folder = mount() / "folder"
        expected = {*files, names.error("bad"), "good.gguf", *names.added("good")}
        if "config.json" in files and any(name.endswith(".safetensors") for name in files):
            expected.remove(names.view("good"))
        assert set(os.listdir(folder)) == expected
        assert not (folder / names.view("bad")).exists()
        assert load((folder / names.view("good")).read_bytes())["w"].tolist() == [0] * 8

        [problem] = (folder / names.error("bad")).read_text().splitlines()
        assert problem.startswith(f"folder/{culprit or next(iter(files))}: ")
        assert cause in problem
        assert json.loads(qfs("ls", "--json", store).stdout)[0]["error"] == problem

    return check


@pytest.fixture
def pinning(mount, can_pin):
    """As `mount`, with --pin."""
    del can_pin  # Named so that it skips.
    return lambda glob="m-*", *options, env=None: mount("--pin", glob, *options, env=env)


@pytest.fixture(scope="session")
def is_sanitized():
    return b"san.so" in subprocess.run(["ldd", QFS], capture_output=True, check=False).stdout


@pytest.fixture(scope="session")
def faults(tmp_path_factory, is_sanitized):
    """faults(NAME=value) gives an environment in which qfs fails as faults.c describes."""
    library = tmp_path_factory.mktemp("faults") / "faults.so"
    source = Path(__file__).with_name("faults.c")
    macros = ["-D_GNU_SOURCE", *["-DSANITIZED"] * is_sanitized]
    subprocess.run(["cc", *macros, "-shared", "-fPIC", source, "-o", library], check=True)

    def environment(**settings):
        # AddressSanitizer would insist on being loaded first.
        sanitizer = os.environ["ASAN_OPTIONS"] + ":verify_asan_link_order=0"
        chosen = {f"FAULT_{name}": str(value) for name, value in settings.items()}
        return {"LD_PRELOAD": str(library), "ASAN_OPTIONS": sanitizer, **chosen}

    return environment


@pytest.fixture
def plan(tmp_path):
    return shared_structure(Plan, tmp_path / "plan")


@pytest.fixture
def planned(plan, faults, tmp_path):
    """An environment in which qfs follows `plan`."""
    del plan  # Named so that its file is there.
    return faults(PLAN=tmp_path / "plan")


@pytest.fixture(scope="session")
def remote_program(tmp_path_factory):
    program = tmp_path_factory.mktemp("remote") / "remote_store"
    flags = subprocess.check_output(["pkg-config", "--cflags", "--libs", "fuse3"], text=True)
    source = Path(__file__).with_name("remote_store.c")
    subprocess.run(["cc", "-D_GNU_SOURCE", source, "-o", program, *flags.split()], check=True)
    return program


@pytest.fixture
def control(tmp_path):
    return shared_structure(RemoteControl, tmp_path / "control")


@pytest.fixture
def remote(remote_program, control, store, tmp_path):
    """remote(options) shows the store through remote_store.c, and gives the mount point."""
    del control  # Named so that its file is there.
    started = []

    def start(options="ro", point=tmp_path / "remote", backing=store, **traits):
        point.mkdir(exist_ok=True)
        command = [remote_program, "-f", "-o", f"max_threads=64,{options}", point]
        settings = {"BACKING": str(backing), "CONTROL": str(tmp_path / "control")}
        started.append((subprocess.Popen(command, env=settings | traits), point))
        wait_until(point.is_mount)
        return point

    yield start
    for process, point in started:
        subprocess.run(["fusermount3", "-quz", point], check=False)
        process.kill()
        process.wait()
