#include "cache/cache.h"
#include "tests/unit/support.h"

#include <pthread.h>
#include <sched.h>

enum {
    UNIT = 64,
    THREADS = 8,
    KEYS = 200,
};

enum outcome {
    FILLED,
    FOUND,
    NO_ROOM,
};

/* A block whose bytes all equal its number. */
struct block {
    int number;
    size_t size;
    bool was_filled;
};

static bool fill(void *context, struct qfs_slot *slot, GError **error)
{
    struct block *block = context;

    memset(qfs_slot_data(slot), block->number, block->size);
    block->was_filled = true;
    return true;
}

static bool holds(const struct qfs_slot *slot, const struct block *block)
{
    const uint8_t *data = qfs_slot_data(slot);

    return data[0] == (uint8_t)block->number && memcmp(data, data + 1, block->size - 1) == 0;
}

/* One that uses all of the block. */
static struct qfs_cache_request request_for(struct block *block, enum qfs_cache_stay stay)
{
    return (struct qfs_cache_request){{(uint64_t)block->number % 7, (uint64_t)block->number + 1},
                                      block->size,
                                      stay,
                                      block->size,
                                      true,
                                      fill,
                                      .context = block};
}

static enum outcome get(struct qfs_cache *cache, struct qfs_cache_request request,
                        struct qfs_slot **slot)
{
    struct block *block = request.context;

    block->was_filled = false;
    assert_true(qfs_cache_get(cache, &request, slot, NULL));
    if (!*slot)
        return NO_ROOM;
    assert_true(holds(*slot, block));
    return block->was_filled ? FILLED : FOUND;
}

static enum outcome use_as(struct qfs_cache *cache, struct qfs_cache_request request)
{
    struct qfs_slot *slot;
    enum outcome outcome = get(cache, request, &slot);

    if (slot)
        qfs_slot_release(slot);
    return outcome;
}

static enum outcome use(struct qfs_cache *cache, int number, size_t units)
{
    return use_as(cache, request_for(&(struct block){number, units * UNIT}, QFS_CACHE_KEEP));
}

static struct qfs_slot *hold(struct qfs_cache *cache, int number)
{
    struct qfs_slot *slot;

    get(cache, request_for(&(struct block){number, UNIT}, QFS_CACHE_KEEP), &slot);
    return slot;
}

static void the_least_recently_used_block_goes(void **state)
{
    struct qfs_cache *cache = qfs_cache_new(3 * UNIT - 1, UNIT);

    assert_int_equal(use(cache, 1, 1), FILLED);
    assert_int_equal(qfs_cache_stats(cache).used_bytes, UNIT);
    assert_int_equal(use(cache, 2, 1), FILLED);
    assert_int_equal(use(cache, 1, 1), FOUND);
    assert_int_equal(use(cache, 3, 1), FILLED);
    assert_int_equal(use(cache, 1, 1), FOUND);
    assert_int_equal(use(cache, 2, 1), FILLED);

    struct qfs_cache_stats stats = qfs_cache_stats(cache);

    assert_int_equal(stats.hits, 2);
    assert_int_equal(stats.misses, 4);
    assert_int_equal(stats.used_bytes, 2 * UNIT);
    assert_int_equal(stats.capacity_bytes, 2 * UNIT);
    qfs_cache_free(cache);
}

static void a_long_block_displaces_only_what_it_must(void **state)
{
    struct qfs_cache *cache = qfs_cache_new(6ULL * UNIT, UNIT);

    for (int number = 0; number < 3; number++)
        assert_int_equal(use(cache, number, 2), FILLED);
    assert_int_equal(use(cache, 3, 3), FILLED);
    /* This takes the unit that was left over. */
    assert_int_equal(use(cache, 4, 1), FILLED);
    assert_int_equal(use(cache, 2, 2), FOUND);
    assert_int_equal(use(cache, 3, 3), FOUND);
    assert_int_equal(use(cache, 5, 7), NO_ROOM);
    assert_int_equal(use(cache, 4, 1), FOUND);
    assert_int_equal(use(cache, 6, 6), FILLED);
    qfs_cache_free(cache);
}

