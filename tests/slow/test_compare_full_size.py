"""Two 7B models are compared in little memory."""

import json

import pytest

from tests.bench.reading import every_layout
from tests.support import synthetic
from tests.support.mount import qfs

PLAIN = synthetic.Layout(lambda name, shape: iter([synthetic.Stored(name, "BF16", shape)]))
LLAMA = synthetic.llama_shapes(layers=32, hidden=4096, feed_forward=14336, vocabulary=32000)
LAYERS = {name: shape for name, shape in LLAMA.items() if name.startswith("model.layers.")}


@pytest.mark.slow
@pytest.mark.parametrize("threads", [4, 64])
@pytest.mark.parametrize("kinds", ["bf16 int4", "bf16 gptq4-act-order", "gptq4 awq4"])
def test_peak_memory(tmp_path, kinds, threads):
    layouts = every_layout() | {"bf16": PLAIN, "int4": "int4"}
    folders = [tmp_path / kind for kind in kinds.split()]
    for folder in folders:
        folder.mkdir()
        path = folder / "model.safetensors"
        synthetic.write_safetensors(path, layouts[folder.name], LAYERS, hollow=True)
    result = qfs("compare", *folders, "--json", "--threads", threads, launcher=["time", "-f", "%M"])
    for folder in folders:
        (folder / "model.safetensors").unlink()
    print(f"{kinds} on {threads} threads: a peak of {int(result.stderr) >> 10} MiB")
    assert json.loads(result.stdout)["tensors_changed"] == 32 * 7
    assert int(result.stderr) < 256 << 10
