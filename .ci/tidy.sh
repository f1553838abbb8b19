#!/usr/bin/env bash
# Runs clang-tidy on each C file, with the flags of the first build that compiles it.
# Usage: .ci/tidy.sh BUILD_FOLDER...
set -euo pipefail

cd "$(dirname "$0")/.."

# Prints the arguments that check a file, each ended by NUL.
arguments_for() {
    local file=$1 build
    shift
    for build; do
        if grep -qsF "\"$PWD/$file\"" "$build/compile_commands.json"; then
            printf '%s\0' "-p=$build" "$file"
            return
        fi
    done
    echo "skipped $file: none of the builds compiles it" >&2
}

git ls-files '*.c' | while read -r file; do arguments_for "$file" "$@"; done |
    xargs -0 -n 2 -P "${CMAKE_BUILD_PARALLEL_LEVEL:-$(nproc)}" clang-tidy --quiet 2>&1 |
    sed '/ generated\.$/d'
