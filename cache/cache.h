/*
 * A bounded, thread-safe map from keys to blocks of any size, in which each block is filled once
 * however many threads ask for it. Its memory is one region of equal units, touched only as they
 * come into use. A block takes a run of them.
 *
 * A block that will not be wanted again is *spent*, and its memory is the first to be reused. That
 * memory stays in the processor's cache, so a stream pays little for being cached, and does not
 * flush what is there.
 */
#pragma once

#include "cache/key.h"
#include "codec/base/error.h"

struct qfs_cache;
struct qfs_slot; /* one block's place in a cache */

/* What becomes of a block once all of it has been used. */
enum qfs_cache_stay {
    QFS_CACHE_KEEP,         /* it stays until it is the least recently used */
    QFS_CACHE_KEEP_IF_ROOM, /* if it came into a full cache, it is most likely spent */
    QFS_CACHE_SPEND,        /* it is spent */
};

/* Writes the block at qfs_slot_data(). No lock is held meanwhile. */
typedef bool qfs_cache_fill_fn(void *context, struct qfs_slot *slot, GError **error);

struct qfs_cache_request {
    struct qfs_key key;
    size_t size; /* not 0, and the same for every request with this key */
    enum qfs_cache_stay stay;
    /* All of a block has been used once these add up to its size, and one request was the last. */
    size_t bytes_used;
    bool is_last;

    qfs_cache_fill_fn *fill; /* NULL to get the block only if it is there, or is being filled */
    void *context;
    /* Unless NULL, it tells if another thread is filling the block, which is then not waited for.
     */
    bool *is_busy;
};

struct qfs_cache_stats {
    uint64_t hits, misses;
    uint64_t used_bytes, capacity_bytes;
};

/* Has as many units as fit in `capacity`, perhaps none. */
struct qfs_cache *qfs_cache_new(uint64_t capacity, size_t unit_size);
void qfs_cache_free(struct qfs_cache *cache);

/* Maps its memory now, and not at its first use. Call it before other threads have the cache. */
bool qfs_cache_map(struct qfs_cache *cache);

uint64_t qfs_cache_capacity(const struct qfs_cache *cache);

/*
 * Finds a block, waits for the thread that is filling it, or fills it. The block is then held until
 * qfs_slot_release(). `*slot` is NULL if it is absent and there is no `fill`, or no room beside the
 * blocks that are held. Fails only if `fill` does, and the next thread that asks then tries again.
 */
bool qfs_cache_get(struct qfs_cache *cache, const struct qfs_cache_request *request,
                   struct qfs_slot **slot, GError **error);

/* Aligned to the unit's size, up to a page. */
void *qfs_slot_data(const struct qfs_slot *slot);

void qfs_slot_release(struct qfs_slot *slot);

/* Empties it and gives back its memory, unless it has been used since the call before. */
void qfs_cache_sweep(struct qfs_cache *cache);

struct qfs_cache_stats qfs_cache_stats(struct qfs_cache *cache);
