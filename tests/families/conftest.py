"""A process for the libraries that write models, so that none is there when a view is loaded."""

import multiprocessing
from collections.abc import Callable, Iterator
from concurrent.futures import ProcessPoolExecutor

import pytest

pytest.register_assert_rewrite("tests.families.tiny")

from tests.families import writers  # noqa: E402
from tests.support.mount import BUILD  # noqa: E402


@pytest.fixture(scope="package")
def write() -> Iterator[Callable[..., None]]:
    """write(function, *arguments) runs one of tests/families/writers.py."""
    folders = [BUILD / "families", BUILD / "compressed-tensors"]
    if not all(folder.is_dir() for folder in folders):
        pytest.skip("MLX and llm-compressor are not installed: run tests/run.sh")
    context = multiprocessing.get_context("spawn")
    with ProcessPoolExecutor(1, context, writers.prepare, (folders,)) as pool:
        yield lambda *call, **options: pool.submit(*call, **options).result()
