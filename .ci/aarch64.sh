#!/usr/bin/env bash
# Cross-builds all of qfs for AArch64, and checks under qemu that it decodes every sample as the
# native build does. Usage: .ci/aarch64.sh BUILD_FOLDER [--build-only]
set -euo pipefail

cd "$(dirname "$0")/.."
root=$PWD
native=$1/qfs
build=$1/aarch64-full
sysroot=$build/sysroot

# The libraries are unpacked beside the build, so that the machine's own stay as they are.
fetch_libraries() {
    local apt=(apt-get -qq -o APT::Architecture=arm64 -o APT::Architectures=arm64
        -o APT::Sandbox::User=root -o "Dir::State::Lists=$PWD" -o "Dir::Cache=$PWD"
        -o Dir::State::Status=/dev/null)

    mkdir -p partial
    "${apt[@]}" update
    "${apt[@]}" download libfuse3-{3,dev} libglib2.0-{0,dev} libpcre2-{8-0,dev} libcjson{1,-dev} \
        libxxhash{0,-dev}
    for package in *.deb; do dpkg --extract "$package" "$sysroot.new"; done
    mv "$sysroot.new" "$sysroot"
}

mkdir -p "$build/packages"
[ -d "$sysroot" ] || (cd "$build/packages" && fetch_libraries)

libraries=$sysroot/usr/lib/aarch64-linux-gnu:$sysroot/lib/aarch64-linux-gnu
find "$sysroot" -type l -lname '/*' ! -lname "$sysroot/*" -printf '%l\0%p\0' |
    while read -rd '' target && read -rd '' link; do ln -sf "$sysroot$target" "$link"; done
PKG_CONFIG_SYSROOT_DIR=$sysroot PKG_CONFIG_LIBDIR=$sysroot/usr/lib/aarch64-linux-gnu/pkgconfig \
    cmake -S "$root" -B "$build" -DCMAKE_RULE_MESSAGES=OFF -DQFS_WERROR=ON -DQFS_CUDA=OFF \
    --toolchain "$root/tests/kernels/aarch64.cmake" -DCMAKE_EXE_LINKER_FLAGS="-Wl,-rpath-link,$libraries"
cmake --build "$build" --parallel "$(nproc)"
[ "${2-}" != --build-only ] || exit 0

arm=(qemu-aarch64 -L /usr/aarch64-linux-gnu -E "LD_LIBRARY_PATH=$libraries" "$build/qfs")
"${arm[@]}" --version | grep neon
for model in examples/store/* tests/schemes/fixtures/*/*/model.safetensors; do
    "$native" export "$model" -o "$build/expected"
    "${arm[@]}" export "$model" -o - | cmp - "$build/expected"
done
