# shellcheck shell=sh disable=SC2154 # tests/setup.sh sets `build` and `venv`
# The libraries that write the models. They go in a folder of their own, since the views must load
# without them, and take PyTorch and the rest from the shared environment.

[ -d "$build/families/llmcompressor" ] ||
    "$venv/bin/pip" install --quiet --disable-pip-version-check --no-deps \
        --target "$build/families" mlx==0.32.5 mlx-cpu==0.32.5 mlx-lm==0.32.2 mlx-vlm==0.8.6 \
        llmcompressor==0.15.0
