/* How much memory there is for pages that qfs brings in, without evicting any that are in use. */
#pragma once

#include "codec/base/error.h"

#include <stdint.h>

struct qfs_room {
    uint64_t machine;
    uint64_t cgroup; /* under the tightest limit on this process; UINT64_MAX if there is none */
};

/* Reads /proc and /sys below `prefix`, which is "" but in tests. */
struct qfs_room qfs_room_measure(const char *prefix);

/* What is left of `room` once `size` bytes are spoken for. */
struct qfs_room qfs_room_less(struct qfs_room room, uint64_t size);

/* Fails, with the figures, unless `size` bytes fit and leave some to spare. */
bool qfs_room_check(struct qfs_room room, uint64_t size, GError **error);
