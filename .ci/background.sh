#!/usr/bin/env bash
# What .ci/run has done on idle cores, once it has installed the packages: the builds that its later
# steps use, and then clang-tidy. From the moment that it makes the file BUILT, it leaves the folders
# of those builds alone. Usage: .ci/background.sh BUILT LIBFUSE_BUILD_FOLDER
set -euo pipefail

cd "$(dirname "$0")/.."
. tests/builds.sh
built=$1
libfuse_build=$2
flags=$build/tidy

step "Building with the sanitizers"
build_address_sanitized all
build_thread_sanitized
build_fuzzer

if needs_qemu; then
    step "Building for AArch64"
    build_neon_kernels
    .ci/aarch64.sh "$build" --build-only
fi

# This comes last, by when the main build has put most of its objects in the cache.
step "Building with libfuse 3.18 and no CUDA"
PKG_CONFIG_PATH=$build/conda/libfuse/lib/pkgconfig build_in "$libfuse_build" . \
    -DQFS_CUDA=OFF -DQFS_WERROR=ON -DCMAKE_C_COMPILER_LAUNCHER=ccache

# The main build's folder is in use, so a folder with the same settings gives its flags.
step "clang-tidy"
configure_in "$flags/main" . -DQFS_WERROR=ON -DQFS_TESTS=ON
install -D -t "$flags/libfuse" "$libfuse_build/compile_commands.json"
install -D -t "$flags/fuzz" "$build/fuzz/compile_commands.json"
if needs_qemu; then
    install -D -t "$flags/aarch64" "$build/aarch64/compile_commands.json"
fi
touch "$built"
.ci/tidy.sh "$flags"/{main,libfuse,aarch64,fuzz}
step_end
