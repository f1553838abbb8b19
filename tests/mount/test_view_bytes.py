"""A view's layout, which is the same for the same source every time."""

import itertools

import pytest
import torch
from safetensors.torch import load, save_file

from tests.support import handmade, names
from tests.support import oracle_personaplex as personaplex
from tests.support.models import exported


@pytest.fixture
def view_of(store, mount):
    def read(tensors, metadata=None):
        save_file(tensors, store / "m.safetensors", metadata)
        return (mount() / names.view("m")).read_bytes()

    return read


def test_wider_types_come_first_and_then_natural_order(view_of):
    order = {
        "z.step": torch.int64,
        "y.ids": torch.int32,
        "layers.2.w": torch.float32,
        "layers.9.w": torch.bfloat16,
        "layers.10.w": torch.float16,
        "layers.100.w": torch.float64,
        "a.mask": torch.bool,
    }
    content = view_of({name: torch.ones(3, dtype=dtype) for name, dtype in order.items()})
    header, start = handmade.split_safetensors(content)
    spans = [header[name]["data_offsets"] for name in order]
    assert all(before[1] == after[0] for before, after in itertools.pairwise(spans))
    assert (spans[0][0], start + spans[-1][1]) == (0, len(content))


@pytest.mark.parametrize("count", [1, 64, 65, 3000])
def test_spaces_pad_the_header_to_a_page(view_of, count):
    content = view_of({f"tensor.{i}": torch.ones(1) for i in range(count)})
    _, start = handmade.split_safetensors(content)
    assert start % 4096 == 0
    assert content[start - 4096 : start].rstrip(b" ").endswith(b"}")
    assert len(load(content)) == count


def test_plain_source_keeps_its_metadata(view_of):
    notes = {"licence": 'a "quoted"\nline \\ é', "": ""}
    header, _ = handmade.split_safetensors(view_of({"w": torch.ones(1)}, notes | {"format": "np"}))
    assert header["__metadata__"] == notes | {"format": "pt"}


def test_quantizer_metadata_is_dropped(view_of):
    stored, _ = personaplex.int4("w", (8, 8))
    header, _ = handmade.split_safetensors(view_of(stored, {"quantization": "nf4"}))
    assert header["__metadata__"] == {"format": "pt"}


def test_tensor_names_survive(view_of):
    odd = ["", " ", 'a"b', "a\\b", "a\nb", "\x1b[2J", "é😀", "\\u0000", "x" * 4096]
    assert load(view_of({name: torch.ones(1) for name in odd})).keys() == set(odd)


def test_bytes_do_not_depend_on_the_mount(model, mount):
    expected = exported(model)
    for point in (mount(), mount("--threads", 1, "--cache-size", 0, env={"QFS_CPU": "scalar"})):
        view = point / names.view("m")
        assert view.stat().st_size == len(expected)
        assert view.stat().st_blocks * 512 >= len(expected), "cp would take it for sparse"
        assert view.read_bytes() == expected


def test_bytes_do_not_depend_on_sharding(store, view_of):
    tensors = {name: torch.randn(5) for name in "abcd"}
    for part, members in enumerate(("db", "ca"), 1):
        save_file({name: tensors[name] for name in members}, store / f"s-{part:05}-of-00002.sft")
    assert view_of(tensors) == exported(store / "s-00002-of-00002.sft")
