"""Models for tests that care about files and not about values."""

from pathlib import Path

import torch
from safetensors.torch import save

from tests.support.mount import qfs


def tiny(value: float = 1, dtype: torch.dtype = torch.float16) -> bytes:
    """A safetensors file. It needs a view unless `dtype` is bfloat16."""
    return bytes(save({"w": torch.full((8,), value, dtype=dtype)}))


def exported(model: Path, *options: str) -> bytes:
    return qfs("export", *options, model, "-o", "-").stdout


def write_files(folder: Path, files: dict[str, bytes]) -> None:
    for name, content in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(content)
