"""Times whole fills on each device, with two cores and with all. Without FUSE, it times exports.

Usage: python -m tests.gpu.bench_fills [FORMAT:GB...]
"""

import json
import os
import shutil
import sys
import tempfile
from functools import partial
from pathlib import Path

from tests.bench.measure import race, timed
from tests.gpu.check_models import can_mount, write_model
from tests.support import synthetic
from tests.support.daemon import awaiting_exit
from tests.support.mount import mounted, qfs

USUAL = ("int4:0.5", "int4:16", "turbo2bit:16", "gptq4-act-order:16", "gpt-oss-mxfp4:4")
DEVICES = ("cpu", "auto", "cuda")
ROUNDS = 3


def _shapes(name: str, gigabytes: float) -> synthetic.Shapes:
    """As many layers as it takes, with the widths of Llama 3 8B or of gpt-oss's experts."""
    hidden, wide = (2880, 5760) if name.startswith("gpt-oss") else (4096, 14336)
    layers = round(gigabytes * 1e9 / (hidden * (5 * hidden + 6 * wide)))
    shapes = synthetic.llama_shapes(max(layers, 1), hidden, wide, 1)
    return {key: shape for key, shape in shapes.items() if key.startswith("model.layers.")}


def _fill(model: Path, device: str) -> float:
    """The time that an opener waits. With `cuda`, the card has been opened before."""
    if not can_mount():
        return timed(partial(qfs, "export", "--device", device, model, "-o", os.devnull))
    point = model.parent.with_name("mnt")
    with mounted(model.parent, point, ["--device", device, "--pin", "*"]), awaiting_exit(point):
        seconds = timed(lambda: (point / "m-bf16.safetensors").open("rb").close())
        qfs("unmount", point)
    return seconds


def main(cases: list[str]) -> None:
    every_core = sorted(os.sched_getaffinity(0))
    print(f"{'':24}{'cores':>6}{'cpu GB/s':>10}{'auto':>8}{'cuda':>8}", flush=True)
    with tempfile.TemporaryDirectory() as work:
        for case in cases:
            name, gigabytes = case.split(":")
            shapes = _shapes(name, float(gigabytes))
            model = write_model(Path(work) / name, name, shapes)
            size = json.loads(qfs("inspect", "--json", model).stdout)["view_bytes"]
            for cores in (every_core[:2], every_core):
                os.sched_setaffinity(0, cores)
                times = race({device: partial(_fill, model, device) for device in DEVICES}, ROUNDS)
                cpu = times.pop("cpu").median
                ratios = "".join(f"{cpu / timing.median:7.2f}x" for timing in times.values())
                print(f"{case:24}{len(cores):6}{size / cpu / 1e9:10.1f}{ratios}", flush=True)
            shutil.rmtree(model.parent)


if __name__ == "__main__":
    main(sys.argv[1:] or list(USUAL))
