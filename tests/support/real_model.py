"""A published model as llama.cpp converts and quantizes it, and llama.cpp's programs."""

import os
import subprocess
import sys
import tempfile
from pathlib import Path

from huggingface_hub import snapshot_download

from tests.support.mount import BUILD

MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"
LLAMA_CPP = BUILD / "conda" / "llama.cpp" / "bin"
CONVERTER = BUILD / "converter"
TIMEOUT = 600

# The converter needs the gguf-py that it came with, and so a process of its own.
CONVERT = """
import json, pathlib, sys, conversion, gguf
source, target = map(pathlib.Path, sys.argv[1:])
[architecture] = json.loads((source / "config.json").read_text())["architectures"]
converter = conversion.get_model_class(architecture)
converter(source, gguf.LlamaFileType.MOSTLY_BF16, target).write()
"""


def run(*command: object, **env: str) -> subprocess.CompletedProcess[str]:
    result = subprocess.run(
        list(map(str, command)),
        env=os.environ | env,
        capture_output=True,
        errors="replace",
        timeout=TIMEOUT,
        check=False,
    )
    if result.returncode != 0:
        raise RuntimeError(f"{command} exited with {result.returncode}: {result.stderr[-2000:]}")
    return result


def llama_cpp(program: str, *arguments: object) -> subprocess.CompletedProcess[str]:
    """Runs llama-PROGRAM to its end."""
    return run(LLAMA_CPP / f"llama-{program}", *arguments)


def download(model: str) -> Path:
    files = ["*config.json", "tokenizer.json", "modules.json", "spiece.model", "model.safetensors"]
    return Path(snapshot_download(model, allow_patterns=files, ignore_patterns="onnx/*"))


def convert_and_quantize(source: Path, target: Path, kind: str) -> None:
    """The converter's BF16 file is left beside the target."""
    plain, path = target.with_name("plain.gguf"), f"{CONVERTER}:{CONVERTER / 'gguf-py'}"
    run(sys.executable, "-c", CONVERT, source, plain, PYTHONPATH=path)
    llama_cpp("quantize", plain, target, kind, len(os.sched_getaffinity(0)))


def quantized_gguf(kind: str = "Q4_K_M", model: str = MODEL) -> Path:
    """Made once for each build folder. No tokenizer or config stands beside it."""
    target = BUILD / "real-model" / f"{Path(model).name}-{kind}.gguf"
    if not target.exists():
        source = download(model)
        target.parent.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=BUILD) as scratch:
            convert_and_quantize(source, Path(scratch, "quantized.gguf"), kind)
            Path(scratch, "quantized.gguf").rename(target)
    return target
