"""Runs the benchmarks and prints their tables as Markdown. See run.sh, which sets them up."""

import argparse
import tempfile
from pathlib import Path

from tests.bench import (
    architectures,
    comparing,
    containers,
    converting,
    float_types,
    folders,
    formats,
    kernels,
    latency,
    loads,
    publish,
    quantizing,
    reading,
    remote,
    reuse,
    scripts,
)
from tests.bench.measure import Settings, Tables

SUITES = {
    "kernels": kernels.run,
    "formats": formats.run,
    "dtypes": float_types.run,
    "quantizing": quantizing.run,
    "converting": converting.run,
    "comparing": comparing.run,
    "latency": latency.run,
    "reuse": reuse.run,
    "containers": containers.run,
    "folders": folders.run,
    "architectures": architectures.run,
    "scripts": scripts.run,
    "remote": remote.run,
    "loads": loads.run,
}


def main() -> None:
    parser = argparse.ArgumentParser(prog="tests/bench/run.sh", description=__doc__)
    parser.add_argument("--only", nargs="+", choices=SUITES, default=list(SUITES))
    parser.add_argument(
        "--sizes", nargs="+", choices=reading.SIZES, default=list(reading.SIZES), help="in GB"
    )
    parser.add_argument("--rounds", type=int, default=5)
    parser.add_argument("--work", default="/var/tmp", help="a folder on the disk to test")
    parser.add_argument("--write", action="store_true", help="update the docs and the chart")
    parser.add_argument("--build", type=Path, required=True, help=argparse.SUPPRESS)
    options = parser.parse_args()

    tables: Tables = {}
    with tempfile.TemporaryDirectory(prefix="qfs-bench-", dir=options.work) as work:
        Path(work).chmod(0o755)
        settings = Settings(options.build, Path(work), options.rounds, options.sizes)
        for suite in options.only:
            for title, rows in SUITES[suite](settings).items():
                print(publish.markdown(title, rows), flush=True)
                tables[title] = rows
    if options.write:
        publish.write_docs(tables)


if __name__ == "__main__":
    main()
