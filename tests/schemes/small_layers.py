"""One small layer "l" of each convention, for tests of what stands around it."""

import json
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import torch
from safetensors.torch import load, load_file, save_file

from tests.support.mount import qfs
from tests.support.tensors import Tensors, assert_same, without_negative_zero

FIXTURES = Path(__file__).with_name("fixtures")


@dataclass(frozen=True)
class Model:
    stored: Tensors
    expected: Tensors
    files: Mapping[str, Any] = field(default_factory=dict)  # JSON, by the file's name
    metadata: Mapping[str, str] = field(default_factory=dict)

    @property
    def settings(self) -> dict[str, Any]:
        [settings] = self.files["config.json"].values()
        return dict(settings)

    def configured(self, **changes: object) -> "Model":
        [key] = self.files["config.json"]
        return self.beside({"config.json": {key: self.settings | changes}})

    def beside(self, files: Mapping[str, Any]) -> "Model":
        return replace(self, files={**self.files, **files})

    def marked(self, **fields: str) -> "Model":
        return replace(self, metadata={**self.metadata, **fields})

    def plus(self, tensors: Mapping[str, torch.Tensor | None], shown: bool = False) -> "Model":
        """With these tensors too, and without those that are None."""
        stored = {k: v for k, v in {**self.stored, **tensors}.items() if v is not None}
        more = {name: stored[name] for name in tensors} if shown else {}
        return replace(self, stored=stored, expected={**self.expected, **more})

    def write(self, folder: Path) -> Path:
        tensors = {name: part.contiguous().clone() for name, part in self.stored.items()}
        save_file(tensors, folder / "m.safetensors", dict(self.metadata) or None)
        for stale in folder.glob("*.json"):
            stale.unlink()
        for name, content in self.files.items():
            (folder / name).write_text(json.dumps(content))
        return folder / "m.safetensors"

    def assert_decoded(self, folder: Path) -> None:
        view = load(qfs("export", self.write(folder), "-o", "-").stdout)
        assert_same(without_negative_zero(view), without_negative_zero(self.expected))

    def assert_refused(self, folder: Path, cause: str) -> None:
        result = qfs("export", self.write(folder), "-o", "-", check=False)
        assert result.returncode == 1
        assert cause in result.stderr.decode()


def layer_of(case: str, name: str) -> Model:
    """A layer of a fixture, under the name "l", with the fixture's config."""

    def pick(file: str) -> Tensors:
        tensors = load_file(FIXTURES / case / file).items()
        return {f"l{k.removeprefix(name)}": v for k, v in tensors if k.startswith(f"{name}.")}

    files = {path.name: json.loads(path.read_text()) for path in (FIXTURES / case).glob("*.json")}
    model = Model(pick("model.safetensors"), pick("expected"), files)
    assert model.expected
    return model


def text(value: object) -> torch.Tensor:
    return torch.tensor(list(json.dumps(value).encode()), dtype=torch.uint8)


K_PROJ = "model.layers.0.self_attn.k_proj"
COMFY = "model.diffusion_model."
ANNOUNCED = {
    "gptq": layer_of("gptqmodel/v1", "bits4"),
    "awq": layer_of("auto-round/awq", K_PROJ).beside(
        {"config.json": {"quantization_config": {"quant_method": "awq", "group_size": 32}}}
    ),
    "auto-round": layer_of("auto-round/symmetric", K_PROJ),
    "compressed-tensors": layer_of("compressed-tensors/w4a16", "layer0"),
    "fp8": layer_of("auto-round/fp8-block", K_PROJ).beside(
        {
            "config.json": {
                "quantization_config": {"quant_method": "fp8", "weight_block_size": [16, 32]}
            }
        }
    ),
    "modelopt": layer_of("modelopt/mixed-precision", "a"),
    "quark": layer_of("quark/int4", K_PROJ),
    "mlx": layer_of("mlx/affine-bf16", "layers.7").beside(
        {"config.json": {"quantization": {"bits": 4, "group_size": 64}}}
    ),
}
