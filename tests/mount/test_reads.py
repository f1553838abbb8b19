"""Any read of a view gives the bytes of the export, whatever the cache and the threads."""

import random
from concurrent.futures import ThreadPoolExecutor

import pytest
import torch
from safetensors.torch import load, save_file

from tests.support import crowd, handmade, names, oracle_bnb
from tests.support import oracle_personaplex as personaplex
from tests.support.models import exported, write_files
from tests.support.mount import status
from tests.support.reading import WAYS, read_direct, reader
from tests.support.tensors import BLOCK_VALUES, LARGE, assert_same

SETTINGS = [("0", 1), ("0", 8), ("1K", 2), ("256K", 8), ("1M", 3), ("256M", 1), ("256M", 16)]


@pytest.fixture(scope="module")
def medley(tmp_path_factory):
    """Awkward groups, copied and decoded tensors, and more tiny tensors than one read can cache."""
    torch.manual_seed(0)
    tensors = (
        personaplex.int4("int4", (521, 769), group=33)[0]
        | personaplex.turbo2bit("turbo", (521, 769), group=96)[0]
        | oracle_bnb.quantize("nf4", torch.randn(521, 769), compress_statistics=True)[0]
        | {"f16": torch.randn(LARGE).half(), "f32": torch.randn(70001), "mask": torch.rand(9) > 0.5}
        | {f"tiny.{i}": torch.randn(i % 7).half() for i in range(400)}
    )
    path = tmp_path_factory.mktemp("medley") / "m.safetensors"
    save_file(tensors, path)
    return path, exported(path)


def ranges(content, count, seed):
    """Ranges at the edges of the file, of tensors and of blocks, and anywhere else."""
    rng = random.Random(seed)
    header, start = handmade.split_safetensors(content)
    spans = [entry["data_offsets"] for entry in header.values() if "data_offsets" in entry]
    blocks = [start + at for a, b in spans if b - a > 99 for at in range(a, b, 2 * BLOCK_VALUES)]
    yield from [(len(content) - 1, 9), (len(content), 1), (len(content) + 5000, 1), (start - 1, 2)]
    for _ in range(count):
        near = rng.choice([rng.choice(blocks), start + rng.choice(spans)[1]]) + rng.randint(-3, 3)
        yield rng.choice([near, rng.randrange(len(content))]), int(2 ** rng.uniform(0, 21))
    yield 0, len(content) + 1


def wrong_ranges(path, way, content, count, seed=0):
    with reader(path, way) as read:
        wanted = ranges(content, count, seed)
        return [(at, size) for at, size in wanted if read(at, size) != content[at : at + size]]


@pytest.mark.parametrize("way", WAYS)
@pytest.mark.parametrize(("cache", "threads"), SETTINGS)
def test_any_range(medley, mount, way, cache, threads):
    source, content = medley
    point = mount("--cache-size", cache, "--threads", threads, source=source.parent)
    assert wrong_ranges(point / names.view("m"), way, content, 150) == []


def test_any_range_of_ggml_blocks(model, mount, level_env):
    point = mount("--cache-size", 0, env=level_env)
    assert wrong_ranges(point / names.view("m"), "direct", exported(model), 150) == []


@pytest.mark.parametrize("way", WAYS)
def test_any_range_of_a_source(medley, mount, way):
    source, _ = medley
    point = mount(source=source.parent)
    assert wrong_ranges(point / source.name, way, source.read_bytes(), 50) == []


@pytest.mark.parametrize(("cache", "threads"), SETTINGS)
def test_many_readers_at_once(medley, mount, cache, threads):
    source, content = medley
    point = mount("--cache-size", cache, "--threads", threads, source=source.parent)

    def work(seed):
        return wrong_ranges(point / names.view("m"), (*WAYS, "direct")[seed % 4], content, 40, seed)

    with ThreadPoolExecutor(24) as pool:
        assert not any(pool.map(work, range(24)))
    counters = status(point)
    assert (counters["threads"], counters["read_errors"]) == (threads, 0)
    assert counters["cache_used_bytes"] <= counters["cache_capacity_bytes"]


@pytest.mark.parametrize("pairs", [127, 128, 129, 400])
def test_one_request_crosses_any_number_of_tensors(store, mount, pairs):
    content, expected = crowd.crowd([crowd.decoded, crowd.copied] * pairs + [crowd.transposed])
    write_files(store, {"m.safetensors": content, "config.json": crowd.CONFIG})
    point = mount()
    assert_same(load(read_direct(point / names.view("m"))), expected)
    assert status(point)["restarts"] == 0
