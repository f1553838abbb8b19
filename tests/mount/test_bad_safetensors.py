"""One case for each way in which a safetensors container is refused."""

import json

import pytest

from tests.support.handmade import entry, safetensors

ENTRY = json.dumps(entry()).encode()


def one(**changes):
    return safetensors({"w": entry(**changes)}, 8)


def named(name):
    """`name` goes into the JSON as it is."""
    return safetensors(b'{"%s":%s}' % (name, ENTRY), 8)


CASES = {
    "header length over the limit": ((10**8 + 1).to_bytes(8, "little") + b"{}", "over the limit"),
    "header length overflows": (b"\xff" * 8 + b"{}", "over the limit"),
    "header length zero": (safetensors(b"", 8), "malformed"),
    "header not JSON": (safetensors(b'{"w":'), "malformed"),
    "header not an object": (safetensors(b"[]"), "not an object"),
    "text after the header": (safetensors(b"{} x"), "malformed"),
    "header nested too deeply": (safetensors(b'{"w":' + b"[" * 64), "nested deeper"),
    "header with too many values": (safetensors(b'{"w":[' + b"0," * 5_000_000), "more values"),
    "name not UTF-8": (named(b"\xff"), "not UTF-8"),
    "name with NUL": (named(rb"a\u0000b"), "NUL character"),
    "name with a bad escape": (named(rb"a\u00zzb"), "malformed"),
    "name with half a surrogate pair": (named(rb"a\ud800b"), "malformed"),
    "name too long": (named(b"n" * 4097), "longer than the limit"),
    "name twice": (safetensors(b'{"w":%s,"w":%s}' % (ENTRY, ENTRY), 8), "duplicate"),
    "metadata not an object": (safetensors({"__metadata__": "pt"}), "not an object"),
    "metadata not strings": (safetensors({"__metadata__": {"step": 1}}), "not a string"),
    "entry not an object": (safetensors({"w": 1}), "no dtype"),
    "unknown dtype": (one(dtype="F12"), 'unknown dtype "F12"'),
    "GGUF's dtype": (one(dtype="Q8_0"), 'unknown dtype "Q8_0"'),
    "shape not a list": (one(shape=4), "shape is missing or not a list"),
    "negative dimension": (one(shape=[-4]), "negative"),
    "fractional dimension": (one(shape=[4.5]), "fractional"),
    "dimension overflows": (one(shape=[2**64 + 4]), "overflowing"),
    "product overflows": (one(shape=[2**32, 2**32, 4]), "overflows"),
    "rank too high": (one(shape=[1] * 16 + [4]), "more dimensions than the limit"),
    "half a byte": (one(dtype="F4", shape=[15]), "whole number of F4 blocks"),
    "offsets missing": (one(span=None), "data_offsets"),
    "offsets reversed": (one(span=[8, 0]), "data_offsets"),
    "offsets overflow": (one(span=[2**64, 2**64 + 8]), "data_offsets"),
    "shape and offsets disagree": (one(shape=[3]), "needs 6 bytes and the offsets span 8"),
    "gap": (safetensors({"w": entry(span=[8, 16])}, 16), "leaves a gap"),
    "overlap": (safetensors({"a": entry(), "b": entry(span=[4, 12])}, 12), "overlaps"),
    "trailing bytes": (one() + b"xyz", "3 trailing bytes"),
}


@pytest.mark.parametrize("case", CASES)
def test_refused(refused, case):
    content, cause = CASES[case]
    refused({"bad.safetensors": content}, cause)
