"""Stock moshi from PyPI runs on the views, just as on weights that were decoded without qfs."""

import json
import os
import shutil
import subprocess
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import psutil
import pytest
import torch
from safetensors.torch import load_file, save_file

from tests.moshi import releases
from tests.support import names
from tests.support.daemon import wait_until
from tests.support.mount import BUILD, ROOT, TIMEOUT
from tests.support.tensors import assert_same

PYTHON = BUILD / "moshi" / "bin" / "python"
STOCK = Path(__file__).with_name("stock.py")
ENV = {"NO_TORCH_COMPILE": "1", "HF_HUB_OFFLINE": "1", "OMP_NUM_THREADS": "1"}
FRAME = 1920

pytestmark = pytest.mark.skipif(
    not PYTHON.exists(), reason="tests/setup.sh has not installed moshi"
)


def python(*arguments):
    command = [PYTHON, *map(str, arguments)]
    result = subprocess.run(
        command, env=os.environ | ENV, capture_output=True, text=True, timeout=TIMEOUT, check=False
    )
    assert result.returncode == 0, result.stderr
    return result.stdout


@pytest.fixture(scope="module")
def parts(tmp_path_factory):
    """A folder with Mimi, the tokenizer, the config and some speech."""
    folder = tmp_path_factory.mktemp("parts")
    python(STOCK, "make", folder)
    return folder


@pytest.fixture
def publish(parts, store, mount):
    """publish(writer) gives the mounted folder of a release, and the weights that it stands for."""

    def run(writer):
        shapes = json.loads((parts / "shapes.json").read_text())
        weights = writer(store / "m", {name: tuple(shape) for name, shape in shapes.items()})
        config = json.loads((parts / "config.json").read_text())
        if writer is releases.pytorch_q8:
            config |= {"quantize": True, "moshi_name": "m.safetensors"}
        (store / "config.json").write_text(json.dumps(config))
        shutil.copy(parts / "tokenizer.model", store)
        shutil.copy(parts / "mimi.safetensors", store)
        return mount() / names.folder("m"), weights

    return run


def plain_folder(parts, folder, weights):
    shutil.copytree(parts, folder)
    save_file({name: t.clone() for name, t in weights.items()}, folder / "model.safetensors")
    return folder


def options(folder, mimi):
    files = ["--moshi-weight", folder / "model.safetensors", "--mimi-weight", mimi]
    return [*files, "--tokenizer", folder / "tokenizer.model", "--device", "cpu"]


@pytest.fixture
def infer(parts, tmp_path_factory):
    """infer(folder, ...) gives the audio that run_inference writes with each."""

    def run(folder, output):
        mimi = folder.parent / "mimi.safetensors"
        arguments = options(folder, mimi if mimi.exists() else parts / mimi.name)
        arguments += ["--config", folder / "config.json", "--batch-size", 1]
        python("-m", "moshi.run_inference", *arguments, parts / "in.wav", output)
        return output.read_bytes()

    def run_all(*folders):
        outputs = [tmp_path_factory.mktemp("audio") / "out.wav" for _ in folders]
        with ThreadPoolExecutor(2) as pool:
            return list(pool.map(run, folders, outputs))

    return run_all


@pytest.mark.parametrize("writer", releases.WRITERS)
def test_inference(parts, publish, infer, tmp_path, writer):
    folder, weights = publish(writer)
    python(STOCK, "hold", folder / "config.json", folder / "model.safetensors", tmp_path / "held")
    assert_same(load_file(tmp_path / "held"), weights)
    audio, expected = infer(folder, plain_folder(parts, tmp_path / "plain", weights))
    assert len(audio) > 15 * FRAME * 2
    assert audio == expected


def test_the_audio_shows_misplaced_tensors(parts, publish, infer, tmp_path):
    folder, weights = publish(releases.k_quant)
    swaps = [
        ("depformer.layers.1.self_attn.out_projs.{}.weight", 1, 2),
        ("depformer_emb.{}.weight", 0, 1),
        ("transformer.layers.0.norm{}.alpha", 1, 2),
    ]
    wrong = []
    for number, (name, one, other) in enumerate(swaps):
        a, b = name.format(one), name.format(other)
        swapped = weights | {a: weights[b], b: weights[a]}
        wrong.append(plain_folder(parts, tmp_path / f"wrong{number}", swapped))
    assert len(set(infer(folder, *wrong))) == 1 + len(swaps)


def test_the_server_answers(parts, publish):
    folder, _ = publish(releases.k_quant)
    command = [PYTHON, STOCK, "serve", *options(folder, folder.parent / "mimi.safetensors")]
    command += ["--config-path", folder / "config.json", "--static", "none"]
    command += ["--host", "127.0.0.1", "--port", "0"]
    with psutil.Popen(command, env=os.environ | ENV) as server:

        def listening():
            assert server.poll() is None
            return [c.laddr for c in server.net_connections() if c.status == psutil.CONN_LISTEN]

        try:
            wait_until(listening, TIMEOUT)
            [(host, port)] = listening()
            assert host == "127.0.0.1"
            heard = torch.tensor(json.loads(python(STOCK, "talk", port, parts / "in.wav", 10)))
        finally:
            server.kill()
    assert len(heard) >= 10 * FRAME
    assert heard.isfinite().all()
    assert heard[FRAME:].std() > 1e-4


def test_the_example(parts, publish, infer, tmp_path):
    folder, _ = publish(releases.candle_q8)
    files = [folder.parent / "mimi.safetensors", folder / "tokenizer.model", parts / "in.wav"]
    python(ROOT / "examples" / "run_moshi.py", folder, *files, tmp_path / "out.wav")
    assert [(tmp_path / "out.wav").read_bytes()] == infer(folder)
