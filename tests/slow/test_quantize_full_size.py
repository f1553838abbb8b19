"""A 7B model is quantized in little memory."""

import os
import subprocess

import pytest

from tests.support import synthetic
from tests.support.mount import QFS, TIMEOUT


@pytest.mark.slow
@pytest.mark.parametrize("kind", ["q4_k_m", "int4"])
def test_peak_memory(store, tmp_path, kind):
    plain = synthetic.Layout(lambda name, shape: iter([synthetic.Stored(name, "BF16", shape)]))
    synthetic.write_safetensors(store / "m.sft", plain, synthetic.personaplex_shapes(), hollow=True)
    command = [
        "time",
        "-f",
        "%M",
        QFS,
        "quantize",
        store / "m.sft",
        "-t",
        kind,
        "-o",
        tmp_path / "out",
    ]
    result = subprocess.run(command, capture_output=True, timeout=2 * TIMEOUT, check=True)
    [written] = (tmp_path / "out").iterdir()
    size = os.path.getsize(written)
    written.unlink()
    print(f"{kind}: a peak of {int(result.stderr) >> 10} MiB")
    assert 4e9 < size < 6e9
    assert int(result.stderr) < 512 << 10
