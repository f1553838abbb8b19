#!/bin/sh
# Runs the benchmarks, each beside its peers, and prints their tables. Needs micromamba, for
# llama.cpp and rclone. Takes the variables of tests/run.sh; `--help` lists the options.
set -eu

cd "$(dirname "$0")/../.."
. tests/setup.sh

conda_prefix rclone rclone=1.73
# llm-compressor needs an older compressed-tensors than the tests have, and shares their PyTorch.
[ -d "$build/llm-compressor/llmcompressor" ] ||
    "$venv/bin/pip" install --quiet --disable-pip-version-check --no-deps \
        --target "$build/llm-compressor" llmcompressor==0.15.0 compressed-tensors==0.20.1 \
        auto-round==0.16.1 datasets==5.2.0 dill==0.4.1 loguru==0.7.3 multiprocess==0.70.19 \
        nvidia-ml-py==13.620.70 pandas==3.1.2 pyarrow==27.0.0 python-dateutil==4.0.0 pytz==2026.6 \
        six==1.17.0 tzdata==2026.6 xxhash==4.1.0
build_in "$build" . -DQFS_TESTS=ON >/dev/null
TQDM_DISABLE=1 QFS=$build/qfs "$venv/bin/python" -m tests.bench --build "$build" "$@"
