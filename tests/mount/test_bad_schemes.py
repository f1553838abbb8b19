"""Sound containers whose quantized tensors cannot be decoded for certain."""

import json

import pytest
import torch
from safetensors.torch import save

from tests.support import oracle_bnb
from tests.support import oracle_personaplex as personaplex

SHAPE = (8, 64)
STATE = ".quant_state.bitsandbytes__nf4"
NESTED = (".absmax", ".quant_map", ".nested_absmax", ".nested_quant_map", STATE)

# How to make "w", and the suffixes of what is stored for it.
LAYOUTS = {
    "int4": (lambda: personaplex.int4("w", SHAPE), ("", ".__scales__", ".__shape__", ".__numel__")),
    "int4 state": (
        lambda: personaplex.int4("w", SHAPE, record="quant_state"),
        ("", ".__scales__", ".__quant_state__"),
    ),
    "true nf4": (lambda: personaplex.true_nf4("w", SHAPE), ("", ".__absmax__", ".__quant_state__")),
    "turbo2bit": (
        lambda: personaplex.turbo2bit("w", SHAPE),
        (".packed", ".scales", ".gs", ".np2", ".shape", ".numel"),
    ),
    "bnb": (
        lambda: oracle_bnb.quantize("w", torch.randn(SHAPE)),
        ("", ".absmax", ".quant_map", STATE),
    ),
    "nested": (
        lambda: oracle_bnb.quantize("w", torch.randn(SHAPE), compress_statistics=True),
        ("", *NESTED),
    ),
}


def shorter(tensor):
    return tensor[:-1]


def numbers(*values):
    return lambda tensor: torch.tensor(values, dtype=torch.int64)


def text(content):
    return lambda tensor: torch.tensor(list(content), dtype=torch.uint8)


def settings(**changes):
    def change(tensor):
        return text(json.dumps(json.loads(bytes(tensor.tolist())) | changes).encode())(tensor)

    return change


# The layout, the suffix of the tensor to change, the change, and the cause.
DAMAGE = {
    "int4 codes short": ("int4", "", shorter, "sizes disagree"),
    "int4 codes not U8": ("int4", "", torch.Tensor.char, "should be U8"),
    "int4 scales short": ("int4", ".__scales__", shorter, "sizes disagree"),
    "int4 scales empty": ("int4", ".__scales__", lambda t: t[:0], "group size of 0"),
    "int4 scales not F16": ("int4", ".__scales__", torch.Tensor.float, "should be F16"),
    "int4 shape not I64": ("int4", ".__shape__", torch.Tensor.int, "should be I64"),
    "int4 shape empty": ("int4", ".__shape__", numbers(), "has 0 entries"),
    "int4 shape too long": ("int4", ".__shape__", numbers(*[1] * 19), "has 19 entries"),
    "int4 shape negative": ("int4", ".__shape__", numbers(-8, -64), "negative"),
    "int4 shape overflows": ("int4", ".__shape__", numbers(2**55 + 1, 512), "overflows"),
    "int4 count differs": ("int4", ".__numel__", numbers(511), "recorded count is 511"),
    "int4 count a list": ("int4", ".__numel__", numbers(512, 1), "should be one number"),
    "state too short": ("int4 state", ".__quant_state__", shorter, "too short"),
    "state group negative": (
        "int4 state",
        ".__quant_state__",
        numbers(8, 64, 0, 0, -1, 512),
        "group size of -1",
    ),
    "state group differs": (
        "int4 state",
        ".__quant_state__",
        numbers(8, 64, 0, 0, 128, 512),
        "sizes disagree",
    ),
    "unrecoverable": ("true nf4", ".__absmax__", torch.Tensor.byte, "quantize the original model"),
    "absmax short": ("true nf4", ".__absmax__", shorter, "sizes disagree"),
    "turbo codes short": ("turbo2bit", ".packed", shorter, "sizes disagree"),
    "turbo scales short": ("turbo2bit", ".scales", shorter, "sizes disagree"),
    "turbo group zero": ("turbo2bit", ".gs", numbers(0), "group size (gs) of 0"),
    "turbo group not in fours": ("turbo2bit", ".gs", numbers(126), "not a multiple of 4"),
    "turbo group over the limit": ("turbo2bit", ".gs", numbers(2048), "limit of 1024"),
    "turbo np2 wrong": ("turbo2bit", ".np2", numbers(256), "not the power of two"),
    "turbo count differs": ("turbo2bit", ".numel", numbers(-1), "recorded count is -1"),
    "bnb codes short": ("bnb", "", shorter, "sizes disagree"),
    "bnb absmax short": ("bnb", ".absmax", shorter, "sizes disagree"),
    "bnb absmax not F32": ("bnb", ".absmax", torch.Tensor.byte, "should be F32"),
    "bnb state not JSON": ("bnb", STATE, shorter, "quant_state: the JSON is malformed"),
    "bnb state too long": ("bnb", STATE, text(b" " * 4097), "longer than the limit"),
    "bnb type differs": ("bnb", STATE, settings(quant_type="fp4"), "quant_type"),
    "bnb blocksize zero": ("bnb", STATE, settings(blocksize=0), "blocksize"),
    "bnb blocksize overflows": ("bnb", STATE, settings(blocksize=2**32 + 64), "out of range"),
    "bnb shape missing": ("bnb", STATE, settings(shape=None), "shape is missing"),
    "bnb shape differs": ("bnb", STATE, settings(shape=[9, 64]), "sizes disagree"),
    "bnb shape overflows": ("bnb", STATE, settings(shape=[2**40, 2**40]), "overflows"),
    "nested map short": ("nested", ".nested_quant_map", shorter, "sizes disagree"),
    "nested offset missing": ("nested", STATE, settings(nested_offset=None), "nested_offset"),
    "nested blocksize overflows": ("nested", STATE, settings(nested_blocksize=2**26), "of range"),
}


@pytest.mark.parametrize(
    ("layout", "suffix"), [(name, suffix) for name in LAYOUTS for suffix in LAYOUTS[name][1]]
)
def test_missing_companion(refused, layout, suffix):
    make, suffixes = LAYOUTS[layout]
    stored, _ = make()
    assert stored.keys() == {f"w{suffix}" for suffix in suffixes}
    del stored[f"w{suffix}"]
    refused({"bad.safetensors": save(stored)}, 'tensor "w": its companion')


@pytest.mark.parametrize("case", DAMAGE)
def test_damaged_companion(refused, case):
    layout, suffix, change, cause = DAMAGE[case]
    stored, _ = LAYOUTS[layout][0]()
    stored[f"w{suffix}"] = change(stored[f"w{suffix}"])
    refused({"bad.safetensors": save(stored)}, cause)


def test_packed_bytes_labelled_bf16_without_their_state(refused):
    stored, _ = oracle_bnb.quantize("w", torch.randn(SHAPE), quant_storage=torch.bfloat16)
    del stored[f"w{STATE}"]
    refused({"bad.safetensors": save(stored)}, "is missing")


def test_unknown_bitsandbytes_type(refused):
    stored, _ = LAYOUTS["bnb"][0]()
    stored[f"w{STATE}".replace("nf4", "int3")] = stored.pop(f"w{STATE}")
    refused({"bad.safetensors": save(stored)}, '"int3" is not supported')


def test_two_layouts_for_one_name(refused):
    stored = LAYOUTS["int4"][0]()[0] | LAYOUTS["turbo2bit"][0]()[0]
    refused({"bad.safetensors": save(stored)}, "duplicate")
