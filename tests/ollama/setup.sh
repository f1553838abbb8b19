# shellcheck shell=sh
# The stock Ollama, built for the CPU. Without it, the tests that run it are skipped.

if command -v micromamba >/dev/null && [ "$(uname -m)" = x86_64 ]; then
    conda_prefix ollama 'ollama=0.24.0=cpu*'
fi
