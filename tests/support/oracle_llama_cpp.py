"""What llama.cpp computes from a file. It runs as a program, since bad files make it abort."""

import array
import ctypes
import subprocess
import sys
from pathlib import Path
from typing import Any

TOKENS = [5, 17, 3, 40, 8, 8, 61, 29, 11, 50, 7, 33, 21, 9, 44, 13, 6, 58, 26, 35]


class Opaque(ctypes.Structure):
    """Room for any of its structs of settings, which are only handed back to it."""

    _fields_ = (("bytes", ctypes.c_uint64 * 64),)


class Batch(ctypes.Structure):
    _fields_ = (("count", ctypes.c_int32), ("arrays", ctypes.c_void_p * 6))


def outputs(prefix: Path, path: Path, causal: bool = True) -> list[float]:
    """The logits after TOKENS; or an encoder's last state. `prefix` is where it is installed."""
    words = [sys.executable, "-S", __file__, str(prefix), str(path), str(int(causal))]
    done = subprocess.run(words, capture_output=True, timeout=120, check=False)
    if done.returncode != 0:
        raise RuntimeError(done.stderr.decode(errors="replace")[-2000:])
    return array.array("f", done.stdout).tolist()


def main(prefix: str, path: str, causal: str) -> None:
    library = ctypes.CDLL(f"{prefix}/lib/libllama.so")
    pointer, number = ctypes.c_void_p, ctypes.c_int32

    def call(name: str, result: type | None, *arguments: object) -> Any:
        function = getattr(library, name)
        function.restype = result
        value = function(*arguments)
        return pointer(value or sys.exit(f"{name} failed")) if result is pointer else value

    call("ggml_backend_load_all_from_path", None, f"{prefix}/bin".encode())
    settings = call("llama_model_default_params", Opaque)
    model = call("llama_model_load_from_file", pointer, path.encode(), settings)
    settings = call("llama_context_default_params", Opaque)
    context = call("llama_init_from_model", pointer, model, settings)
    call("llama_set_n_threads", None, context, 1, 1)
    call("llama_set_embeddings", None, context, causal == "0")
    tokens = (number * len(TOKENS))(*TOKENS)
    batch = call("llama_batch_get_one", Batch, tokens, len(TOKENS))
    encodes = call("llama_model_has_encoder", ctypes.c_bool, model)
    if call("llama_encode" if encodes else "llama_decode", number, context, batch) != 0:
        sys.exit("it could not run")
    if causal == "0":
        count = call("llama_model_n_embd", number, model)
        if call("llama_pooling_type", number, context) == 0:
            values = call("llama_get_embeddings_ith", pointer, context, -1)
        else:
            values = call("llama_get_embeddings_seq", pointer, context, 0)
            count = 1 if call("llama_pooling_type", number, context) == 4 else count
    else:
        count = call("llama_vocab_n_tokens", number, call("llama_model_get_vocab", pointer, model))
        values = call("llama_get_logits_ith", pointer, context, -1)
    sys.stdout.buffer.write(ctypes.string_at(values, 4 * count))


if __name__ == "__main__":
    main(*sys.argv[1:])
