/* What is known of published models, and is missing or wrong in their GGUF files. */
#pragma once

#include "codec/model/architecture/keys.h"

/* Fills in `keys->assumed`, for whichever such model the file's keys describe. */
void qfs_published_assume(struct qfs_keys *keys);
