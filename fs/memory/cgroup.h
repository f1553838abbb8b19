/* Where the kernel states the limits of this process, in either version of cgroups. */
#pragma once

#include <glib.h>
#include <stdint.h>

/*
 * The folders of its groups for a controller, such as "memory", and of all groups above them. In a
 * container only the top one may exist. `prefix` stands before each path, and is "" but in tests.
 */
GPtrArray *qfs_cgroup_folders(const char *prefix, const char *controller);

/* A file's text. It is empty if the file is missing. */
char *qfs_cgroup_read(const char *folder, const char *name);

/* The number after the `label` that begins a line of a text, or 0. "max" and -1 also give 0. */
uint64_t qfs_cgroup_number(const char *text, const char *label);
