#!/busybox sh
# shellcheck shell=sh
# The guest's first process. Its root is the host's, with writes kept on a scratch disk. It runs
# /exchange/job, leaves the output and the exit status beside that, and powers off.
set -eu

/busybox mkdir -p /bin /proc /dev /host /disk /new
/busybox mount -t proc proc /proc
/busybox --install -s /bin
export PATH=/bin
mount -t devtmpfs dev /dev
# shellcheck disable=SC2013 # no path has a space
for module in $(cat /modules); do insmod "$module"; done

share=trans=virtio,version=9p2000.L,msize=512000
mount -t 9p -o "$share,ro,cache=loose" host /host
mount -t ext4 /dev/vda /disk
mkdir /disk/upper /disk/work
mkdir -m 1777 /disk/scratch
mount -t overlay -o lowerdir=/host,upperdir=/disk/upper,workdir=/disk/work root /new

mkdir -p /new/scratch /new/exchange
cp /busybox /new/busybox
mount --bind /disk/scratch /new/scratch
mount -t 9p -o "$share" exchange /new/exchange
mount --move /dev /new/dev
mkdir /new/dev/shm /new/dev/pts
ln -s /proc/self/fd /new/dev/fd
ln -s fd/0 /new/dev/stdin
ln -s fd/1 /new/dev/stdout
chmod 666 /new/dev/fuse
mount -t tmpfs shm /new/dev/shm
mount -t devpts pts /new/dev/pts
mount -t tmpfs run /new/run
mount --move /proc /new/proc
mount -t sysfs sys /new/sys
mount -t cgroup2 cgroup /new/sys/fs/cgroup
echo +memory +cpu >/new/sys/fs/cgroup/cgroup.subtree_control
ip link set lo up

exec switch_root /new /bin/sh -c \
    'sh /exchange/job </dev/null >/exchange/output 2>&1; echo $? >/exchange/status; /busybox poweroff -nf'
