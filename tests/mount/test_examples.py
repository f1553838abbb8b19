"""The scripts in examples/ run on a mount. The one for moshi is in tests/moshi."""

import json
import os
import shutil
import subprocess
import sys

import pytest
import torch
from safetensors.torch import save_file

from tests.support import names, oracle_personaplex
from tests.support.mount import ROOT, TIMEOUT


def example(script, *arguments):
    command = [sys.executable, ROOT / "examples" / script, *arguments]
    env = os.environ | {"HF_HUB_OFFLINE": "1", "OMP_NUM_THREADS": "1"}
    return subprocess.run(
        command, env=env, stdout=subprocess.PIPE, text=True, timeout=TIMEOUT, check=True
    ).stdout


def write_int4(path, shapes):
    """Returns the weights."""
    stored, weights = {}, {}
    for name, shape in shapes.items():
        stored |= oracle_personaplex.int4(name, shape)[0]
        scales = stored[f"{name}.__scales__"].normal_(0, 0.1)
        weights[name] = oracle_personaplex.decode_int4(stored[name], scales, 64, shape)
    save_file(stored, path)
    return weights


def test_stream_tensors(store, mount):
    weights = write_int4(store / "m.safetensors", {f"layers.{i}.w": (i, 96) for i in (2, 10, 33)})
    lines = example("stream_tensors.py", mount() / names.folder("m")).splitlines()
    rows = [line.split("\t") for line in lines]
    assert [(name, json.loads(shape), float(peak)) for name, shape, peak in rows] == [
        (name, list(tensor.shape), tensor.abs().max().item()) for name, tensor in weights.items()
    ]


def write_llama(store):
    """Returns the model that the store's files decode to."""
    # Importing these takes seconds, which collecting the other tests should not cost.
    import tokenizers
    import transformers

    words = tokenizers.models.WordLevel({f"w{number}": number for number in range(99)}, "w0")
    tokenizer = tokenizers.Tokenizer(words)
    tokenizer.pre_tokenizer = tokenizers.pre_tokenizers.Whitespace()
    transformers.PreTrainedTokenizerFast(tokenizer_object=tokenizer).save_pretrained(store)
    sizes = {"hidden_size": 64, "intermediate_size": 96, "num_attention_heads": 4}
    config = transformers.LlamaConfig(
        vocab_size=99, num_hidden_layers=2, eos_token_id=None, **sizes
    )
    config.save_pretrained(store)
    model = transformers.AutoModelForCausalLM.from_config(config, dtype=torch.bfloat16)
    shapes = {name: tuple(tensor.shape) for name, tensor in model.state_dict().items()}
    model.load_state_dict(write_int4(store / "m.safetensors", shapes))
    return model


def test_run_transformers(store, mount):
    model = write_llama(store)
    [expected] = model.generate(torch.tensor([[5, 7]]), max_new_tokens=20, do_sample=False).tolist()
    assert len(set(expected)) > 5
    text = example("run_transformers.py", mount() / names.folder("m"), "w5 w7")
    assert text.split() == [f"w{number}" for number in expected]


@pytest.mark.slow
def test_divergence(store, mount, tmp_path):
    other = write_llama(store).float()
    original = type(other)(other.config)
    original.save_pretrained(tmp_path / "original")
    for path in store.glob("tokenizer*"):
        shutil.copy(path, tmp_path / "original")
    windows = torch.randint(99, (2, 20))
    # The last token is alone in its window, so nothing predicts it.
    (tmp_path / "text").write_text(" ".join(f"w{n}" for n in [*windows.flatten().tolist(), 1]))

    a, b = (model(windows, labels=windows) for model in (original, other))
    p, q = (torch.distributions.Categorical(logits=side.logits[:, :-1]) for side in (a, b))
    same = (p.mode == q.mode).float().mean()
    expected = [a.loss.exp(), b.loss.exp(), torch.distributions.kl_divergence(p, q).mean(), same]
    folders = tmp_path / "original", mount() / names.folder("m")
    lines = example("divergence.py", *folders, tmp_path / "text", "--context", "20").splitlines()
    assert [float(line.split()[-1]) for line in lines] == pytest.approx(
        [figure.item() for figure in expected], rel=1e-3, abs=1e-4
    )