static void a_sweep_empties_only_an_idle_cache(void **state)
{
    struct qfs_cache *cache = qfs_cache_new(UNIT, UNIT);

    assert_int_equal(use(cache, 1, 1), FILLED);
    qfs_cache_sweep(cache);
    assert_int_equal(use(cache, 1, 1), FOUND);

    struct qfs_slot *slot = hold(cache, 1);

    qfs_cache_sweep(cache);
    qfs_cache_sweep(cache);
    assert_true(holds(slot, &(struct block){1, UNIT}));
    qfs_slot_release(slot);
    qfs_cache_sweep(cache);
    assert_int_equal(qfs_cache_stats(cache).used_bytes, 0);
    assert_int_equal(use(cache, 1, 1), FILLED);
    qfs_cache_free(cache);
}

static void a_held_block_is_never_evicted(void **state)
{
    struct qfs_cache *cache = qfs_cache_new(3ULL * UNIT, UNIT);

    assert_int_equal(use(cache, 1, 1), FILLED);

    struct qfs_slot *middle = hold(cache, 2);

    assert_int_equal(use(cache, 3, 2), NO_ROOM);
    assert_int_equal(use(cache, 2, 1), FOUND);
    qfs_slot_release(middle);
    assert_int_equal(use(cache, 3, 2), FILLED);
    qfs_cache_free(cache);
}

static void a_cache_without_units_has_no_room(void **state)
{
    struct qfs_cache *cache = qfs_cache_new(UNIT - 1, UNIT);

    assert_int_equal(qfs_cache_capacity(cache), 0);
    assert_int_equal(use(cache, 1, 1), NO_ROOM);
    qfs_cache_free(cache);
}

static bool fail_to_fill(void *context, struct qfs_slot *slot, GError **error)
{
    return qfs_fail(error, "it cannot be read");
}

static void the_place_of_a_failed_fill_is_reused_first(void **state)
{
    struct qfs_cache *cache = qfs_cache_new(2ULL * UNIT, UNIT);
    struct qfs_cache_request request = request_for(&(struct block){2, UNIT}, QFS_CACHE_KEEP);
    struct qfs_slot *slot;
    GError *error = NULL;

    assert_int_equal(use(cache, 1, 1), FILLED);
    request.fill = fail_to_fill;
    assert_false(qfs_cache_get(cache, &request, &slot, &error));
    assert_error(&error, "cannot be read");
    request.fill = NULL;
    assert_true(qfs_cache_get(cache, &request, &slot, NULL));
    assert_null(slot);
    assert_int_equal(use(cache, 2, 1), FILLED);
    assert_int_equal(use(cache, 1, 1), FOUND);
    qfs_cache_free(cache);
}

static void a_block_is_spent_only_once_all_of_it_has_been_used(void **state)
{
    const size_t size = (size_t)30 * UNIT;
    struct qfs_cache *cache = qfs_cache_new(100 * size, UNIT);
    struct qfs_cache_request half = request_for(&(struct block){0, size}, QFS_CACHE_SPEND);

    half.bytes_used = size / 2;
    assert_int_equal(use_as(cache, half), FILLED);
    for (int number = 1; number < 50; number++)
        use_as(cache, request_for(&(struct block){number, size}, QFS_CACHE_SPEND));
    half.is_last = false;
    assert_int_equal(use_as(cache, half), FOUND);
    for (int number = 50; number < 52; number++)
        use_as(cache, request_for(&(struct block){number, size}, QFS_CACHE_SPEND));
    assert_int_equal(qfs_cache_stats(cache).used_bytes, 2 * size);
    assert_int_equal(use_as(cache, half), FILLED);
    qfs_cache_free(cache);
}

struct race {
    struct qfs_cache *cache;
    pthread_barrier_t start;
    _Atomic int fills[KEYS];
    _Atomic int faults;
    _Atomic guint32 seed;
};

static int run_race(struct race *race, size_t units, void *(*run)(void *))
{
    pthread_t threads[THREADS];

    race->cache = qfs_cache_new(units * UNIT, UNIT);
    pthread_barrier_init(&race->start, NULL, THREADS);
    for (int i = 0; i < THREADS; i++)
        assert_int_equal(pthread_create(&threads[i], NULL, run, race), 0);
    for (int i = 0; i < THREADS; i++)
        pthread_join(threads[i], NULL);
    pthread_barrier_destroy(&race->start);
    qfs_cache_free(race->cache);
    return race->faults;
}

struct attempt {
    struct block block;
    struct race *race;
};

static bool fail_at_first(void *context, struct qfs_slot *slot, GError **error)
{
    struct attempt *attempt = context;

    sched_yield();
    return attempt->race->fills[attempt->block.number]++ > 0 && fill(&attempt->block, slot, error);
}

