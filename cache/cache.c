#include "cache/cache.h"

#include "codec/base/scope.h"

#include <sys/mman.h>

enum {
    PASSING_SLOTS = 24,
    /*
     * One passing block in so many stays, so that the cache comes to hold what is being read now.
     */
    PASSING_PER_KEPT = 16,
};

struct qfs_slot {
    struct qfs_key key;
    GList link; /* in `queue` while nobody holds it */
    GQueue *queue;
    unsigned holders;
    bool published;
};

struct qfs_cache {
    pthread_mutex_t lock;
    pthread_cond_t claim_ended;
    GHashTable *by_key;   /* slots that are published or being filled */
    GQueue kept, passing; /* the next to be reused is at the tail */
    struct qfs_slot *slots;
    size_t slot_count, slots_touched, slot_size;
    char *memory;
    uint64_t hits, misses;
    uint64_t uses_at_sweep;
};

static guint key_hash(const void *key)
{
    return (guint)((const struct qfs_key *)key)->low;
}

static gboolean key_equal(const void *a, const void *b)
{
    return qfs_key_equal(*(const struct qfs_key *)a, *(const struct qfs_key *)b);
}

struct qfs_cache *qfs_cache_new(uint64_t capacity, size_t slot_size)
{
    struct qfs_cache *cache = g_new(struct qfs_cache, 1);

    *cache = (struct qfs_cache){
        .lock = PTHREAD_MUTEX_INITIALIZER,
        .claim_ended = PTHREAD_COND_INITIALIZER,
        .by_key = g_hash_table_new(key_hash, key_equal),
        .slot_count = capacity / slot_size,
        .slot_size = slot_size,
    };
    return cache;
}

bool qfs_cache_map(struct qfs_cache *cache)
{
    if (cache->memory || cache->slot_count == 0)
        return true;

    g_autofree struct qfs_slot *slots = g_try_new0(struct qfs_slot, cache->slot_count);
    void *memory = slots ? mmap(NULL, qfs_cache_capacity(cache), PROT_READ | PROT_WRITE,
                                MAP_PRIVATE | MAP_ANONYMOUS, -1, 0)
                         : MAP_FAILED;

    if (memory == MAP_FAILED)
        return false;
    /* Faulting a slot in by small pages costs more than decoding into it. */
    madvise(memory, qfs_cache_capacity(cache), MADV_HUGEPAGE);
    cache->memory = memory;
    cache->slots = g_steal_pointer(&slots);
    return true;
}

static void unmap(struct qfs_cache *cache)
{
    if (cache->memory)
        munmap(g_steal_pointer(&cache->memory), qfs_cache_capacity(cache));
    g_clear_pointer(&cache->slots, g_free);
    cache->slots_touched = 0;
    g_hash_table_remove_all(cache->by_key);
    g_queue_init(&cache->kept);
    g_queue_init(&cache->passing);
}

void qfs_cache_free(struct qfs_cache *cache)
{
    unmap(cache);
    g_hash_table_unref(cache->by_key);
    g_free(cache);
}

uint64_t qfs_cache_capacity(const struct qfs_cache *cache)
{
    return cache->slot_count * cache->slot_size;
}

void *qfs_cache_data(const struct qfs_cache *cache, const struct qfs_slot *slot)
{
    return cache->memory + (size_t)(slot - cache->slots) * cache->slot_size;
}

/* A passing block's slot if there are enough, or an untouched one, or the least recently used. */
static struct qfs_slot *take_slot(struct qfs_cache *cache)
{
    bool enough_passing = cache->passing.length > MIN(PASSING_SLOTS, cache->slot_count / 6);

    if (!enough_passing && cache->slots_touched < cache->slot_count) {
        struct qfs_slot *fresh = &cache->slots[cache->slots_touched++];

        fresh->link.data = fresh;
        return fresh;
    }

    GList *oldest = g_queue_pop_tail_link(
        enough_passing || cache->kept.length == 0 ? &cache->passing : &cache->kept);
    struct qfs_slot *slot = oldest ? oldest->data : NULL;

    if (slot && slot->published)
        g_hash_table_remove(cache->by_key, &slot->key);
    return slot;
}

enum qfs_cache_result qfs_cache_acquire(struct qfs_cache *cache, struct qfs_key key, unsigned flags,
                                        struct qfs_slot **slot)
{
    QFS_LOCK_SCOPE(&cache->lock);
    struct qfs_slot *found;

    while ((found = g_hash_table_lookup(cache->by_key, &key)) && !found->published) {
        if (!(flags & QFS_CACHE_WAIT))
            return QFS_CACHE_BUSY;
        pthread_cond_wait(&cache->claim_ended, &cache->lock);
    }
    if (found) {
        if (found->holders++ == 0)
            g_queue_unlink(found->queue, &found->link);
        if (!(flags & QFS_CACHE_PASSING))
            found->queue = &cache->kept;
        cache->hits++;
        *slot = found;
        return QFS_CACHE_HIT;
    }

    bool passing = (flags & QFS_CACHE_PASSING) && cache->slots_touched == cache->slot_count &&
                   key.high % PASSING_PER_KEPT != 0;

    cache->misses++;
    found = qfs_cache_map(cache) ? take_slot(cache) : NULL;
    if (!found)
        return QFS_CACHE_FULL;
    found->key = key;
    found->queue = passing ? &cache->passing : &cache->kept;
    found->holders = 1;
    found->published = false;
    g_hash_table_insert(cache->by_key, &found->key, found);
    *slot = found;
    return QFS_CACHE_CLAIMED;
}

void qfs_cache_publish(struct qfs_cache *cache, struct qfs_slot *slot)
{
    QFS_LOCK_SCOPE(&cache->lock);

    slot->published = true;
    pthread_cond_broadcast(&cache->claim_ended);
}

void qfs_cache_pass(struct qfs_cache *cache, struct qfs_slot *slot)
{
    QFS_LOCK_SCOPE(&cache->lock);

    slot->queue = &cache->passing;
}

void qfs_cache_release(struct qfs_cache *cache, struct qfs_slot *slot)
{
    QFS_LOCK_SCOPE(&cache->lock);

    if (--slot->holders > 0)
        return;
    if (slot->published) {
        g_queue_push_head_link(slot->queue, &slot->link);
    } else {
        g_hash_table_remove(cache->by_key, &slot->key);
        g_queue_push_tail_link(slot->queue, &slot->link);
        pthread_cond_broadcast(&cache->claim_ended);
    }
}

void qfs_cache_sweep(struct qfs_cache *cache)
{
    QFS_LOCK_SCOPE(&cache->lock);
    bool is_idle = cache->uses_at_sweep == cache->hits + cache->misses &&
                   cache->kept.length + cache->passing.length == cache->slots_touched;

    cache->uses_at_sweep = cache->hits + cache->misses;
    if (is_idle)
        unmap(cache);
}

struct qfs_cache_stats qfs_cache_stats(struct qfs_cache *cache)
{
    QFS_LOCK_SCOPE(&cache->lock);

    return (struct qfs_cache_stats){cache->hits, cache->misses,
                                    cache->slots_touched * cache->slot_size,
                                    qfs_cache_capacity(cache)};
}
