/* A mount's status in Prometheus's text format. */
#pragma once

#include "codec/base/json.h"

/* `status` is NULL if the mount does not answer. */
void qfs_prometheus_print(const char *mount_point, const cJSON *status);
