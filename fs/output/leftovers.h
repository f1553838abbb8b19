/* Temporary names that are removed if a signal ends the command. One thread may use this. */
#pragma once

/* A new hidden name in `folder`. */
char *qfs_leftovers_name(const char *folder);

/* Call it before making the file or folder, and for a folder before what goes into it. */
void qfs_leftovers_add(const char *path);
