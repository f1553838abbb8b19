"""PersonaPlex 7B with generated weights: up to 4.7 GB on disk, and a view of 16.7 GB."""

import math
import os
import random

import pytest
import torch
from safetensors.torch import load_file

from tests.support import names, oracle_bnb, synthetic
from tests.support import oracle_personaplex as personaplex
from tests.support.daemon import process_figure
from tests.support.mount import status
from tests.support.tensors import assert_same, to_bf16

pytestmark = [pytest.mark.slow, pytest.mark.timeout(1800)]

SHAPES = synthetic.personaplex_shapes()
VIEW_BYTES = 2 * sum(map(math.prod, SHAPES.values()))
MEMORY = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")
OVERHEAD = 64 << 20
SPOT = 4096

# The suffix of the codes and the values in each byte; the same for each scale; and the decoder.
LAYOUTS = {
    "int4": (("", 2), (".__scales__", 64), lambda *of: personaplex.decode_int4(*of, 64, (SPOT,))),
    "nf4": (("", 2), (".absmax", 64), lambda *of: oracle_bnb.decode_nf4(*of, (SPOT,))),
    "turbo2bit": (
        (".packed", 4),
        (".scales", 128),
        lambda *of: personaplex.decode_turbo2bit(*of, 128, (SPOT,)),
    ),
}


@pytest.fixture(scope="module", params=LAYOUTS)
def source(request, tmp_path_factory):
    """The file's stem is its layout."""
    path = synthetic.write_model(
        tmp_path_factory.mktemp("7b"), request.param, request.param, SHAPES
    )
    yield path
    path.unlink()


def spots(count, rng):
    """Both ends of a tensor, and a place in every 2 MB of its view."""
    last = count - SPOT
    starts = range(0, last, 1 << 20)
    return [0, last, *(rng.randrange(at, min(at + (1 << 20), last), 128) for at in starts)]


def decode(layout, stored, name, at):
    *operands, decoder = LAYOUTS[layout]
    return decoder(
        *(stored[name + suffix][at // rate : (at + SPOT) // rate] for suffix, rate in operands)
    )


@pytest.mark.skipif(MEMORY < VIEW_BYTES, reason="Linux lets PyTorch map no more than the memory")
def test_load_file(source, mount):
    point = mount("--device", "cpu", source=source.parent)
    view, stored = load_file(point / names.view(source.stem)), load_file(source)
    assert {name: tuple(tensor.shape) for name, tensor in view.items()} == SHAPES

    rng = random.Random(0)
    for name, shape in SHAPES.items():
        if synthetic.is_matrix(shape):
            places = spots(math.prod(shape), rng)
            got = torch.cat([view[name].reshape(-1)[at : at + SPOT] for at in places])
            want = torch.cat([decode(source.stem, stored, name, at) for at in places])
        else:
            got, want = view[name], to_bf16(stored[name])
        assert_same({name: got}, {name: want})
    assert status(point)["cpu"] != "scalar"


def test_memory_stays_within_the_cache(source, mount, record_property):
    point = mount("--device", "cpu", source=source.parent)
    view, buffer = point / names.view(source.stem), bytearray(8 << 20)
    with view.open("rb", buffering=0) as file:
        assert sum(iter(lambda: file.readinto(buffer), 0)) == view.stat().st_size

    counters = status(point)
    peak = process_figure(counters["worker_pid"], "status", "VmHWM") << 10
    record_property("peak_rss_bytes", peak)
    assert counters["decoded_bytes"] >= VIEW_BYTES
    assert peak <= counters["cache_capacity_bytes"] + OVERHEAD
