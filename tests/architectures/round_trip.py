"""What each family's tests do with a case, which is a model type and its settings."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import torch

from tests.architectures import originals
from tests.architectures.converter import convert
from tests.architectures.loading import assert_restored


def assert_comes_back(
    case: tuple[str, dict[str, Any]], saved: Path, store: Path, mount: Callable[[], Path], **options
) -> torch.nn.Module:
    """From transformers through llama.cpp's converter, which gets `options`, and a mount."""
    original = originals.make(*case, saved)
    convert(saved, store / "m.gguf", **options)
    return assert_restored(mount(), saved, original)
