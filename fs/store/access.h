/*
 * Owners and modes for a mount that other users may enter, where the kernel checks them. Nobody
 * must read through the mount what they could not read in the store.
 */
#pragma once

#include "codec/base/root.h"

/*
 * Narrows `shown` to those who may also reach and read what is at `path`, which should still be the
 * inode of `expected`. Where one owner and mode cannot say just that, they say less. If that inode
 * has been replaced and has no name left, `held`, a descriptor of it or -1, speaks for it. Returns
 * false, and leaves access to the mounting user alone, if it cannot be found at all.
 */
bool qfs_access_narrow(struct stat *shown, const struct qfs_root *root, const char *path,
                       const struct stat *expected, int held);
