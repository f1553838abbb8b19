"""Walks a model one tensor at a time, and prints each one's largest magnitude.

python examples/stream_tensors.py /mnt/models/model-nf4-bf16
"""

import argparse
from collections.abc import Iterator
from pathlib import Path

import torch
from safetensors import safe_open


def stream(folder: Path) -> Iterator[tuple[str, torch.Tensor]]:
    """The weights are model.safetensors, or shards if that would be too large to map."""
    for path in sorted(folder.glob("*.safetensors")):
        with safe_open(path, framework="pt") as file:
            # In the file's own order, which is the one that qfs runs ahead in.
            for name in file.offset_keys():
                yield name, file.get_tensor(name)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    folder = parser.parse_args().folder
    if not any(folder.glob("*.safetensors")):
        parser.error(f"{folder} holds no weights")
    for name, tensor in stream(folder):
        print(name, list(tensor.shape), tensor.abs().max().item(), sep="\t")


if __name__ == "__main__":
    main()
