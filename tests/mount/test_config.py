"""config.json is understood however people and their editors save it."""

import json
import math

import pytest

from tests.support import names
from tests.support.models import exported, tiny, write_files


def pretty(config):
    return json.dumps(config, indent=2) + "\n"


STYLES = {
    "as transformers saves it": pretty,
    "one line": lambda config: json.dumps(config, separators=(",", ":")),
    "BOM": lambda config: "\ufeff" + pretty(config),
    "CRLF": lambda config: pretty(config).replace("\n", "\r\n"),
    "tabs and blank lines": lambda config: "\n\n" + json.dumps(config, indent="\t") + "\n\n",
    "keys reversed": lambda config: pretty(dict(reversed(config.items()))),
    "Infinity": lambda config: pretty({"limit": [math.inf, -math.inf, math.nan], **config}),
    "numbers": lambda config: pretty({"eps": 1e-05, "seed": 2**70, "zero": -0.0, **config}),
    "not ASCII": lambda config: json.dumps(
        {"path": 'C:\\模型\\"1\\', **config}, ensure_ascii=False
    ),
    "escaped key": lambda config: pretty(config).replace("quant_method", r"quant\u005fmethod"),
    "key twice": lambda config: '{"quantization_config": null,' + pretty(config)[1:],
    "under text_config": lambda config: pretty({"text_config": config}),
}

BROKEN = {
    "empty": (b"", "malformed or incomplete on line 1"),
    "cut short": (b'{\n"a": 1,\n"b": [', "malformed or incomplete on line 3"),
    "trailing comma": (b'{\r\n"a": 1,}', "on line 2"),
    "unquoted key": (b"{1: 2}", "malformed"),
    "a list": (b"[]", "not an object"),
    "UTF-16": ("{}".encode("utf-16"), "not UTF-8"),
    "too large": (b"{}" + b" " * (64 << 20), "larger than the limit"),
}


def config(style, method):
    settings = {"bits": 4, "quant_method": method}
    return STYLES[style]({"model_type": "llama", "quantization_config": settings}).encode()


@pytest.mark.parametrize("style", STYLES)
def test_known_method(store, mount, style):
    write_files(store, {"m.sft": tiny()})
    expected = exported(store / "m.sft")
    write_files(store, {"config.json": config(style, "bitsandbytes")})
    assert (mount() / names.view("m")).read_bytes() == expected


@pytest.mark.parametrize("style", STYLES)
def test_unknown_method(refused, style):
    files = {"bad.sft": tiny(), "config.json": config(style, "novel")}
    refused(files, 'the quant_method "novel" in config.json is not supported')


@pytest.mark.parametrize("case", BROKEN)
def test_unreadable_config_might_hide_a_method(refused, case):
    content, cause = BROKEN[case]
    refused({"config.json": content, "bad.sft": tiny()}, cause)
