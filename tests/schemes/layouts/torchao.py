import json

from tests.support.synthetic import Layout, Stored

GROUP = 128


def _int4(name, shape):
    prefix, (rows, columns) = name.removesuffix("weight") + "_weight_", shape
    yield Stored(prefix + "qdata", "I8", (rows, columns // 2))
    for part in ("scale", "zero_point"):
        yield Stored(prefix + part, "BF16", (columns // GROUP, rows))


def _metadata(shapes):
    text = json.dumps({"_type": "Int4Tensor", "_data": {"block_size": [1, GROUP]}})
    return dict.fromkeys(shapes, text) | {"tensor_names": json.dumps(list(shapes))}


LAYOUTS = {"torchao-int4": Layout(_int4, metadata=_metadata)}
