"""Runs the libraries that write quantized models. These need the process that `write` gives."""

import importlib
import sys
import types
from pathlib import Path
from typing import Any
from unittest import mock

import torch

from tests.families import tiny
from tests.schemes.compress import compress

GROUP = 32


def prepare(folders: list[Path]) -> None:
    sys.path[:0] = map(str, folders)
    torch.set_num_threads(1)


def with_mlx_lm(original: Path, folder: Path, bits: int | None, dtype: str = "bfloat16") -> None:
    """As mlx_lm.convert does, but with no tokenizer."""
    from mlx_lm import utils

    model, config = utils.load_model(original)
    cast(model, dtype)
    if bits:
        model, config = utils.quantize_model(model, config, GROUP, bits)
    utils.save_model(folder, model)
    utils.save_config(config, folder / "config.json")


def with_mlx_vlm(original: Path, folder: Path, bits: int | None, dtype: str = "bfloat16") -> None:
    """As mlx_vlm.convert does, but with no processor."""
    from mlx_vlm import quant_utils, utils

    model, config = utils.load_model(original), utils.load_config(original)
    cast(model, dtype)
    if bits:
        config.setdefault("vision_config", {})
        model, config = quant_utils.quantize_model(
            model,
            config,
            GROUP,
            bits,
            quant_predicate=lambda path, *_, **__: not utils.skip_multimodal_module(path),
        )
    utils.save_weights(folder, model)
    utils.save_config(config, folder / "config.json")


def cast(model: Any, dtype: str) -> None:
    import mlx.core

    model.set_dtype(getattr(mlx.core, dtype))


def import_linearize() -> Any:
    """llm-compressor's own packages would import its pipelines, and all that calibration needs."""
    if "llmcompressor" not in sys.modules:
        [root] = [Path(folder) for folder in sys.path if Path(folder, "llmcompressor").is_dir()]
        for name in ("llmcompressor", "llmcompressor.modeling", "llmcompressor.utils"):
            sys.modules[name] = types.ModuleType(name)
            sys.modules[name].__path__ = [str(root.joinpath(*name.split(".")))]
        datasets = types.ModuleType("datasets")
        datasets.Dataset = datasets.DatasetDict = datasets.IterableDataset = object
        with mock.patch.dict(sys.modules, datasets=datasets):
            typing = importlib.import_module("llmcompressor.typing")
        sys.modules[typing.__name__] = typing
    return importlib.import_module("llmcompressor.modeling.moe.linearize")


def with_llm_compressor(
    kind: str, folder: Path, preset: str | None, repack: bool = False, **changes: Any
) -> None:
    """Makes a layer of each matrix of the experts, quantizes those, and may stack them again."""
    from compressed_tensors.quantization import preset_name_to_scheme

    linearize = import_linearize()
    model = tiny.model(kind, **changes)
    linearize.linearize_moe(model)
    if not preset:
        model.save_pretrained(folder)
        return
    scheme = preset_name_to_scheme(preset, [r"re:.*experts\.\d+\..*_proj$"])
    if scheme.weights.group_size:
        scheme.weights.group_size = GROUP
    compressor = compress(model, config_groups={"group_0": scheme})
    if repack:
        linearize.repack_moe(model)
    model.save_pretrained(folder)
    compressor.update_config(folder)
