# shellcheck shell=sh
# llama.cpp's tokenizer, quantizer and perplexity are the oracles here.
conda_prefix llama.cpp 'llama.cpp=*=cpu*'
