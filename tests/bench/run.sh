#!/bin/sh
# Runs the benchmarks, each beside its peers, and prints their tables. Needs micromamba, for
# llama.cpp and rclone. Takes the variables of tests/run.sh; `--help` lists the options.
set -eu

cd "$(dirname "$0")/../.."
. tests/setup.sh

conda_prefix rclone rclone=1.73
build_in "$build" . -DQFS_TESTS=ON >/dev/null
TQDM_DISABLE=1 QFS=$build/qfs "$venv/bin/python" -m tests.bench --build "$build" "$@"
