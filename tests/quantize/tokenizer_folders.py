"""Tokenizers beside a tiny model, and what llama.cpp makes of the file that qfs writes."""

import json
import shutil
from pathlib import Path

import gguf
import torch
from huggingface_hub import snapshot_download
from safetensors.torch import save_file

from tests.support.mount import qfs
from tests.support.real_model import llama_cpp

WIDTH = 32
TOKENIZER_FILES = ["tokenizer*", "*.model", "vocab.*", "merges.txt", "special_tokens_map.json"]


def copy_published(model, folder, without=()):
    source = snapshot_download(model, allow_patterns=TOKENIZER_FILES, ignore_patterns=["*/*"])
    folder.mkdir(exist_ok=True)
    for pattern in TOKENIZER_FILES:
        for path in Path(source).glob(pattern):
            if path.name not in without:
                shutil.copyfile(path, folder / path.name)


def edit(path, **changes):
    """Sets members of a JSON file, which need not be there."""
    content = json.loads(path.read_bytes()) if path.exists() else {}
    path.write_text(json.dumps(content | changes))


def add_model(folder, rows, **settings):
    """A Llama of one layer. llama.cpp takes any tokenizer with it."""
    layer = [f"self_attn.{name}_proj" for name in "qkvo"]
    layer += [f"mlp.{name}_proj" for name in ("gate", "up", "down")]
    shapes = {f"layers.0.{name}": (WIDTH, WIDTH) for name in layer}
    shapes |= {f"layers.0.{name}_layernorm": (WIDTH,) for name in ("input", "post_attention")}
    shapes |= {"norm": (WIDTH,), "embed_tokens": (rows, WIDTH)}
    tensors = {f"model.{name}.weight": torch.ones(shape).half() for name, shape in shapes.items()}
    save_file(tensors, folder / "model.safetensors")
    config = {
        "architectures": ["LlamaForCausalLM"],
        "model_type": "llama",
        "vocab_size": rows,
        "hidden_size": WIDTH,
        "intermediate_size": WIDTH,
        "num_hidden_layers": 1,
        "num_attention_heads": 2,
        "num_key_value_heads": 2,
        "max_position_embeddings": 64,
        "rms_norm_eps": 1e-5,
        "rope_theta": 1e4,
        "tie_word_embeddings": True,
    }
    (folder / "config.json").write_text(json.dumps(config | settings))


class Written:
    """The GGUF file that qfs makes of a folder."""

    def __init__(self, folder):
        self.path = folder.with_suffix(".gguf")
        result = qfs("quantize", folder, "--type", "q8_0", "-o", self.path, "--force")
        self.report = (result.stdout + result.stderr).decode()

    def fields(self):
        """Those of the tokenizer, without "tokenizer." and "ggml."."""
        return {
            key.removeprefix("tokenizer.").removeprefix("ggml."): field.contents()
            for key, field in gguf.GGUFReader(self.path).fields.items()
            if key.startswith("tokenizer.")
        }

    def ids(self, text):
        """llama-tokenize puts no token after a text unless it puts one before it."""
        prompt = self.path.with_suffix(".txt")
        prompt.write_bytes(text.encode())
        printed = llama_cpp("tokenize", "-m", self.path, "-f", prompt, "--ids", "--no-escape")
        return json.loads(printed.stdout)
