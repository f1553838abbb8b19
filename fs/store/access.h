/*
 * Owners and modes for a mount that other users may enter, where the kernel checks them. Nobody
 * must read through the mount what they could not read in the store.
 */
#pragma once

#include <sys/stat.h>

/*
 * Narrows `shown` to those who may also read the file or folder at `path`, whose attributes are
 * `actual`. Where an owner and a mode cannot express that, only the mounting user remains.
 */
void qfs_access_narrow(struct stat *shown, int root, const char *path, const struct stat *actual);
