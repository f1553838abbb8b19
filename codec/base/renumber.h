/* Inode numbers that last, for filesystems that number a file anew once the kernel forgets it. */
#pragma once

#include <sys/stat.h>

/*
 * If `fd` is on such a filesystem, replaces the number in its `stat` with a hash of its path, and
 * for a file also of its size and time. The path is `name` in `folder`, and has no link in it.
 */
void qfs_renumber(int fd, struct stat *stat, const char *folder, const char *name);
