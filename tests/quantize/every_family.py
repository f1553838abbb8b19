"""The tiny models of tests/architectures, as folders and as files that llama.cpp's converter made."""

import importlib
import json
from pathlib import Path
from unittest import mock

from tests.architectures import converter, editing, originals
from tests.architectures.families import (
    test_decoders,
    test_deepseek,
    test_encoders,
    test_gemma,
    test_glm,
    test_hybrid,
    test_qwen,
)

DECODERS = (originals, test_decoders, test_deepseek, test_gemma, test_glm, test_hybrid, test_qwen)
CASES = {name: case for family in (*DECODERS, test_encoders) for name, case in family.CASES.items()}


def is_causal(name: str) -> bool:
    return name not in test_encoders.CASES


def save(name: str, folder: Path) -> None:
    """As transformers saves it today."""
    originals.make(*CASES[name][:2], folder, *CASES[name][2:])
    (folder / "tokenizer.json").unlink(missing_ok=True)


def convert(name: str, folder: Path) -> Path:
    """The converter's F16 file, marked as having no tokenizer. `folder` gets the spellings it needs."""
    path = folder / "theirs.gguf"
    if name in test_hybrid.CASES:
        test_hybrid.save(name, folder)
    elif name in test_encoders.CASES:
        test_encoders.make(CASES[name], folder)
    else:
        originals.make(*CASES[name], folder)
    with converter.its_own_gguf():
        base = importlib.import_module("conversion.base").ModelBase
    with mock.patch.object(base, "no_mtp", name in test_qwen.CASES):
        test_decoders.convert_as_published(folder, path, "MOSTLY_F16")
    file = editing.read(path)
    settings = json.loads((folder / "config.json").read_text())
    file.fields["tokenizer.ggml.model"] = "none"
    file.fields[f"{file.architecture}.vocab_size"] = settings["vocab_size"]
    if "bert" in file.architecture:
        file.fields["tokenizer.ggml.token_type_count"] = settings.get("type_vocab_size", 1)
    file.write(path)
    (folder / "tokenizer.json").unlink(missing_ok=True)
    return path
