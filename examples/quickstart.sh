#!/bin/sh
# Installs what qfs needs on Debian or Ubuntu, builds it, and mounts a store: by default the one in
# this folder, at build/mnt. QFS_BUILD names another build folder.
set -eu

root=$(cd "$(dirname "$0")/.." && pwd)
build=${QFS_BUILD:-$root/build}

if [ $# -ne 0 ] && [ $# -ne 2 ]; then
    echo "usage: $0 [STORE MOUNTPOINT]" >&2
    exit 2
fi
store=${1:-$root/examples/store}
point=${2:-$build/mnt}
if [ ! -d "$store" ]; then
    echo "$0: $store is not a folder" >&2
    exit 1
fi

"$root/examples/install-packages.sh"
cmake -S "$root" -B "$build"
cmake --build "$build" --target qfs --parallel "${CMAKE_BUILD_PARALLEL_LEVEL:-$(nproc)}"

# Ends the mount of an earlier run. If one is there and stays, mounting fails with the reason.
"$build/qfs" unmount "$point" 2>/dev/null || true
mkdir -p "$point"
"$build/qfs" mount "$store" "$point"

printf '\n%s is mounted at %s:\n\n' "$store" "$point"
find "$point/" -mindepth 1 -maxdepth 2 \( -type d -printf '%14s  %P/\n' -o -printf '%14s  %P\n' \) |
    LC_ALL=C sort -k 2
printf '\nTo unmount: "%s" unmount "%s"\n' "$build/qfs" "$point"
