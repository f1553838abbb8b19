"""What gets decoded, and how often."""

import os
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest
import torch
from safetensors.torch import load, save_file

from tests.support import handmade, names
from tests.support.models import exported
from tests.support.mount import status
from tests.support.reading import read_direct, reader
from tests.support.tensors import BLOCK_VALUES, LARGE, assert_same, random_bytes, to_bf16

BLOCK = 2 * BLOCK_VALUES


def data_size(content):
    return len(content) - handmade.split_safetensors(content)[1]


def read_in_pieces(view, size):
    with reader(view, "direct") as read:
        return b"".join(read(at, size) for at in range(0, view.stat().st_size, size))


def test_listing_stat_and_open_decode_nothing(model, mount):
    point = mount()
    assert all((point / name).stat() for name in os.listdir(point))
    (point / names.view("m")).open("rb").close()
    read_direct(point / model.name)
    counters = status(point)
    assert (counters["decoded_bytes"], counters["source_bytes"]) == (0, 0)


def test_small_read_decodes_one_block_and_then_hits_it(model, mount):
    point = mount()
    with reader(point / names.view("m"), "direct") as read:
        read(BLOCK + 50_000, 1)
        first = status(point)
        read(BLOCK + 90_000, 100)
    second = status(point)
    assert (first["cache_misses"], first["cache_hits"], first["decoded_bytes"]) == (1, 0, BLOCK)
    assert (second["cache_misses"], second["cache_hits"], second["decoded_bytes"]) == (1, 1, BLOCK)
    assert second["source_bytes"] == first["source_bytes"]


def test_one_decode_per_block_however_many_ask(model, mount):
    point, content = mount("--threads", 16), exported(model)
    together = threading.Barrier(16)

    def work(_):
        together.wait()
        return read_direct(point / names.view("m")) == content

    with ThreadPoolExecutor(16) as pool:
        assert all(pool.map(work, range(16)))
    assert status(point)["decoded_bytes"] == data_size(content)


def test_equal_tensors_in_different_files_share_blocks(store, mount):
    shared, own = torch.randn(LARGE).half(), torch.randn(333).half()
    save_file({"w": shared}, store / "base.safetensors")
    save_file({"adapter": own, "renamed": shared}, store / "tuned.safetensors")
    point = mount()
    read_direct(point / names.view("base"))
    before = status(point)
    view = load(read_direct(point / names.view("tuned")))
    after = status(point)
    assert_same(view, {"adapter": to_bf16(own), "renamed": to_bf16(shared)})
    assert after["decoded_bytes"] - before["decoded_bytes"] == own.nbytes
    assert after["cache_hits"] - before["cache_hits"] >= shared.nbytes / BLOCK


def test_equal_bytes_of_different_types_do_not(store, mount):
    content = random_bytes(4096)
    tensors = {"half": content.view(torch.float16), "single": content.clone().view(torch.float32)}
    save_file(tensors, store / "m.safetensors")
    view = load(read_direct(mount() / names.view("m")))
    assert_same(view, {name: to_bf16(tensor) for name, tensor in tensors.items()})


@pytest.mark.parametrize(("option", "size"), [("0", 0), ("512K", 1 << 19), ("0.75MiB", 3 << 18)])
def test_cache_size_is_a_bound(model, mount, option, size):
    point = mount("--cache-size", option)
    contents = [read_in_pieces(point / names.view("m"), 32 << 10) for _ in range(2)]
    counters = status(point)
    assert contents == [exported(model)] * 2
    assert counters["cache_used_bytes"] == counters["cache_capacity_bytes"] == size
    assert counters["decoded_bytes"] >= 2 * data_size(contents[0]) - size


def test_direct_stream_goes_past_a_cache_that_cannot_hold_its_view(model, mount):
    point, content = mount("--cache-size", 4 * BLOCK), exported(model)
    view, size, end = point / names.view("m"), BLOCK // 2, 6 * BLOCK
    with reader(view, "direct") as read:
        assert b"".join(read(at, size) for at in range(0, end, size)) == content[:end]
        counters = status(point)
        assert (counters["cache_misses"], counters["cache_used_bytes"]) == (0, 0)
        assert counters["decoded_bytes"] == data_size(content[:end])
        assert read(BLOCK + 50_000, 100) == content[BLOCK + 50_000 :][:100]
    assert status(point)["cache_misses"] == 1


def test_second_direct_stream_of_a_view_that_fits_decodes_nothing(model, mount):
    point, content = mount(), exported(model)
    assert [read_direct(point / names.view("m")) for _ in range(2)] == [content] * 2
    assert status(point)["decoded_bytes"] == data_size(content)


def test_page_cache_serves_the_next_open(model, mount):
    point = mount("--cache-size", 0)
    first = (point / names.view("m")).read_bytes()
    served = status(point)["served_bytes"]
    assert (point / names.view("m")).read_bytes() == first
    assert status(point)["served_bytes"] == served
