"""Help, exit statuses and the messages that go with them."""

import re

import pytest

from tests.support.cpu import LACKING
from tests.support.mount import qfs, status

OPTIONS = {
    "mount": [
        "--foreground",
        "--allow-other",
        "--cache-size",
        "--pin",
        "--device",
        "--threads",
        "-o,",
    ],
    "unmount": ["--lazy"],
    "warm": ["PATH"],
    "quantize": ["--type", "--keep", "--pure", "--profile", "--list-profiles", "--force", "--json"],
    "compare": ["A B", "--json", "--threads", "--raw-names"],
    "bench": ["--json", "--device", "[MODEL]"],
    "status": ["--json"],
    "ls": ["--json", "--check"],
    "inspect": ["--json"],
    "export": ["--output", "--device", "--threads"],
}

# Each runs in a folder that holds store/m.gguf and an empty mnt/.
FAILURES = {
    "": (2, "Usage:"),
    "frobnicate": (2, 'no command "frobnicate"'),
    "ls": (2, "usage: qfs ls STORE"),
    "ls store mnt": (2, "usage: qfs ls STORE"),
    "ls --jsn store": (2, "--jsn"),
    "mount store": (2, "usage: qfs mount STORE MOUNTPOINT"),
    "mount --cache-size lots store mnt": (2, "a size looks like"),
    "mount --cache-size=-1 store mnt": (2, "a size looks like"),
    "mount --cache-size 99999999T store mnt": (2, "a size looks like"),
    "mount --threads 0 store mnt": (2, "--threads 0"),
    "mount --device tpu store mnt": (2, "--device tpu"),
    "mount --device cuda:x store mnt": (2, "--device cuda:x"),
    "export store/m.gguf": (2, "-o FILE"),
    "compare store/m.gguf": (2, "usage: qfs compare A B"),
    "compare store/m.gguf gone.gguf": (1, "gone.gguf: cannot open it"),
    "ls gone": (1, "gone: cannot open the store"),
    "ls store/m.gguf": (1, "not a directory"),
    "inspect mnt": (1, "directory with no model"),
    "inspect gone.gguf": (1, "gone.gguf: cannot open it"),
    "inspect model.bin": (1, "ends in .safetensors"),
    "export store/m.gguf -o gone/out": (1, "gone/out: cannot write it: No such file"),
    "export store/m.gguf -o gone/out/": (1, "gone/out: cannot write it: No such file"),
    "export store/m.gguf -o store": (1, "store: it is not empty"),
    "mount gone mnt": (1, "gone: cannot open the store"),
    "mount store/m.gguf mnt": (1, "not a directory"),
    "mount store gone": (1, "gone: there is no such mount point"),
    "mount store store/m.gguf": (1, "not a directory"),
    "mount -o nonsense store mnt": (1, "nonsense"),
    "mount --device cuda store mnt": (1, "--device cuda cannot use a GPU"),
    "mount -f --device cuda:0 store mnt": (1, "--device cuda cannot use a GPU"),
    "export --device cuda store/m.gguf -o mnt/out": (1, "--device cuda cannot use a GPU"),
    "status mnt": (1, "not a qfs mount point"),
    "unmount mnt": (1, "not a qfs mount point"),
}

NO_GPU = {"CUDA_VISIBLE_DEVICES": ""}


@pytest.mark.parametrize("flag", ["--help", "-h", "help"])
def test_help_lists_every_command(flag):
    result = qfs(flag)
    assert set(re.findall(r"^  (\w+)  ", result.stdout.decode(), re.MULTILINE)) >= OPTIONS.keys()
    assert result.stderr == b""


@pytest.mark.parametrize("command", OPTIONS)
def test_help_of_a_command(command):
    text = qfs(command, "--help").stdout.decode()
    assert [word for word in (f"qfs {command}", *OPTIONS[command]) if word not in text] == []


def test_version():
    text = qfs("--version", env={"QFS_CPU": "scalar"}).stdout.decode()
    assert re.fullmatch(r"qfs [\d.]+, on libfuse 3.*\nbuilt in: scalar.*\nin use: scalar.*\n", text)


@pytest.mark.parametrize("line", FAILURES)
def test_failure(model, tmp_path, monkeypatch, line):
    code, message = FAILURES[line]
    monkeypatch.chdir(tmp_path)
    (tmp_path / "mnt").mkdir()
    result = qfs(*line.split(), env=NO_GPU, check=False)
    assert qfs("unmount", "mnt", check=False).returncode == 1, "it mounted"
    assert (result.returncode, result.stdout) == (code, b"")
    assert message in result.stderr.decode()
    assert list((tmp_path / "mnt").iterdir()) == []


def test_unknown_cpu_level(model):
    result = qfs("export", model, "-o", "-", env={"QFS_CPU": "sse9"}, check=False)
    assert (result.returncode, result.stdout) == (2, b"")
    assert b"QFS_CPU=sse9" in result.stderr


def test_automatic_device_without_a_gpu(mount):
    assert status(mount(env=NO_GPU))["device"] == "cpu"


def test_help_names_a_command():
    assert qfs("help", "mount").stdout == qfs("mount", "--help").stdout


@pytest.mark.parametrize("level", LACKING)
def test_each_level_is_used_where_the_cpu_has_it(level):
    """The one skip for a level that the other tests leave out."""
    if LACKING[level]:
        pytest.skip(f"this CPU cannot run {level}: it lacks {', '.join(sorted(LACKING[level]))}")
    assert f"in use: {level}" in qfs("--version", env={"QFS_CPU": level}).stdout.decode()
