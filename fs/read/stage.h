/* Keeps the staged rows of derived operands for a while, so that each is made once for all threads.
 */
#pragma once

#include "cache/cache.h"
#include "codec/scheme/derived.h"

struct qfs_shared_stage {
    struct qfs_staging stage;
    struct qfs_cache *slots; /* NULL if they could not be mapped */
};

struct qfs_shared_stage qfs_shared_stage_make(void);
