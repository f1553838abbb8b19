/* How many threads of this process can run at once. */
#pragma once

/* Follows its affinity, and its cgroups' quotas rounded up. `prefix` is "" but in tests. */
unsigned qfs_processors_count(const char *prefix);
