"""What each family's tests do with a case, which is a model type and its settings."""

import shutil
from collections.abc import Callable
from pathlib import Path
from typing import Any

import torch
import transformers

from tests.architectures import originals
from tests.architectures.converter import convert
from tests.architectures.loading import assert_restored, note
from tests.support.mount import qfs


def assert_comes_back(
    case: tuple[str, dict[str, Any]], saved: Path, store: Path, mount: Callable[[], Path], **options
) -> torch.nn.Module:
    """From transformers through llama.cpp's converter, which gets `options`, and a mount."""
    original = originals.make(*case, saved)
    convert(saved, store / "m.gguf", **options)
    model = assert_restored(mount(), saved, original)
    assert_own_config_fits(saved, store)
    return model


def assert_own_config_fits(saved: Path, store: Path) -> None:
    """The original's config.json contradicts nothing that qfs reads in the file."""
    beside = saved.with_name("beside")
    shutil.copytree(store, beside)
    shutil.copy(saved / "config.json", beside)
    qfs("export", beside / "m.gguf", "-o", f"{beside}/out/")
    assert "transformers_version" in (beside / "out/config.json").read_text(), note(beside)
    before, after = (transformers.AutoConfig.from_pretrained(f) for f in (saved, beside / "out"))
    before, after = before.to_dict(), after.to_dict()
    free = {"dtype", "_name_or_path", "architectures"}
    kept = [key for key in before.keys() & after.keys() - free if before[key] is not None]
    assert {key: after[key] for key in kept} == {key: before[key] for key in kept}
