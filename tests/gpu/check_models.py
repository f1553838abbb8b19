"""Holds whole models from a card against the CPU's: exported, read through a mount, and pinned.

Usage: python -m tests.gpu.check_models [LAUNCHER...], where the launcher runs each export.
"""

import filecmp
import os
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

from tests.schemes.layouts import described, every_layout
from tests.support import synthetic
from tests.support.loader import loaded, mapped
from tests.support.mount import ROOT, mounted, qfs, status

# Larger than a share of the card's, and no multiple of a job.
SHAPES = {"model.layers.0.mlp.down_proj.weight": (8320, 4352), "model.layers.0.norm.weight": (77,)}
SMALL_SHAPES = {"model.layers.0.mlp.down_proj.weight": (2176, 2304)}
FORMATS = ("int4", "turbo2bit", "nf4", "Q4_K", "Q6_K", "IQ2_XS")
# Together they take every kind of step.
WITH_STEPS = ("gptq4-act-order", "awq4", "gpt-oss-mxfp4", "rotated", "convrot")


def can_mount() -> bool:
    return os.geteuid() == 0 and Path("/dev/fuse").exists()


def write_model(folder: Path, name: str, shapes: synthetic.Shapes) -> Path:
    layout = (every_layout() | {"rotated": described.ROTATED}).get(name)
    folder.mkdir()
    if not layout:
        return synthetic.write_model(folder, "m", name, shapes)
    synthetic.write_safetensors(folder / "m.safetensors", layout, shapes)
    return folder / "m.safetensors"


def _models(work: Path, only_steps: bool) -> Iterator[Path]:
    for name in (*FORMATS, *every_layout(), "rotated"):
        if name in WITH_STEPS or not only_steps:
            is_small = name == "rotated" or only_steps
            yield write_model(work / name, name, SMALL_SHAPES if is_small else SHAPES)
    for path in sorted(ROOT.glob("tests/schemes/fixtures/*/*/model.safetensors")):
        if path.parent.name in WITH_STEPS:
            yield path


def _check_export(model: Path, dtype: str, work: Path, launcher: list[str]) -> None:
    """Leaves the CPU's export in `work`."""
    export = ("export", model, "--dtype", dtype)
    qfs(*export, "--device", "cpu", "-o", work / "cpu")
    log = qfs(*export, "--device", "cuda", "-o", work / "card", launcher=launcher).stderr
    assert not log, f"the card gave up on {model}: {log!r}"
    assert filecmp.cmp(work / "cpu", work / "card", shallow=False), f"{model} differs as {dtype}"


def _check_mount(model: Path, expected: Path, point: Path) -> None:
    for options in (["--no-pin"], ["--pin", "*"]):
        with mounted(model.parent, point, ["--device", "cuda", *options]):
            with loaded(point / f"{model.stem}-bf16.safetensors") as view, mapped(expected) as want:
                assert view[:] == want[:], f"{model} differs with {options}"
            counters = status(point)
        assert counters["device"].startswith("cuda"), counters
    assert counters["gpu_decoded_bytes"] > 0, counters


def main(launcher: list[str]) -> None:
    if not can_mount():
        print("skipped the mounts: they need root and /dev/fuse")
    with tempfile.TemporaryDirectory() as folder:
        work = Path(folder)
        for model in _models(work, only_steps=bool(launcher)):
            for dtype in ("f32", "f16", "bf16")[2 * bool(launcher) :]:
                _check_export(model, dtype, work, launcher)
            if can_mount() and not launcher and model.parent.name in (*FORMATS[:2], *WITH_STEPS):
                _check_mount(model, work / "cpu", work / "mnt")
            print(f"{model.parent.name}: equal", flush=True)


if __name__ == "__main__":
    main(sys.argv[1:])
