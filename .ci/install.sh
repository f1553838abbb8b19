#!/usr/bin/env bash
# Installs the Debian package of a build, and separately a build of a fresh clone that finds no CUDA
# toolkit. Each must mount from outside the checkout. Needs root. Usage: .ci/install.sh BUILD_FOLDER
set -euo pipefail

cd "$(dirname "$0")/.."
root=$PWD
build=$1
scratch=$(mktemp -d)
trap 'fusermount3 -quz "$scratch/mnt" || true; dpkg --purge qfs; rm -rf --one-file-system "$scratch"' EXIT
examples/install-packages.sh ccache dpkg-dev file man-db
cp -r examples/store "$scratch/store"
mkdir "$scratch/mnt"
cd "$scratch"

# Usage: check_mount PROGRAM MOUNT_COMMAND...
check_mount() {
    "${@:2}" store mnt
    "$1" export store/tiny-q4_k.gguf -o - | timeout 60 cmp - mnt/tiny-q4_k-bf16.safetensors
    "$1" unmount mnt
}

cpack --config "$build/CPackConfig.cmake" -B package
dpkg --install --path-include='/usr/share/*' package/qfs_*.deb
check_mount /usr/bin/qfs /usr/bin/qfs mount
check_mount /usr/bin/qfs mount -t fuse.qfs
[ -f /usr/lib/systemd/system/qfs@.service ]
[ -z "$(man --warnings qfs 2>&1 >/dev/null)" ]
# shellcheck source=examples/qfs.bash
. /usr/share/bash-completion/completions/qfs
COMP_WORDS=(qfs mount --cache) COMP_CWORD=2
_qfs qfs --cache mount
[ "${COMPREPLY[*]}" = --cache-size ]

git clone --quiet "file://$root" clone
cmake -S clone -B clone/build -DCMAKE_RULE_MESSAGES=OFF -DCMAKE_DISABLE_FIND_PACKAGE_CUDAToolkit=ON \
    -DQFS_WERROR=ON -DCMAKE_C_COMPILER_LAUNCHER=ccache
CCACHE_BASEDIR=$(realpath clone) cmake --build clone/build --parallel "$(nproc)"
cmake --install clone/build --prefix prefix
rm -rf clone
prefix/bin/qfs --version | grep '^built in:' | grep -v cuda
check_mount prefix/bin/qfs prefix/bin/qfs mount
