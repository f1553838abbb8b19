"""A slower disk, as most users have, by a cgroup. It takes root."""

import contextlib
import os
import tempfile
from collections.abc import Callable, Iterator
from pathlib import Path

from tests.support.daemon import wait_until

ROOT = Path("/sys/fs/cgroup")


def _disk_of(folder: Path) -> str:
    device = folder.stat().st_dev
    node = Path(f"/sys/dev/block/{os.major(device)}:{os.minor(device)}").resolve()
    return ((node.parent if (node / "partition").exists() else node) / "dev").read_text().strip()


@contextlib.contextmanager
def throttled(folder: Path, rate: int) -> Iterator[Callable[[], object]]:
    """Gives enter(), which holds a process and its children to `rate` bytes a second."""
    is_first_version = (ROOT / "blkio").is_dir()
    group = Path(tempfile.mkdtemp(prefix="qfs-", dir=ROOT / "blkio" if is_first_version else ROOT))
    try:
        if is_first_version:
            (group / "blkio.throttle.read_bps_device").write_text(f"{_disk_of(folder)} {rate}")
        else:
            (group / "io.max").write_text(f"{_disk_of(folder)} rbps={rate}")
        yield lambda: (group / "cgroup.procs").write_text("0")
    finally:
        wait_until(lambda: not (group / "cgroup.procs").read_text())
        group.rmdir()
