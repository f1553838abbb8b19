"""HQQ and torchao, beyond the fixtures: large matrices, old names, and what is refused."""

import json

import pytest
import torch
from safetensors import safe_open
from safetensors.torch import load, load_file, save

from tests.schemes.layouts import every_layout
from tests.schemes.test_fixtures import FIXTURES
from tests.support import synthetic
from tests.support.mount import qfs
from tests.support.tensors import assert_same, without_negative_zero


def check(path, expected):
    view = load(qfs("export", path, "-o", "-").stdout)
    assert_same(without_negative_zero(view), without_negative_zero(expected))


def fixture(case):
    path = FIXTURES / case / "model.safetensors"
    with safe_open(path, "pt") as file:
        return load_file(path), file.metadata()


@pytest.mark.parametrize(
    ("name", "shape"),
    [
        *((name, (1092, 1088)) for name in ("hqq3", "hqq4", "hqq4-axis0")),
        pytest.param("hqq3", (8331, 8256), marks=pytest.mark.slow),  # more than one stage
    ],
)
def test_hqq_of_many_blocks(store, name, shape):
    synthetic.write_safetensors(store / "m.safetensors", every_layout()[name], {"l.weight": shape})
    stored = load_file(store / "m.safetensors")
    bits, slabs = (3, 10) if name == "hqq3" else (4, 2)
    shifts = range((slabs - 1) * bits, -1, -bits)
    codes = torch.cat([stored["l.W_q"] >> shift & (1 << bits) - 1 for shift in shifts])
    codes = codes[: shape[0] * shape[1] // codes.shape[1]]
    weight = (codes - stored["l.zero"].float()) * stored["l.scale"].float()
    check(store / "m.safetensors", {"l.weight": weight.view(shape).bfloat16()})


def test_torchao_names_before_0_15(store):
    tensors, metadata = fixture("torchao/float8")
    renamed = {name.replace("._weight_", ".weight:"): value for name, value in tensors.items()}
    old = {name: text.replace("_tensor_data_names", "_") for name, text in metadata.items()}
    (store / "m.safetensors").write_bytes(save(renamed, old))
    check(store / "m.safetensors", load_file(FIXTURES / "torchao/float8/expected"))


def described(name, *block):
    return {"matrix.weight": json.dumps({"_type": name, "_data": {"block_size": block}})}


# A fixture, changes to its tensors and to its metadata, and the cause.
REFUSALS = [
    ("hqq/axis1", {"bits4.packing": torch.tensor(list(b"7bit")).byte()}, {}, 'packing "7bit"'),
    ("hqq/axis1", {"bits4.zero": None}, {}, 'HQQ: its companion "bits4.zero" is missing'),
    ("hqq/axis1", {"bits4.axis": torch.tensor(2)}, {}, "axis should be 0 or 1"),
    ("hqq/axis1", {"bits4.axis": torch.tensor(0)}, {}, "scales and zeros do not fit"),
    ("hqq/axis1", {"bits4.shape": torch.tensor([48, 88])}, {}, "codes do not fit"),
    ("hqq/axis0", {"bits4.shape": torch.tensor([1 << 40] * 2)}, {}, "sizes disagree"),
    ("hqq/axis0", {"bits4.scale": torch.ones(1, 88).byte()}, {}, "should hold floats"),
    ("torchao/int4", {}, described("Int4TilePackedTo4dTensor", 1, 32), "Int4TilePackedTo4dTensor"),
    ("torchao/int4", {}, described("Int4Tensor", 1, 48), "does not fit the block_size"),
    ("torchao/int4", {}, described("Int4Tensor", 1, 0), "block_size does not fit"),
    ("torchao/int4", {}, {"matrix.weight": None}, "torchao: the metadata"),
    ("torchao/int4", {"matrix._weight_act_pre_scale": torch.ones(96)}, {}, "act_pre_scale"),
    ("torchao/int8", {"uneven._weight_zero_point": None}, {}, 'zero_point" is missing'),
]


@pytest.mark.parametrize(
    ("case", "replaced", "changes", "cause"), REFUSALS, ids=[case[3] for case in REFUSALS]
)
def test_refused(refused, case, replaced, changes, cause):
    tensors, metadata = fixture(case)
    tensors = {name: value for name, value in (tensors | replaced).items() if value is not None}
    metadata = {name: text for name, text in ((metadata or {}) | changes).items() if text}
    refused({"bad.safetensors": save(tensors, metadata)}, cause)
