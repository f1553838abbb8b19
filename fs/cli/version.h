#pragma once

/* The version, the back ends that are built in, and those that --device auto would use here. */
void qfs_version_print(void);
