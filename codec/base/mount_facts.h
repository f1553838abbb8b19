/* What the kernel's table says of a mounted filesystem. */
#pragma once

#include <sys/types.h>

/* The whole table, or NULL. */
char *qfs_mount_facts_table(void);

/*
 * The type, source and options of the mount of `device`, with a space between them. NULL if there
 * is none: some filesystems have devices that no mount has, and a mount may have been detached.
 */
char *qfs_mount_facts_of(dev_t device);
