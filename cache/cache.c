#include "cache/cache.h"

#include "codec/base/scope.h"
#include "codec/base/size.h"

#include <sys/mman.h>

enum {
    /* So much of what is spent is left alone, for readers that are just behind the first. */
    SPENT_UNITS_SPARED = 24,
    /* One new block in so many stays in a full cache, so that its content is slowly renewed. */
    BLOCKS_PER_KEPT = 16,
    /* How many places are tried for a long block before it may displace more valuable ones. */
    TRIES_MAX = 32,
};

/* What is lost if a slot's memory is reused, least first. */
enum worth {
    EMPTY,
    SPENT,
    KEPT,
    WORTHS,
};

/* There is one for each unit. Only `head` counts, except in the first of a run. */
struct qfs_slot {
    struct qfs_slot *head; /* the first of the run that has this unit */
    struct qfs_cache *cache;
    size_t units;
    enum worth worth;
    GList link; /* in the queue of its worth, while nobody holds it */
    struct qfs_key key;
    unsigned holders;
    bool is_published, may_be_spent, had_last_use;
    size_t bytes_unused;
};

struct qfs_cache {
    pthread_mutex_t lock;
    pthread_cond_t fill_ended;
    GHashTable *by_key;    /* slots that are published or being filled */
    GQueue queues[WORTHS]; /* the next to be reused is at the tail */
    size_t queued_units[WORTHS];
    struct qfs_slot *slots;
    size_t unit_count, units_touched, unit_size;
    char *memory;
    uint64_t hits, misses;
    uint64_t uses_at_sweep;
};

static guint key_hash(const void *key)
{
    const struct qfs_key *whole = key;

    return (guint)(whole->low * 0x9E3779B1 + whole->high);
}

static gboolean key_equal(const void *a, const void *b)
{
    return qfs_key_equal(*(const struct qfs_key *)a, *(const struct qfs_key *)b);
}

struct qfs_cache *qfs_cache_new(uint64_t capacity, size_t unit_size)
{
    struct qfs_cache *cache = g_new(struct qfs_cache, 1);

    *cache = (struct qfs_cache){
        .lock = PTHREAD_MUTEX_INITIALIZER,
        .fill_ended = PTHREAD_COND_INITIALIZER,
        .by_key = g_hash_table_new(key_hash, key_equal),
        .unit_count = capacity / unit_size,
        .unit_size = unit_size,
    };
    return cache;
}

bool qfs_cache_map(struct qfs_cache *cache)
{
    if (cache->memory || cache->unit_count == 0)
        return true;

    g_autofree struct qfs_slot *slots = g_try_new0(struct qfs_slot, cache->unit_count);
    void *memory = slots ? mmap(NULL, qfs_cache_capacity(cache), PROT_READ | PROT_WRITE,
                                MAP_PRIVATE | MAP_ANONYMOUS, -1, 0)
                         : MAP_FAILED;

    if (memory == MAP_FAILED)
        return false;
    /* Faulting a block in by small pages costs more than decoding into it. */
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
    cache->units_touched = 0;
    g_hash_table_remove_all(cache->by_key);
    for (int worth = EMPTY; worth < WORTHS; worth++) {
        g_queue_init(&cache->queues[worth]);
        cache->queued_units[worth] = 0;
    }
}

void qfs_cache_free(struct qfs_cache *cache)
{
    unmap(cache);
    g_hash_table_unref(cache->by_key);
    g_free(cache);
}

uint64_t qfs_cache_capacity(const struct qfs_cache *cache)
{
    return cache->unit_count * cache->unit_size;
}

static size_t first_unit(const struct qfs_slot *slot)
{
    return (size_t)(slot - slot->cache->slots);
}

void *qfs_slot_data(const struct qfs_slot *slot)
{
    return slot->cache->memory + first_unit(slot) * slot->cache->unit_size;
}

