"""Runs tests of the mount on Debian 12's own kernel, and on_nfs.py on its NFS client."""

import os
import platform
import shlex
import sys
from pathlib import Path
from xml.etree import ElementTree

import pytest

from tests.guest import machine
from tests.support.mount import QFS, ROOT

SECONDS = 3600
# docs/semantics.md lists these.
FILES = [
    "guest/on_nfs",
    "mount/test_changes",
    "mount/test_other_users",
    "mount/test_crashes",
    "mount/test_takeover",
    "mount/test_read_only",
    "mount/test_tree",
    "mount/test_reads",
]
TOO_LONG = [
    "mount/test_other_users.py::test_random_owners",
    "mount/test_reads.py::test_any_range[",
    "mount/test_reads.py::test_many_readers_at_once",
]


def is_debian_12() -> bool:
    release = platform.freedesktop_os_release()
    return (release["ID"], release.get("VERSION_ID"), platform.machine()) == (
        "debian",
        "12",
        "x86_64",
    )


pytestmark = [
    pytest.mark.slow,
    pytest.mark.timeout(SECONDS + 600),
    pytest.mark.skipif(not is_debian_12(), reason="the guest runs on this system's own files"),
    pytest.mark.skipif(os.geteuid() != 0, reason="the guest's root must read as root"),
]


@pytest.fixture(scope="module")
def cases(tmp_path_factory):
    """The guest's report. Importing PyTorch there takes minutes, so all files share one run."""
    folder = tmp_path_factory.mktemp("guest")
    commands = [
        ["export", "PATH=/usr/sbin:/usr/bin", "HOME=/root", "LANG=C.UTF-8", f"QFS={QFS}"],
        ["cd", ROOT],
        [Path(__file__).with_name("serve_nfs.sh"), machine.PREFIX / "root"],
        [
            *(sys.executable, "-m", "pytest", "-v", "--basetemp=/scratch/tests"),
            *("--junitxml=/exchange/report.xml", *(f"tests/{file}.py" for file in FILES)),
            *(f"--deselect=tests/{test}" for test in TOO_LONG),
        ],
    ]
    machine.install()
    script = " && ".join(shlex.join(map(str, command)) for command in commands)
    status, output = machine.run(script, folder, SECONDS)
    assert status in (pytest.ExitCode.OK, pytest.ExitCode.TESTS_FAILED), output
    assert (folder / "exchange" / "report.xml").exists(), output
    return ElementTree.parse(folder / "exchange" / "report.xml").findall(".//testcase")


@pytest.mark.parametrize("file", FILES)
def test_on_linux_6_1(cases, file):
    own = [case for case in cases if case.get("classname") == "tests." + file.replace("/", ".")]
    problems = [
        f"{case.get('name')}: {outcome.text}"
        for case in own
        for outcome in case
        if outcome.tag in ("failure", "error")
    ]
    assert not problems, "\n\n".join(problems)
    assert any(case.find("skipped") is None for case in own)
