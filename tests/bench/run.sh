#!/bin/sh
# Runs the benchmarks, each beside its peers, and prints their tables. Needs micromamba, for
# llama.cpp. Takes the variables of tests/run.sh; `--help` lists the options.
set -eu

cd "$(dirname "$0")/../.."
. tests/setup.sh

conda_prefix llama.cpp 'llama.cpp=*=cpu*'
build_in "$build" . -DQFS_TESTS=ON >/dev/null
QFS=$build/qfs "$venv/bin/python" -m tests.bench --llama "$build/conda/llama.cpp" "$@"
