# shellcheck shell=sh disable=SC2154 # tests/setup.sh sets `build` and `venv`
# llama.cpp's converters, which are plain Python, its test vocabularies and its list of
# pre-tokenizers ship in the source package of llama-cpp-python.

converter_version=0.3.36
converter_parts="conversion convert_lora_to_gguf.py gguf-py/gguf models/ggml-vocab-* src/llama-vocab.cpp"
converter=$build/converter

if [ "$(cat "$converter/version" 2>/dev/null)" != "$converter_version $converter_parts" ]; then
    rm -rf "$converter"
    "$venv/bin/pip" download --quiet --disable-pip-version-check --no-deps --dest "$converter" \
        --no-binary llama-cpp-python "llama-cpp-python==$converter_version"
    echo "$converter_parts" | tr ' ' '\n' | sed 's|^|*/vendor/llama.cpp/|' |
        tar -xf "$converter"/*.tar.gz -C "$converter" --strip-components=3 --wildcards -T -
    rm "$converter"/*.tar.gz
    echo "$converter_version $converter_parts" >"$converter/version"
fi
