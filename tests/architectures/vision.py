"""Tiny vision models, through the converter as a text model and a projector, and back."""

import importlib
import json
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any
from unittest import mock

import numpy as np
import pytest
import tokenizers
import torch
import transformers
from PIL import Image
from safetensors.torch import load_file, save_file

from tests.architectures import converter
from tests.architectures.loading import load_quietly
from tests.support import names
from tests.support.mount import qfs
from tests.support.tensors import assert_same

PROJECTOR = "mmproj-BF16.gguf"
VOCABULARY = 320
TEXT = {
    "vocab_size": VOCABULARY,
    "bos_token_id": 257,
    "eos_token_id": 258,
    "pad_token_id": 259,
    "num_hidden_layers": 2,
    "hidden_size": 64,
    "intermediate_size": 96,
    "num_attention_heads": 4,
    "num_key_value_heads": 2,
    "head_dim": 24,
    "max_position_embeddings": 2048,
    "rms_norm_eps": 3e-3,
}
COLOURS = {"image_mean": [0.4, 0.5, 0.6], "image_std": [0.2, 0.3, 0.25]}
FIRST_SPECIAL = 260
TEMPLATE = (
    "{% for m in messages %}{{ m.role }}: {% for c in m.content %}"
    "{{ 'IMAGE' if c.type == 'image' else c.text }}{% endfor %}{{ eos_token }}{% endfor %}"
)


def make_backend(special: Sequence[str]) -> tokenizers.Tokenizer:
    """GPT-2's kind, with one merge."""
    steps = tokenizers.pre_tokenizers.ByteLevel
    vocabulary = {token: i for i, token in enumerate([*sorted(steps.alphabet()), "at"])}
    backend = tokenizers.Tokenizer(tokenizers.models.BPE(vocabulary, [("a", "t")]))
    backend.pre_tokenizer = steps(add_prefix_space=False)
    backend.decoder = tokenizers.decoders.ByteLevel()
    spare = [f"<spare{i}>" for i in range(FIRST_SPECIAL + len(special), VOCABULARY)]
    backend.add_special_tokens(["<s>", "</s>", "<pad>", *special, *spare])
    return backend


@dataclass
class Case:
    model_type: str
    settings: dict[str, Any]
    # Makes the processor, given the tokenizer and the chat template as keywords.
    processor: Callable[..., Any]
    # Their ids count from FIRST_SPECIAL.
    special: Sequence[str]
    # What stands for an image in a prompt.
    marker: str
    roles: dict[str, str] | None = None
    # Gives a tensor the name that published checkpoints have, where transformers saves another.
    rename: Callable[[str], str] = str
    backend: Callable[[Sequence[str]], tokenizers.Tokenizer] = make_backend


def make_tokenizer(case: Case) -> transformers.PreTrainedTokenizerFast:
    return transformers.PreTrainedTokenizerFast(
        tokenizer_object=case.backend(case.special),
        bos_token="<s>",
        eos_token="</s>",
        pad_token="<pad>",
        model_input_names=["input_ids", "attention_mask"],
        **(case.roles or {}),
    )


def save(case: Case, folder: Path, seed: int = 0) -> tuple[torch.nn.Module, Any]:
    """An f32 model whose weights bf16 holds exactly, and its processor."""
    config = transformers.AutoConfig.for_model(
        case.model_type, **json.loads(json.dumps(case.settings))
    )
    model = transformers.AutoModelForImageTextToText.from_config(
        config, attn_implementation="eager"
    )
    generator = torch.Generator().manual_seed(seed)
    for name, weight in model.named_parameters():
        is_gain = weight.ndim == 1 and name.endswith("weight")
        values = torch.randn(weight.shape, generator=generator) / 5 + is_gain
        # The converter stores some as f16, and adds 1 to others.
        weight.data.copy_(((values * 1024).round() / 1024).bfloat16())
    for name, buffer in model.named_buffers():
        if name.endswith(("layer_scalar", "std_bias", "std_scale", "put_min", "put_max")):
            values = torch.rand(buffer.shape, generator=generator) + 0.5
            buffer.copy_((-values if name.endswith("_min") else values).bfloat16())
    model.save_pretrained(folder)
    weights = load_file(folder / "model.safetensors")
    renamed = {case.rename(name): weight.clone() for name, weight in weights.items()}
    save_file(renamed, folder / "model.safetensors", {"format": "pt"})
    template = TEMPLATE.replace("IMAGE", case.marker)
    processor = case.processor(tokenizer=make_tokenizer(case), chat_template=template)
    processor.save_pretrained(folder)
    return model.eval(), transformers.AutoProcessor.from_pretrained(folder)


