"""Fixtures for every test that runs qfs. The environment variable QFS names the program."""

import contextlib
import itertools
import os
from collections.abc import Callable, Iterator
from pathlib import Path

import pytest

from tests.support.confined import memory_cgroup
from tests.support.daemon import awaiting_exit
from tests.support.mount import mounted

pytest.register_assert_rewrite("tests.support.tensors")


@pytest.fixture(autouse=True)
def no_sanitizer_reports(
    tmp_path_factory: pytest.TempPathFactory, monkeypatch: pytest.MonkeyPatch
) -> Iterator[None]:
    """A daemon has no standard error, so a build with QFS_SANITIZE must report to files."""
    folder = tmp_path_factory.getbasetemp()
    for variable in ("ASAN_OPTIONS", "UBSAN_OPTIONS", "TSAN_OPTIONS"):
        monkeypatch.setenv(variable, f"{os.environ.get(variable, '')}:log_path={folder}/sanitizer")
    earlier = set(folder.glob("sanitizer.*"))
    yield
    reports = set(folder.glob("sanitizer.*")) - earlier
    assert not reports, "\n".join(report.read_text(errors="replace") for report in reports)


@pytest.fixture
def store(tmp_path: Path) -> Path:
    folder = tmp_path / "store"
    folder.mkdir()
    return folder


@pytest.fixture
def limited() -> Iterator[Callable[[int], contextlib.AbstractContextManager[None]]]:
    """Processes started under `with limited(size)` share that much memory, and keep the limit."""
    with contextlib.ExitStack() as groups:

        def enter(size: int) -> contextlib.AbstractContextManager[None]:
            try:
                return groups.enter_context(memory_cgroup(size))()
            except OSError as error:
                pytest.skip(f"no memory cgroup can be made here: {error}")

        yield enter


@pytest.fixture
def mount(store: Path, tmp_path: Path, limited: object) -> Iterator[Callable[..., Path]]:
    """mount(*options, env=None, source=store) gives a new mount point, for the rest of the test."""
    del limited  # Named so that its groups outlast the daemons in them.
    numbers = itertools.count()
    with contextlib.ExitStack() as daemons, contextlib.ExitStack() as mounts:

        def start(
            *options: object, env: dict[str, str] | None = None, source: Path = store
        ) -> Path:
            point = tmp_path / f"mnt{next(numbers)}"
            mounts.enter_context(mounted(source, point, options, env))
            daemons.enter_context(awaiting_exit(point))
            return point

        yield start


@pytest.fixture(scope="session")
def can_pin(tmp_path_factory: pytest.TempPathFactory) -> None:
    """Skips the test where pinning is ruled out."""
    try:
        with mounted(tmp_path_factory.mktemp("empty"), tmp_path_factory.mktemp("mnt"), ["--pin=*"]):
            pass
    except RuntimeError as refusal:
        if "--pin cannot work here" not in str(refusal):
            raise
        pytest.skip(str(refusal).partition("--pin cannot work here")[2])
