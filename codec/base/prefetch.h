/*
 * Brings parts of files into the page cache, on threads of its own. It faults in a mapping that is
 * advised to use huge pages: POSIX_FADV_WILLNEED gives small ones, which take over ten times the
 * processor time to read in, and twice the time to copy out of. Thread-safe.
 */
#pragma once

#include <stdint.h>

/* Returns at once, and `fd` may then be closed. It is a hint, which is dropped if too many wait. */
void qfs_prefetch(int fd, uint64_t offset, uint64_t size);

/* How much of a range is in the page cache, in whole pages. It is 0 if the kernel does not tell. */
uint64_t qfs_cached_size(int fd, uint64_t offset, uint64_t size);