static void enqueue(struct qfs_slot *slot)
{
    g_queue_push_head_link(&slot->cache->queues[slot->worth], &slot->link);
    slot->cache->queued_units[slot->worth] += slot->units;
}

static void dequeue(struct qfs_slot *slot)
{
    g_queue_unlink(&slot->cache->queues[slot->worth], &slot->link);
    slot->cache->queued_units[slot->worth] -= slot->units;
}

/* Makes one empty slot of the units from `low` up to `high`. */
static struct qfs_slot *join_units(struct qfs_cache *cache, size_t low, size_t high)
{
    struct qfs_slot *slot = &cache->slots[low];

    *slot = (struct qfs_slot){.cache = cache, .units = high - low, .link.data = slot};
    for (size_t unit = low; unit < high; unit++)
        cache->slots[unit].head = slot;
    return slot;
}

/* Whether no block that has any of these units is held, or worth more than `most`. */
static bool may_reuse(const struct qfs_cache *cache, size_t start, size_t end, enum worth most)
{
    for (size_t unit = start; unit < MIN(end, cache->units_touched);) {
        const struct qfs_slot *slot = cache->slots[unit].head;

        if (slot->holders > 0 || slot->worth > most)
            return false;
        unit = first_unit(slot) + slot->units;
    }
    return true;
}

/* Evicts the blocks that have any of these units. What they had beyond them becomes empty. */
static struct qfs_slot *reuse(struct qfs_cache *cache, size_t start, size_t end)
{
    for (size_t unit = start; unit < MIN(end, cache->units_touched);) {
        struct qfs_slot *slot = cache->slots[unit].head;
        size_t first = first_unit(slot);

        unit = first + slot->units;
        dequeue(slot);
        if (slot->is_published)
            g_hash_table_remove(cache->by_key, &slot->key);
        if (first < start)
            enqueue(join_units(cache, first, start));
        if (unit > end)
            enqueue(join_units(cache, end, unit));
    }
    cache->units_touched = MAX(cache->units_touched, end);
    return join_units(cache, start, end);
}

/* Takes the place of the oldest slot of a queue whose neighbours, if needed, may be reused too. */
static struct qfs_slot *reuse_oldest(struct qfs_cache *cache, enum worth queue, size_t units,
                                     enum worth most)
{
    size_t tries = most == KEPT ? SIZE_MAX : TRIES_MAX;
    size_t end = most == KEPT ? cache->unit_count : MAX(cache->units_touched, units);

    for (GList *link = cache->queues[queue].tail; link && tries > 0; link = link->prev, tries--) {
        size_t start = MIN(first_unit(link->data), end - units);

        if (may_reuse(cache, start, start + units, most))
            return reuse(cache, start, start + units);
    }
    return NULL;
}

/* Empty or spent memory comes first, then what is untouched, then the least recently used. */
static struct qfs_slot *make_room(struct qfs_cache *cache, size_t units)
{
    size_t spared = MIN(SPENT_UNITS_SPARED, cache->unit_count / 6);
    enum worth cheap = cache->queued_units[SPENT] > spared ? SPENT : EMPTY;
    struct qfs_slot *slot = NULL;

    if (units > cache->unit_count || !qfs_cache_map(cache))
        return NULL;
    for (enum worth queue = EMPTY; !slot && queue <= cheap; queue++)
        slot = reuse_oldest(cache, queue, units, cheap);
    if (!slot && units <= cache->unit_count - cache->units_touched)
        slot = reuse(cache, cache->units_touched, cache->units_touched + units);
    for (enum worth queue = WORTHS; !slot && queue > EMPTY; queue--)
        slot = reuse_oldest(cache, queue - 1, units, KEPT);
    return slot;
}

/* Adds a block that is yet to be filled, if there is room. */
static struct qfs_slot *add(struct qfs_cache *cache, const struct qfs_cache_request *request)
{
    size_t units = qfs_size_divide_up(request->size, cache->unit_size);
    bool is_full = cache->units_touched + units > cache->unit_count;
    struct qfs_slot *slot = make_room(cache, units);