/* All threads ask for each key at once. */
static void *contend(void *pointer)
{
    struct race *race = pointer;

    for (int number = 0; number < KEYS; number++) {
        struct attempt attempt = {{number, UNIT}, race};
        struct qfs_cache_request request = request_for(&attempt.block, QFS_CACHE_KEEP);
        struct qfs_slot *slot;

        request.fill = fail_at_first;
        pthread_barrier_wait(&race->start);
        if (qfs_cache_get(race->cache, &request, &slot, NULL))
            race->faults += !slot || !holds(slot, &attempt.block);
        if (slot)
            qfs_slot_release(slot);
    }
    return NULL;
}

static void one_waiter_takes_over_a_failed_fill_and_the_rest_hit(void **state)
{
    struct race race = {0};

    assert_int_equal(run_race(&race, 4, contend), 0);
    for (int number = 0; number < KEYS; number++)
        assert_int_equal(race.fills[number], 2);
}

static void *hold_at_random(void *pointer)
{
    struct race *race = pointer;
    g_autoptr(GRand) random = g_rand_new_with_seed(race->seed++);

    for (int i = 0; i < 5000; i++) {
        int number = g_rand_int_range(random, 0, 60);
        struct block block = {number, 1 + (size_t)number * 97 % (12 * (size_t)UNIT)};
        struct qfs_cache_request request = request_for(&block, g_rand_int(random) % 3);
        struct qfs_slot *slot;

        qfs_cache_get(race->cache, &request, &slot, NULL);
        sched_yield();
        if (slot) {
            race->faults += !holds(slot, &block);
            qfs_slot_release(slot);
        }
    }
    return NULL;
}

static void blocks_of_any_size_never_overlap(void **state)
{
    assert_int_equal(run_race(&(struct race){0}, 64, hold_at_random), 0);
}

static void keys_depend_on_secret_description_and_data(void **state)
{
    struct qfs_secret secret;
    struct qfs_secret other;

    qfs_secret_init(&secret);
    qfs_secret_init(&other);

    struct qfs_key key = qfs_key_make(&secret, "ab", 2, "cd", 2);

    assert_true(qfs_key_equal(key, qfs_key_make(&secret, "ab", 2, "cd", 2)));
    assert_false(qfs_key_equal(key, qfs_key_make(&other, "ab", 2, "cd", 2)));
    assert_false(qfs_key_equal(key, qfs_key_make(&secret, "xb", 2, "cd", 2)));
    assert_false(qfs_key_equal(key, qfs_key_make(&secret, "ab", 2, "cx", 2)));
    assert_false(qfs_key_equal(key, qfs_key_make(&secret, "abc", 3, "d", 1)));
}

static void a_stream_does_not_flush_a_full_cache(void **state)
{
    enum {
        BLOCKS = 200,
        STREAMED = 800
    };

    for (size_t size = UNIT; size <= (size_t)3 * UNIT; size *= 3) {
        struct qfs_cache *cache = qfs_cache_new(BLOCKS * size, UNIT);
        int hits[2] = {0};

        for (int i = 0; i < 2 * (BLOCKS + STREAMED); i++) {
            struct block block = {i % (BLOCKS + STREAMED), size};
            struct qfs_cache_request request = request_for(&block, QFS_CACHE_KEEP_IF_ROOM);

            hits[block.number >= BLOCKS] += use_as(cache, request) == FOUND;
            /* Whoever is just behind shares the decode. */
            assert_int_equal(use_as(cache, request), FOUND);
        }
        assert_in_range(hits[0], BLOCKS / 2, BLOCKS);
        assert_in_range(hits[1], 1, STREAMED / 8);
        qfs_cache_free(cache);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_least_recently_used_block_goes),
        cmocka_unit_test(a_stream_does_not_flush_a_full_cache),
        cmocka_unit_test(a_sweep_empties_only_an_idle_cache),
        cmocka_unit_test(a_held_block_is_never_evicted),
        cmocka_unit_test(a_cache_without_units_has_no_room),
        cmocka_unit_test(the_place_of_a_failed_fill_is_reused_first),
        cmocka_unit_test(a_long_block_displaces_only_what_it_must),
        cmocka_unit_test(a_block_is_spent_only_once_all_of_it_has_been_used),
        cmocka_unit_test(one_waiter_takes_over_a_failed_fill_and_the_rest_hit),
        cmocka_unit_test(blocks_of_any_size_never_overlap),
        cmocka_unit_test(keys_depend_on_secret_description_and_data),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
