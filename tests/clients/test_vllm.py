"""`vllm serve` answers from a mount as it does from the weights decoded without qfs."""

import functools
import shutil
import subprocess
from pathlib import Path

import pytest
import torch
from huggingface_hub import snapshot_download
from transformers import AutoModelForCausalLM

from tests.clients import vllm_server
from tests.clients.outputs import SENTENCES
from tests.support import names
from tests.support.mount import qfs, status
from tests.support.real_model import MODEL

pytestmark = [pytest.mark.slow, pytest.mark.timeout(3600)]

# Each model's folder in an ordinary mount.
FOLDERS = {
    "org/tiny-GGUF": names.folder("tiny-Q8_0"),
    "org/tiny-GPTQ": names.folder("model"),
    "org/embedding-NF4": names.folder("model"),
}


@pytest.fixture(scope="module")
def installed():
    if not shutil.which("micromamba"):
        pytest.skip("there is no micromamba to install vLLM with")
    subprocess.run([Path(__file__).with_name("install-vllm.sh"), vllm_server.PREFIX], check=True)


@pytest.fixture(scope="module")
def ask(installed, tmp_path_factory):
    """ask(name, model) serves that path or hub name, and gives its answers."""
    scratch = tmp_path_factory.mktemp("vllm")

    @functools.cache
    def answers(name, model, cache=scratch):
        question = vllm_server.embed if "embedding" in name else vllm_server.complete
        with vllm_server.serving(model, cache, scratch) as port:
            return [question(port, sentence) for sentence in SENTENCES]

    return answers


def assert_pinned(point):
    routes = [(row["served_from"], row["why"]) for row in status(point)["views"]]
    assert routes == [("huge pages", "a loader opened it")]


@pytest.mark.parametrize("name", FOLDERS)
def test_by_path(ask, models, mount, name, request):
    expected = ask(name, models.plain / name)
    point = mount(source=models.published)
    assert ask(name, point / name / FOLDERS[name]) == expected
    request.getfixturevalue("can_pin")
    assert_pinned(point)


@pytest.mark.parametrize("name", FOLDERS)
def test_by_hub_name(ask, models, mount, name, request):
    expected = ask(name, models.plain / name)
    point = mount("--replace", source=models.cache)
    assert ask(name, name, point) == expected
    request.getfixturevalue("can_pin")
    assert_pinned(point)


def test_shards_by_hub_name(ask, models, mount):
    name = "org/sharded-AWQ"
    assert ask(name, name, mount("--replace", source=models.cache)) == ask(
        name, models.plain / name
    )


@pytest.mark.usefixtures("installed")
def test_a_source_folder_loads_without_its_view(models, mount, tmp_path):
    """vLLM loads every *.safetensors that a folder lists, and dies of an unknown tensor.

    It is asked nothing, since it has no GPTQ kernel for AVX2.
    """
    point = mount(source=models.published)
    folder = point / "org/tiny-GPTQ"
    assert (folder / names.view("model")).is_file()
    with vllm_server.serving(folder, tmp_path, tmp_path):
        assert status(point)["decoded_bytes"] == 0


def round_activations(model, kind):
    """As the 8-bit schemes ask: with a scale for each token, before each quantized layer."""

    def rounded(_, inputs):
        scale = inputs[0].abs().amax(-1, keepdim=True) / (448 if kind == "fp8" else 127)
        scaled = inputs[0] / scale
        return (scaled.to(torch.float8_e4m3fn).float() if kind == "fp8" else scaled.round()) * scale

    for layer in model.model.layers.modules():
        if isinstance(layer, torch.nn.Linear):
            layer.register_forward_pre_hook(rounded)


@torch.no_grad()
def log_probabilities(model, answers):
    found = []
    for answer in answers:
        prompt, made = answer["prompt_token_ids"], answer["token_ids"]
        logits = model(torch.tensor([prompt + made])).logits[0, len(prompt) - 1 : -1]
        found.append(logits.log_softmax(-1)[range(len(made)), made])
    return torch.cat(found)


@pytest.mark.parametrize("kind", ["fp8", "int8", "w4a16"])
def test_what_qfs_quantizes_is_served_natively(ask, store, mount, kind):
    """vLLM has no CPU kernel for nvfp4 or mxfp4."""
    source = snapshot_download(
        MODEL, allow_patterns=["*.json", "model.safetensors"], ignore_patterns=["*/*"]
    )
    qfs("quantize", source, "--type", kind, "-o", store / kind)
    answers = ask(kind, store / kind)
    served = torch.tensor([answer["logprobs"]["token_logprobs"] for answer in answers]).flatten()
    folder = mount() / kind / names.folder("model")
    model = AutoModelForCausalLM.from_pretrained(folder, dtype=torch.float32)
    expected = log_probabilities(model, answers)
    if kind != "w4a16":
        round_activations(model, kind)
    # No two programs round activations alike, but each strays about as far by doing so.
    stray = (log_probabilities(model, answers) - expected).abs().mean()
    gap = (served - expected).abs().mean()
    print(f"{kind}: vLLM is {gap:.3f} away, and rounding activations costs {stray:.3f}")
    assert gap < 0.1 + stray
