#!/bin/sh
# Usage: serve_nfs.sh ROOT, in the guest only. ROOT has the unpacked packages.
# Exports /scratch on loopback: as it is to 127.0.0.1, and with root_squash to 127.0.0.2.
set -eu

[ -d /exchange ] && [ -x /busybox ]
for libraries in "$1"/lib/x86_64-linux-gnu "$1"/usr/lib/x86_64-linux-gnu; do
    LD_LIBRARY_PATH=$libraries${LD_LIBRARY_PATH:+:$LD_LIBRARY_PATH}
done
export LD_LIBRARY_PATH PATH="$1/sbin:$1/usr/sbin:$PATH"

cp "$1/etc/netconfig" /etc
echo 'sunrpc 111/tcp portmapper rpcbind
sunrpc 111/udp portmapper rpcbind' >>/etc/services
echo '_rpc:x:999:65534::/run/rpcbind:/bin/false' >>/etc/passwd
mkdir -p /var/lib/nfs/v4recovery /run/rpcbind
touch /var/lib/nfs/etab /var/lib/nfs/rmtab /etc/exports
ip address add 127.0.0.2/32 dev lo
mount -t nfsd nfsd /proc/fs/nfsd

rpcbind
exportfs -o rw,fsid=0,no_subtree_check,no_root_squash 127.0.0.1:/scratch
exportfs -o rw,fsid=0,no_subtree_check,root_squash 127.0.0.2:/scratch
rpc.mountd --port 20048
rpc.nfsd --grace-time 10 4
echo Y >/proc/fs/nfsd/v4_end_grace
