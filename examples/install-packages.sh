#!/bin/sh
# Installs the Debian or Ubuntu packages that qfs is built with, and any others named.
# Usage: examples/install-packages.sh [PACKAGE...]
# Needs root or sudo only if one is missing.
set -eu

set -- cmake gcc libc6-dev make pkg-config \
    fuse3 libfuse3-dev libcjson-dev libglib2.0-dev libxxhash-dev "$@"

if ! command -v apt-get >/dev/null; then
    echo "This system has no apt-get, so it must already have its own form of: $*" >&2
    exit 0
fi

as_root() {
    if [ "$(id -u)" -eq 0 ]; then "$@"; else sudo "$@"; fi
}

# fusermount3 cannot unmount without this link, which a root that has never booted lacks.
[ -L /etc/mtab ] || [ -e /etc/mtab ] || as_root ln -s ../proc/self/mounts /etc/mtab

for package; do
    shift
    dpkg-query --show --showformat='${db:Status-Status}\n' "$package" 2>/dev/null |
        grep -qx installed || set -- "$@" "$package"
done
[ $# -gt 0 ] || exit 0

echo "Installing $*"
as_root apt-get update -qq
as_root env DEBIAN_FRONTEND=noninteractive apt-get install -qq -y --no-install-recommends "$@"
