#!/bin/sh
# Usage: install-slow.sh cluster|image. The slow tests run this, as it takes minutes.
set -eu

cd "$(dirname "$0")/../.."
. tests/builds.sh

case $1 in
cluster)
    [ -d "$build/conda/cluster" ] ||
        micromamba create --quiet --yes --prefix "$build/conda/cluster" -c conda-forge \
            kubernetes-server=1.34 kubernetes-client=1.34 etcd docker-compose
    ;;
image)
    examples/install-packages.sh buildah podman runc debootstrap
    if [ ! -d "$build/debian" ]; then
        rm -rf --one-file-system "$build/debian.part"
        debootstrap --variant=minbase bookworm "$build/debian.part"
        rm -f "$build"/debian.part/var/cache/apt/archives/*.deb
        mv "$build/debian.part" "$build/debian"
    fi
    ;;
esac
