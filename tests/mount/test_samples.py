"""Slices of real models, kept outside the project.

QFS_SAMPLES names a folder with the sources in store/ and what their views must hold in expected/.
"""

import os
from pathlib import Path

import pytest
from safetensors.torch import load_file

from tests.support import names
from tests.support.tensors import assert_same, without_negative_zero

SAMPLES = os.environ.get("QFS_SAMPLES")


@pytest.mark.skipif(not SAMPLES, reason="QFS_SAMPLES does not name a folder of samples")
def test_samples(mount, level_env):
    point = mount("--device", "cpu", env=level_env, source=Path(SAMPLES, "store"))
    expected = Path(SAMPLES, "expected")
    paths = sorted(expected.rglob(names.view("*")))
    assert paths
    for path in paths:
        view = load_file(point / path.relative_to(expected))
        assert_same(without_negative_zero(view), without_negative_zero(load_file(path)))
    assert "unrecoverable" in (point / "personaplex" / names.error("lost-scales")).read_text()
