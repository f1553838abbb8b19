/* How much memory there is for pages that qfs brings in, without evicting any that are in use. */
#pragma once

#include "codec/base/error.h"

#include <stdint.h>

struct qfs_free_memory {
    uint64_t machine;
    uint64_t cgroup; /* under the tightest limit on this process; UINT64_MAX if there is none */
    uint64_t limit;  /* the most that this process could ever have, used or not */
};

/* Reads /proc and /sys below `prefix`, which is "" but in tests. */
struct qfs_free_memory qfs_free_memory_measure(const char *prefix);

/* What is left of `memory` once `size` bytes are spoken for. */
struct qfs_free_memory qfs_free_memory_less(struct qfs_free_memory memory, uint64_t size);

/* Fails, with the figures, unless `size` bytes fit and leave some to spare. */
bool qfs_free_memory_check(struct qfs_free_memory memory, uint64_t size, GError **error);
