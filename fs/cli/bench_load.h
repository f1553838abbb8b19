/* Times a model's first load through a mount of its own, beside a plain file from the disk. */
#pragma once

#include "codec/base/json.h"
#include "fs/read/engine.h"

/*
 * Adds a row to `rows` for each way of reading. With no `model`, makes one up. An interrupt takes
 * effect once the mount and the temporary files are gone.
 */
bool qfs_bench_load(const char *model, const struct qfs_engine_options *engine, cJSON *rows,
                    GError **error);
