/*
 * A write sets a file's time as it begins, so one that is under way goes on changing the bytes
 * while the file seems untouched.
 */
#pragma once

#include <stdbool.h>

/*
 * Waits for such a write, on the filesystems that tell of it. Returns false after a second, as the
 * writer may itself be waiting for the mount. Clears the descriptor's status flags.
 */
bool qfs_write_wait(int fd);
