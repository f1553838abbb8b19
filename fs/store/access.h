/*
 * Owners and modes for a mount that other users may enter, where the kernel checks them. Nobody
 * must read through the mount what they could not read in the store.
 */
#pragma once

#include "codec/base/root.h"

/*
 * Narrows `shown` to those who may also reach and read what is at `path`, which should still be the
 * inode of `expected`. Where one owner and mode cannot say just that, they say less.
 */
void qfs_access_narrow(struct stat *shown, const struct qfs_root *root, const char *path,
                       const struct stat *expected);
