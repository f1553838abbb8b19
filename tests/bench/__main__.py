"""Runs the benchmarks and prints their tables as Markdown. See run.sh, which sets them up."""

import argparse
import tempfile
from pathlib import Path

from tests.bench import kernels
from tests.bench.measure import Row, Settings
from tests.support.mount import QFS

SUITES = {"kernels": kernels.run}


def _cell(value: str | float) -> str:
    if isinstance(value, str):
        return value
    return f"{value:.0f}" if value >= 100 else f"{value:.1f}" if value >= 10 else f"{value:.2f}"


def _print_table(title: str, rows: list[Row]) -> None:
    columns = list(dict.fromkeys(column for row in rows for column in row))
    print(f"\n### {title}\n\n| {' | '.join(columns)} |\n|{'---|' * len(columns)}")
    for row in rows:
        print(f"| {' | '.join(_cell(row.get(column, '')) for column in columns)} |", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(prog="tests/bench/run.sh", description=__doc__)
    parser.add_argument("--only", nargs="+", choices=SUITES, default=list(SUITES))
    parser.add_argument("--llama", type=Path, required=True, help="where llama.cpp is installed")
    parser.add_argument(
        "--work", type=Path, default=QFS.parent, help="a folder on the disk to test"
    )
    parser.add_argument("--rounds", type=int, default=5)
    options = parser.parse_args()

    with tempfile.TemporaryDirectory(prefix="qfs-bench-", dir=options.work) as work:
        settings = Settings(QFS.parent, Path(work), options.llama, options.rounds)
        for suite in options.only:
            for title, rows in SUITES[suite](settings).items():
                _print_table(title, rows)


if __name__ == "__main__":
    main()
