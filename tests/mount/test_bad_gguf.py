"""One case for each way in which a GGUF file is refused."""

import struct

import pytest
from gguf import GGMLQuantizationType as Type

from tests.support.handmade import ARRAY, STRING, U32, gguf, gguf_field, gguf_string, gguf_tensor
from tests.support.mount import qfs


def one(*arguments, **changes):
    return gguf(gguf_tensor(*arguments, **changes))


def field(*arguments):
    return gguf(fields=[gguf_field(*arguments)])


def nvfp4_beside(*scale):
    return gguf(
        gguf_tensor(b"a.weight", [64], Type.NVFP4), gguf_tensor(b"a.scale", *scale, offset=64)
    )


def counts(tensors, fields):
    return b"GGUF" + struct.pack("<IQQ", 3, tensors, fields)


def array(kind, length):
    return struct.pack("<IQ", kind, length)


CASES = {
    "version 1": (gguf(version=1), "version 1 is not supported"),
    "version 4": (gguf(version=4), "version 4 is not supported"),
    "big-endian": (gguf(version=3 << 24), "big-endian"),
    "tensor count over the limit": (counts(2**63, 0), "tensors is over the limit"),
    "field count over the limit": (counts(0, 100_001), "fields is over the limit"),
    "unknown field type": (field(b"k", 0, 13), "unknown type 13"),
    "unknown array type": (field(b"k", array(99, 1), ARRAY), "unknown type 99"),
    "array length overflows": (field(b"k", array(U32, 2**62), ARRAY), "overflows"),
    "string length overflows": (field(b"k", b"\xff" * 8, STRING), "overflows"),
    "arrays nested too deeply": (field(b"k", array(ARRAY, 1) * 70, ARRAY), "nested deeper"),
    "key twice": (gguf(fields=[gguf_field(b"k", 1)] * 2), '"k" is a duplicate'),
    "alignment zero": (field(b"general.alignment", 0), "power of two"),
    "alignment 24": (field(b"general.alignment", 24), "power of two"),
    "alignment a string": (field(b"general.alignment", gguf_string(b"8"), STRING), "power of two"),
    "name too long": (one(b"n" * 4097), "longer than the limit"),
    "name with NUL": (one(b"a\0b"), "NUL character"),
    "name not UTF-8": (one(b"\xff"), "not UTF-8"),
    "name reserved": (one(b"__metadata__"), "reserved"),
    "name twice": (gguf(gguf_tensor(), gguf_tensor(offset=32)), "duplicate"),
    "unknown type": (one(kind=142), "unknown type 142"),
    "retired type": (one(kind=4), "unknown type 4"),
    "type of -1": (one(kind=2**32 - 1), "unknown type 4294967295"),
    "rank too high": (one(dims=[1] * 17), "more dimensions than the limit"),
    "negative dimension": (one(dims=[2**64 - 1]), "negative"),
    "product overflows": (one(dims=[2**32, 2**32]), "overflows"),
    "larger than the file": (one(dims=[2**20, 2**20]), "truncated"),
    "rows split a block": (one(dims=[16, 2], kind=Type.Q8_0), "whole number of Q8_0 blocks"),
    "offset overflows": (one(offset=2**64 - 8), "overflows"),
    "offset unaligned": (one(offset=4), "leaves a gap"),
    "overlap": (gguf(gguf_tensor(b"a", [16]), gguf_tensor(b"b", offset=32)), "overlaps"),
    "empty with a vast dimension": (one(dims=[2**53, 0]), "its shape overflows"),
    "empty with vast strides": (one(dims=[2**31, 2**31, 0]), "its shape overflows"),
    "second scale of another size": (nvfp4_beside([2]), '"a.scale" should be floating-point'),
    "second scale of integers": (nvfp4_beside([1], Type.I32), '"a.scale" should be floating-point'),
}


@pytest.mark.parametrize("case", CASES)
def test_refused(refused, case):
    content, cause = CASES[case]
    refused({"bad.gguf": content}, cause)


@pytest.mark.parametrize(
    ("stacks", "experts", "cause"),
    [(1, 4104, "more experts than the limit"), (123, 4096, "more second scales than the limit")],
)
def test_limits_on_second_scales(refused, stacks, experts, cause):
    size = 4 * experts
    tensors = []
    for i in range(stacks):
        tensors.append(gguf_tensor(b"%d.weight" % i, [1, 1, experts], offset=2 * i * size))
        tensors.append(gguf_tensor(b"%d.scale" % i, [experts], offset=(2 * i + 1) * size))
    refused({"bad.gguf": gguf(*tensors) + bytes(2 * stacks * size)}, cause)


def test_tensor_limit_covers_all_parts(store):
    """Each part alone is within it."""
    for part in (1, 2):
        empty = (gguf_tensor(b"%d.%d" % (part, number), [0]) for number in range(250_001))
        (store / f"m-{part:05}-of-00002.gguf").write_bytes(gguf(*empty))
    assert b"more tensors than the limit" in qfs("ls", store).stdout
