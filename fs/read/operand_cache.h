/*
 * Keeps the staged rows of derived operands for a while, so that each is made once for all threads.
 */
#pragma once

#include "cache/cache.h"
#include "codec/tensor/derived.h"

struct qfs_shared_stage {
    struct qfs_staging stage;
    struct qfs_cache *slots, *bulky_slots;
};

void qfs_shared_stage_init(struct qfs_shared_stage *stage);
void qfs_shared_stage_clear(struct qfs_shared_stage *stage);
