"""Models of many blocks and stages read the same in any order, on any number of threads."""

import random
from concurrent.futures import ThreadPoolExecutor

import pytest
from safetensors.torch import load

from tests.schemes.layouts import every_layout
from tests.support import names, synthetic
from tests.support.mount import qfs
from tests.support.reading import reader

SHAPES = {"model.layers.0.mlp.up_proj.weight": (2304, 4096), "model.norm.weight": (4096,)}


@pytest.mark.parametrize("name", every_layout())
def test_any_range_equals_the_whole(store, mount, name):
    synthetic.write_safetensors(store / "m.safetensors", every_layout()[name], SHAPES)
    whole = qfs("export", "--threads", "1", store / "m.safetensors", "-o", "-").stdout
    assert sum(tensor.numel() for tensor in load(whole).values()) == 2305 * 4096
    choose = random.Random(0)
    ranges = [(choose.randrange(len(whole)), 1 << choose.randrange(21)) for _ in range(40)]
    with (
        reader(mount("--cache-size", "0") / names.view("m"), "direct") as read,
        ThreadPoolExecutor(4) as pool,
    ):
        for (at, size), part in zip(
            ranges, pool.map(read, *zip(*ranges, strict=True)), strict=True
        ):
            assert part == whole[at : at + size]
