"""Files that each scheme's own library wrote, against what that library decodes from them.

A folder fixtures/LIBRARY/CASE/ has model.safetensors or model.gguf, any side files, and `expected`,
in safetensors. fixtures/LIBRARY/make.py made them, and says with which version.
"""

from pathlib import Path

from safetensors.torch import load_file

from tests.support import names
from tests.support.tensors import assert_same, without_negative_zero

FIXTURES = Path(__file__).with_name("fixtures")


def pytest_generate_tests(metafunc):
    cases = sorted(path.parent.relative_to(FIXTURES) for path in FIXTURES.glob("*/*/expected"))
    metafunc.parametrize("case", cases, ids=str)


def test_fixture(mount, level_env, case):
    point = mount("--device", "cpu", env=level_env, source=FIXTURES / case)
    assert not (point / names.error("model")).exists(), (point / names.error("model")).read_text()
    view, expected = load_file(point / names.view("model")), load_file(FIXTURES / case / "expected")
    assert_same(without_negative_zero(view), without_negative_zero(expected))
