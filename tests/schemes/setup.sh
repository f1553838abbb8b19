# shellcheck shell=sh disable=SC2154 # tests/setup.sh sets `build` and `venv`
# compressed-tensors writes the models of test_real_model.py, which must then load without it. So it
# goes in a folder of its own, and takes PyTorch and the rest from the shared environment.

[ -d "$build/compressed-tensors/compressed_tensors" ] ||
    "$venv/bin/pip" install --quiet --disable-pip-version-check --no-deps \
        --target "$build/compressed-tensors" compressed-tensors==0.21.0 loguru==0.7.3