def convert(source: Path, target: Path, file_type: str = "MOSTLY_BF16", **options: object) -> Path:
    """The projector if the target is named like one, or else the text model with its tokenizer."""
    if not converter.SOURCE.exists():
        pytest.skip(f"llama.cpp's converter is not in {converter.SOURCE}")
    is_projector = "mmproj" in target.name.lower()
    with converter.its_own_gguf() as gguf:
        base = importlib.import_module("conversion.base")
        kind = base.ModelType.MMPROJ if is_projector else base.ModelType.TEXT
        settings = base.ModelBase.load_hparams(source, False)
        model_class = importlib.import_module("conversion").get_model_class(
            base.get_model_architecture(settings, kind), mmproj=is_projector
        )
        # It knows tokenizers by a checksum, and so not a tiny one.
        is_tiny = len(json.loads((source / "tokenizer.json").read_text())["model"]["vocab"]) < 1000
        name = (lambda *_: "gpt-2") if is_tiny else base.TextModel.get_vocab_base_pre
        with mock.patch.object(base.TextModel, "get_vocab_base_pre", name):
            model_class(
                source, gguf.LlamaFileType[file_type], target, eager=True, **options
            ).write()
    return target


def convert_both(case: Case, saved: Path, store: Path) -> tuple[torch.nn.Module, Any]:
    """As save(), with "m.gguf" and PROJECTOR in the store."""
    original = save(case, saved)
    convert(saved, store / "m.gguf")
    convert(saved, store / PROJECTOR)
    return original


def notes(store: Path) -> dict[str, str]:
    rows = json.loads(qfs("ls", "--json", store).stdout)
    return {row["model"]: row["note"] or "" for row in rows}


def ask(processor: Any, height: int = 70, width: int = 100) -> Any:
    """The inputs for a question about an image of noise."""
    pixels = np.random.default_rng(0).integers(256, size=(height, width, 3), dtype=np.uint8)
    content = [
        {"type": "image", "image": Image.fromarray(pixels)},
        {"type": "text", "text": "What is that?"},
    ]
    return processor.apply_chat_template(
        [{"role": "user", "content": content}], tokenize=True, return_dict=True, return_tensors="pt"
    )


def assert_computes_the_same(folder: Path, original: torch.nn.Module, processor: object) -> None:
    model = load_quietly(folder, "AutoModelForImageTextToText")
    rebuilt = transformers.AutoProcessor.from_pretrained(folder)
    assert (type(model), type(rebuilt)) == (type(original), type(processor))
    # One image is scaled down, and one is not.
    for size in ((70, 100), (40, 20)):
        ours, theirs = ask(rebuilt, *size), ask(processor, *size)
        torch.testing.assert_close(dict(ours), dict(theirs))
        with torch.no_grad():
            logits = model(**ours).logits, original(**theirs).logits
        torch.testing.assert_close(*logits, rtol=0, atol=5e-4)


def assert_round_trip(case: Case, saved: Path, store: Path, mount: Callable[[], Path]) -> Path:
    """The whole check of one case. Returns its folder."""
    original, processor = convert_both(case, saved, store)
    folder = mount() / names.folder("m")
    weights = {name: t.bfloat16() for name, t in load_file(saved / "model.safetensors").items()}
    assert_same(load_file(folder / "model.safetensors"), weights)
    assert_computes_the_same(folder, original, processor)
    return folder
