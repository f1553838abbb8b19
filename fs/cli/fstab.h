/*
 * Under the name mount.fuse.qfs, the program is the helper that mount(8) runs for a line of fstab.
 */
#pragma once

#include "fs/cli/command.h"

/* Takes `STORE MOUNTPOINT [-sfnv] [-o OPTIONS] [-t TYPE]`, and runs `qfs mount`. */
enum qfs_exit qfs_fstab_main(int argc, char **argv);
