"""Quantizes a safetensors file to three bits with a codebook, and saves it as described tensors.

python examples/write_described.py model.safetensors store/model-3bit.safetensors
"""

import argparse
import json
from pathlib import Path

import torch
from safetensors.torch import load_file, save_file

GROUP_SIZE = 64
CODEBOOK = torch.tensor([-1.0, -0.55, -0.3, -0.1, 0.1, 0.3, 0.55, 1.0])


def quantize(weight: torch.Tensor) -> dict[str, torch.Tensor]:
    """The buffers of one weight. Rows are padded to whole groups, and qfs cuts them back."""
    rows = weight.flatten(1).float()
    groups = torch.nn.functional.pad(rows, (0, -rows.shape[1] % GROUP_SIZE))
    groups = groups.unflatten(1, (-1, GROUP_SIZE))
    scale = groups.abs().amax(2).clamp(min=1e-12)
    indices = torch.bucketize(groups / scale[..., None], (CODEBOOK[:-1] + CODEBOOK[1:]) / 2)
    return {"indices": indices.flatten(1).byte(), "codebook": CODEBOOK.clone(), "scale": scale}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("source", type=Path)
    parser.add_argument("target", type=Path)
    arguments = parser.parse_args()

    tensors: dict[str, torch.Tensor] = {}
    settings: dict[str, dict[str, object]] = {}
    for name, tensor in load_file(arguments.source).items():
        if tensor.ndim < 2 or not tensor.is_floating_point():
            tensors[name] = tensor
            continue
        tensors |= {f"{name}.{key}": buffer for key, buffer in quantize(tensor).items()}
        settings[name] = {
            "value_repr": "codebook",
            "original_shape": list(tensor.shape),
            "group_size": GROUP_SIZE,
        }
    description = json.dumps({"version": 1, "tensors": settings})
    save_file(tensors, arguments.target, metadata={"qfs.described": description})


if __name__ == "__main__":
    main()
