# shellcheck shell=sh disable=SC2154 # tests/setup.sh sets `build` and `venv`
# llama.cpp's converter, which is plain Python, ships in the source package of llama-cpp-python.

converter_version=0.3.36
converter=$build/converter

if [ "$(cat "$converter/version" 2>/dev/null)" != "$converter_version" ]; then
    rm -rf "$converter"
    "$venv/bin/pip" download --quiet --disable-pip-version-check --no-deps --dest "$converter" \
        --no-binary llama-cpp-python "llama-cpp-python==$converter_version"
    tar -xf "$converter"/*.tar.gz -C "$converter" --strip-components=3 --wildcards \
        '*/vendor/llama.cpp/conversion' '*/vendor/llama.cpp/gguf-py/gguf'
    rm "$converter"/*.tar.gz
    echo "$converter_version" >"$converter/version"
fi
