# shellcheck shell=sh
# llama.cpp's tokenizer, quantizer and perplexity are the oracles here.
if command -v micromamba >/dev/null; then
    conda_prefix llama.cpp 'llama.cpp=*=cpu*'
else
    echo "There is no micromamba to install llama.cpp with, so the tests that need it will be skipped"
fi
