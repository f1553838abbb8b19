"""docs/semantics.md backs each of its promises with a test that exists."""

import re
from pathlib import Path

from tests.support.mount import ROOT


def test_every_promise_names_a_test():
    page = (ROOT / "docs" / "semantics.md").read_text()
    named = set(re.findall(r"^\| (?!Promise ).* \| `?(.*?)`? \|$", page, re.MULTILINE))
    files = [*Path(__file__).parent.glob("test_*.py"), ROOT / "tests" / "guest" / "on_nfs.py"]
    code = "".join(path.read_text() for path in files)
    assert named
    assert named - set(re.findall(r"^def (test_\w+)", code, re.MULTILINE)) == set()
