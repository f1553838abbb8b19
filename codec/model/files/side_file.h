/* The small files that stand beside a model's weights. */
#pragma once

#include "codec/base/json.h"
#include "codec/base/source.h"

#define QFS_CONFIG_NAME "config.json"

/* Reads the whole of a side file, which may hold any bytes. */
GString *qfs_side_file_read(const struct qfs_source *source, GError **error);

/* Parses a JSON side file. If there is none, succeeds with `*json` set to NULL. */
bool qfs_side_file_json(struct qfs_sources *sources, const char *name, cJSON **json,
                        GError **error);
