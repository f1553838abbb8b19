/* Access control lists, of which qfs asks only whether a file's mode tells the whole story. */
#pragma once

#include <stdbool.h>

/* Whether a POSIX or NFSv4 ACL names a user or a group, or cannot be read. */
bool qfs_acl_exceeds_mode(int fd);
