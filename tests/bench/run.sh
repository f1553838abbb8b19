#!/bin/sh
# Runs the benchmarks, each beside its peers, and prints their tables. Needs micromamba, for
# llama.cpp and a libfuse that can pin. Takes the variables of tests/run.sh; `--help` lists the options.
set -eu

cd "$(dirname "$0")/../.."
. tests/setup.sh

build_in "$build" . -DQFS_TESTS=ON >/dev/null
build_with_new_libfuse -DQFS_TESTS=OFF >/dev/null
TQDM_DISABLE=1 QFS=$build/libfuse-3.18/qfs "$venv/bin/python" -m tests.bench --build "$build" "$@"
