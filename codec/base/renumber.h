/* Inode numbers that last, for filesystems that number a file anew once the kernel forgets it. */
#pragma once

#include <stdbool.h>
#include <sys/stat.h>

/* Whether `fd`, of which `stat` is the unchanged status, is on such a filesystem. */
bool qfs_has_passing_number(int fd, const struct stat *stat);

/*
 * If it is, replaces the number in its `stat` with a hash of its path, and
 * for a file also of its owner, size and time. The path is `name` in `folder`, and has no link in
 * it.
 */
void qfs_renumber(int fd, struct stat *stat, const char *folder, const char *name);
