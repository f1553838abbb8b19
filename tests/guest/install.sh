#!/bin/sh
# Usage: install.sh PREFIX, on Debian 12. The slow tests run this.
#
# Only qemu is installed. The guest's packages are unpacked in PREFIX, so that this machine gets no
# new kernel and starts no NFS server.
set -eu

prefix=$1
here=$(cd "$(dirname "$0")" && pwd)
modules="virtio_pci virtio_blk 9pnet_virtio 9p crc32c_generic ext4 overlay fuse nfsd nfsv3 nfsv4"

"$here/../../examples/install-packages.sh" qemu-system-x86 e2fsprogs

unpack() (
    kernel=$(apt-cache depends linux-image-amd64 | grep -om1 'linux-image-6\.1\..*')
    mkdir -p "$prefix/packages"
    cd "$prefix/packages"
    apt-get download -qq "$kernel" busybox-static nfs-common nfs-kernel-server \
        rpcbind libnfsidmap1 libwrap0 libtirpc3 libtirpc-common
    for package in *.deb; do
        dpkg-deb --extract "$package" "$prefix/root"
    done
    "$prefix/root/bin/busybox" depmod -b "$prefix/root" "${kernel#linux-image-}"
    cp "$prefix/root/boot/vmlinuz-${kernel#linux-image-}" "$prefix/vmlinuz"
    rm -r "$prefix/packages"
)

[ -f "$prefix/vmlinuz" ] || unpack

early=$(mktemp -d)
trap 'rm -r "$early"' EXIT
cp "$prefix/root/bin/busybox" "$early"
cp "$here/init.sh" "$early/init"
cd "$prefix"/root/lib/modules/6.1.*
# A line of modules.dep has a module and then all that it needs, the most basic last.
for module in $modules; do
    grep "^[^:]*/$module.ko:" modules.dep | tr -d : | tr ' ' '\n' | tac
done | awk 'NF && !seen[$0]++' >"$early/modules"
xargs cp --parents -t "$early" <"$early/modules"
cd "$early"
find . | ./busybox cpio -o -H newc >"$prefix/initrd"
