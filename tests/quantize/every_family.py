"""The tiny models of tests/architectures, and what llama.cpp's converter makes of them."""

import importlib
from pathlib import Path
from unittest import mock

import torch

from tests.architectures import converter, originals
from tests.architectures.families import (
    test_decoders,
    test_deepseek,
    test_encoders,
    test_gemma,
    test_glm,
    test_hybrid,
    test_qwen,
)

FAMILIES = (originals, test_decoders, test_deepseek, test_gemma, test_glm, test_hybrid, test_qwen)
CASES = {name: case for family in (*FAMILIES, test_encoders) for name, case in family.CASES.items()}


def save(name: str, folder: Path, **changes: object) -> torch.nn.Module:
    """As transformers saves it today, with no tokenizer."""
    model_type, settings, *auto = CASES[name]
    model = originals.make(model_type, settings | changes, folder, *auto)
    (folder / "tokenizer.json").unlink(missing_ok=True)
    return model.float()


def convert(name: str, folder: Path, target: Path) -> Path:
    """Saves it with the older spellings that the converter needs, and converts that to F16."""
    if name in test_hybrid.CASES:
        test_hybrid.save(name, folder)
    elif name in test_encoders.CASES:
        test_encoders.make(CASES[name], folder)
    else:
        originals.make(*CASES[name], folder)
    with converter.its_own_gguf():
        base = importlib.import_module("conversion.base").ModelBase
    with mock.patch.object(base, "no_mtp", name in test_qwen.CASES):
        test_decoders.convert_as_published(folder, target, "MOSTLY_F16")
    (folder / "tokenizer.json").unlink(missing_ok=True)
    return target
