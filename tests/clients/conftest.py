"""Models on a hub, the cache that they were downloaded into, and the same without qfs."""

import shutil
from dataclasses import dataclass
from pathlib import Path

import pytest
import torch

from tests.clients import hub, repositories


@dataclass(frozen=True)
class Models:
    """`published` and `plain` have a folder OWNER/NAME for each name on the hub."""

    published: Path
    plain: Path
    cache: Path


@pytest.fixture(scope="package", autouse=True)
def one_thread():
    # Tensors here are small, and PyTorch's idle threads would spin on the daemon's cores.
    torch.set_num_threads(1)


@pytest.fixture(scope="package")
def models(tmp_path_factory):
    torch.manual_seed(0)
    published, plain, cache = map(tmp_path_factory.mktemp, ("published", "plain", "hub"))

    def both(name):
        return published / name, plain / name

    repositories.packed(*both("org/tiny-GPTQ"), "gptq")
    repositories.packed(*both("org/sharded-AWQ"), "awq", shard_size="600KB")
    repositories.embedding(*both("org/embedding-NF4"))
    # By name and by age, the most precise file is neither the first nor the last.
    by_type = {"Q4_0": "org/one-of-GGUF", "Q8_0": "org/tiny-GGUF", "Q5_1": "Q5_1", "TQ2_0": "TQ2_0"}
    repositories.ggufs(published / "org/tiny-GGUF", {k: plain / v for k, v in by_type.items()})
    shutil.copytree(published / "org/tiny-GGUF", published / "org/one-of-GGUF")

    with hub.serving(published) as endpoint:
        for folder in (published / "org").iterdir():
            only = "*Q4_0.gguf" if folder.name == "one-of-GGUF" else None
            hub.download(endpoint, f"org/{folder.name}", cache, only)
    return Models(published, plain, cache)
