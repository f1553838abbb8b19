"""What the load benchmarks time, and the state of memory that they start from."""

import contextlib
import json
import mmap
import os
import subprocess
import tempfile
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from pathlib import Path

import torch
from safetensors.torch import load_file

from tests.bench.measure import Contestant, Settings, evict, preload, timed, touch_memory
from tests.schemes.layouts import every_layout
from tests.support import names, synthetic
from tests.support.confined import become_guest, in_child
from tests.support.daemon import awaiting_exit, machine_bytes
from tests.support.mount import QFS, mounted, qfs

FORMATS = ("int4", "turbo2bit", "nf4", "Q4_K_M")
SIZES = {
    "0.3": synthetic.llama_shapes(layers=9, hidden=1024, feed_forward=3584, vocabulary=12007),
    "2": synthetic.llama_shapes(layers=16, hidden=2048, feed_forward=7168, vocabulary=32003),
    "6": synthetic.llama_shapes(layers=26, hidden=3072, feed_forward=9216, vocabulary=32003),
    "16": synthetic.personaplex_shapes(),
}
Reading = Callable[[Path], object]


def write_model(folder: Path, name: str, shapes: synthetic.Shapes) -> Path:
    """In any format, and in a new folder, as some come with a config."""
    folder.mkdir(parents=True)
    if name not in every_layout():
        return synthetic.write_model(folder, "m", name, shapes)
    # GPTQ and AWQ have no quantized embedding, and pack rows in eights.
    layers = {key: shape for key, shape in shapes.items() if key.startswith("model.layers.")}
    synthetic.write_safetensors(folder / "m.safetensors", every_layout()[name], layers)
    return folder / "m.safetensors"


def view_size(model: Path, dtype: str = "bf16") -> int:
    return int(json.loads(qfs("inspect", "--json", "--dtype", dtype, model).stdout)["view_bytes"])


def load(path: Path) -> None:
    """Loads with safetensors, and touches every byte on all of PyTorch's threads."""
    for tensor in load_file(path).values():
        is_whole_words = (tensor.nbytes | tensor.data_ptr()) % 8 == 0
        tensor.view(-1).view(torch.int64 if is_whole_words else torch.uint8).sum()


def read_direct(path: Path) -> None:
    fd = os.open(path, os.O_RDONLY | os.O_DIRECT)
    with mmap.mmap(-1, 16 << 20, mmap.MAP_PRIVATE) as buffer:
        while os.readv(fd, [buffer]) == len(buffer):
            pass
    os.close(fd)


def export_on_one_core(model: Path, *options: str) -> float:
    command = [
        str(QFS),
        "export",
        "--device",
        "cpu",
        "--threads",
        "1",
        *options,
        str(model),
        "-o",
        "-",
    ]
    return timed(partial(subprocess.run, command, stdout=subprocess.DEVNULL, check=True))


def time_reading(reading: Reading, path: Path, size: int) -> float:
    torch.zeros(1 << 20, dtype=torch.int64).sum()
    if reading is not read_direct:
        # A cold source takes memory too. Touching more than is free would evict a cached one.
        touch_memory(min(2 * size, max(size + (1 << 30), machine_bytes("MemFree") - (1 << 29))))
    return timed(partial(reading, path))


@contextlib.contextmanager
def fresh_mount(store: Path, options: Sequence[str] = ()) -> Iterator[Path]:
    """Its memory is free again on leaving."""
    with (
        tempfile.TemporaryDirectory() as folder,
        contextlib.ExitStack() as daemon,
        mounted(store, Path(folder), options) as point,
    ):
        daemon.enter_context(awaiting_exit(point))
        yield point


def through_mount(
    model: Path,
    reading: Reading = load,
    options: Sequence[str] = (),
    cold: bool = False,
    guest: bool = False,
    dtype: str = "bf16",
) -> Contestant:
    size = view_size(model, dtype)

    def run() -> float:
        if guest:
            become_guest()
        with fresh_mount(model.parent, [*options, "--dtype", dtype]) as point:
            (evict if cold else preload)(model)
            return time_reading(reading, point / names.view(model.stem, dtype), size)

    return partial(in_child, run)


def from_disk(plain: Path) -> Contestant:
    def run() -> float:
        evict(plain)
        seconds = time_reading(load, plain, plain.stat().st_size)
        evict(plain)
        return seconds

    return partial(in_child, run)


def constant_bytes(settings: Settings, plain: Path, reading: Reading) -> Contestant:
    def run() -> float:
        with tempfile.TemporaryDirectory() as point:
            program = settings.build / "tests" / "bench" / "bench_constant"
            subprocess.run([program, plain, point], check=True)
            try:
                return time_reading(reading, Path(point) / plain.name, plain.stat().st_size)
            finally:
                subprocess.run(["fusermount3", "-uz", point], check=True)

    return partial(in_child, run)
