/* Answers GET /metrics over HTTP, with a process for each client, so that none holds up another. */
#pragma once

#include "codec/base/error.h"

/*
 * Listens on HOST:PORT, or on every address if HOST is empty, and returns only on failure. `print`
 * runs in the client's process, and what it writes to standard output is the reply.
 */
bool qfs_metrics_serve(const char *address, void (*print)(const char *mount_point),
                       const char *mount_point, GError **error);