    cache->misses++;
    if (!slot)
        return NULL;
    slot->key = request->key;
    slot->bytes_unused = request->size;
    slot->may_be_spent =
        request->stay == QFS_CACHE_SPEND || (is_full && request->key.high % BLOCKS_PER_KEPT != 0);
    g_hash_table_insert(cache->by_key, &slot->key, slot);
    return slot;
}

static void hold(struct qfs_slot *slot, const struct qfs_cache_request *request)
{
    slot->holders++;
    slot->may_be_spent &= request->stay != QFS_CACHE_KEEP;
    slot->bytes_unused -= MIN(slot->bytes_unused, request->bytes_used);
    slot->had_last_use |= request->is_last;
    slot->worth =
        slot->may_be_spent && slot->had_last_use && slot->bytes_unused == 0 ? SPENT : KEPT;
}

enum outcome {
    FOUND,  /* the slot is held */
    ADDED,  /* it is held, and the caller must fill it */
    BUSY,   /* another thread is filling it */
    ABSENT, /* and it has not been added */
};

static enum outcome acquire(struct qfs_cache *cache, const struct qfs_cache_request *request,
                            bool may_wait, struct qfs_slot **slot)
{
    QFS_LOCK_SCOPE(&cache->lock);

    while ((*slot = g_hash_table_lookup(cache->by_key, &request->key)) && !(*slot)->is_published) {
        if (!may_wait)
            return BUSY;
        pthread_cond_wait(&cache->fill_ended, &cache->lock);
    }
    if (*slot) {
        if ((*slot)->holders == 0)
            dequeue(*slot);
        cache->hits++;
        hold(*slot, request);
        return FOUND;
    }
    *slot = request->fill ? add(cache, request) : NULL;
    if (!*slot)
        return ABSENT;
    hold(*slot, request);
    return ADDED;
}

static void publish(struct qfs_slot *slot)
{
    QFS_LOCK_SCOPE(&slot->cache->lock);

    slot->is_published = true;
    pthread_cond_broadcast(&slot->cache->fill_ended);
}

bool qfs_cache_get(struct qfs_cache *cache, const struct qfs_cache_request *request,
                   struct qfs_slot **slot, GError **error)
{
    enum outcome outcome = acquire(cache, request, !request->is_busy, slot);

    if (request->is_busy)
        *request->is_busy = outcome == BUSY;
    if (outcome == BUSY)
        *slot = NULL;
    if (outcome != ADDED)
        return true;
    if (!request->fill(request->context, *slot, error)) {
        qfs_slot_release(g_steal_pointer(slot));
        return false;
    }
    publish(*slot);
    return true;
}

void qfs_slot_release(struct qfs_slot *slot)
{
    struct qfs_cache *cache = slot->cache;
    QFS_LOCK_SCOPE(&cache->lock);

    if (--slot->holders > 0)
        return;
    if (!slot->is_published) {
        g_hash_table_remove(cache->by_key, &slot->key);
        slot->worth = EMPTY;
        pthread_cond_broadcast(&cache->fill_ended);
    }
    enqueue(slot);
}

void qfs_cache_sweep(struct qfs_cache *cache)
{
    QFS_LOCK_SCOPE(&cache->lock);
    const size_t *queued = cache->queued_units;
    bool is_idle = cache->uses_at_sweep == cache->hits + cache->misses &&
                   queued[EMPTY] + queued[SPENT] + queued[KEPT] == cache->units_touched;

    cache->uses_at_sweep = cache->hits + cache->misses;
    if (is_idle)
        unmap(cache);
}

struct qfs_cache_stats qfs_cache_stats(struct qfs_cache *cache)
{
    QFS_LOCK_SCOPE(&cache->lock);

    return (struct qfs_cache_stats){cache->hits, cache->misses,
                                    cache->units_touched * cache->unit_size,
                                    qfs_cache_capacity(cache)};
}
