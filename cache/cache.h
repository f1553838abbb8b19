/*
 * A bounded, thread-safe map from keys to blocks, in which each block is filled once however many
 * threads ask for it. Its memory is one region of equal slots, touched only as they come into use.
 *
 * Once it is full, blocks that are only passing through share a few slots. Those stay in the
 * processor's cache, so a stream pays little for being cached, and does not flush what is there.
 */
#pragma once

#include "cache/key.h"

struct qfs_cache;
struct qfs_slot;

enum qfs_cache_result {
    QFS_CACHE_HIT,     /* the slot is held: read it, and release it */
    QFS_CACHE_CLAIMED, /* the slot is held: fill and publish it, and release it in any case */
    QFS_CACHE_BUSY,    /* another thread is filling it */
    QFS_CACHE_FULL,    /* every slot is held, or there is no memory for any */
};

enum qfs_cache_flags {
    QFS_CACHE_WAIT = 1,    /* never BUSY; a thread that has unpublished claims must not wait */
    QFS_CACHE_PASSING = 2, /* the block will probably not be wanted again after a moment */
};

struct qfs_cache_stats {
    uint64_t hits, misses;
    uint64_t used_bytes, capacity_bytes;
};

/* Holds as many slots as fit in `capacity`, perhaps none. */
struct qfs_cache *qfs_cache_new(uint64_t capacity, size_t slot_size);
void qfs_cache_free(struct qfs_cache *cache);

/* Maps its memory now, and not at its first use. Call it before other threads have the cache. */
bool qfs_cache_map(struct qfs_cache *cache);

uint64_t qfs_cache_capacity(const struct qfs_cache *cache);

enum qfs_cache_result qfs_cache_acquire(struct qfs_cache *cache, struct qfs_key key, unsigned flags,
                                        struct qfs_slot **slot);

void *qfs_cache_data(const struct qfs_cache *cache, const struct qfs_slot *slot);

void qfs_cache_publish(struct qfs_cache *cache, struct qfs_slot *slot);

/*
 * A held block has been read to its end, so its slot may soon be reused, even if others are free.
 */
void qfs_cache_pass(struct qfs_cache *cache, struct qfs_slot *slot);

/* A claim that was not published passes to the next thread that asks. */
void qfs_cache_release(struct qfs_cache *cache, struct qfs_slot *slot);

/* Empties it and gives back its memory, unless it has been used since the call before. */
void qfs_cache_sweep(struct qfs_cache *cache);

struct qfs_cache_stats qfs_cache_stats(struct qfs_cache *cache);
