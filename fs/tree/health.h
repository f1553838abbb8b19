/* Tells whether a store is usable, without waiting long for one that hangs. Thread-safe. */
#pragma once

#include "codec/base/follower.h"

struct qfs_health;

/* Both stay the caller's. Starts no thread yet. */
struct qfs_health *qfs_health_new(struct qfs_follower *follower, const char *name);

/* Frees it, unless a probe still waits for the store. The follower must then stay too. */
bool qfs_health_try_free(struct qfs_health *health);

/* Why the store is unusable, or NULL. Takes three seconds at most. */
char *qfs_health_problem(struct qfs_health *health);
