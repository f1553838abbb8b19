/*
 * The Hugging Face cache keeps notes on each revision: trees/REVISION.json lists its files, and
 * .no_exist/REVISION/ those that it lacks. Its clients believe them before the files themselves.
 */
#pragma once

#include "fs/catalog/catalog.h"

/* Whether `name` in the store's `folder` is such a note, on a revision that its twin changes. */
bool qfs_hub_cache_note_is_false(struct qfs_catalog *catalog, const char *folder, const char *name);
