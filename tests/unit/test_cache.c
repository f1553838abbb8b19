#include "cache/cache.h"
#include "tests/unit/support.h"

#include <pthread.h>
#include <sched.h>

enum {
    SLOT = 64,
    THREADS = 8,
    KEYS = 200,
};

/* Few values of `low`, so that keys collide in the table. */
static struct qfs_key key_of(int number)
{
    return (struct qfs_key){(uint64_t)number % 7, (uint64_t)number + 1};
}

static struct qfs_slot *expect(struct qfs_cache *cache, int number, enum qfs_cache_result result)
{
    struct qfs_slot *slot = NULL;

    assert_int_equal(qfs_cache_acquire(cache, key_of(number), 0, &slot), result);
    return slot;
}

static void fill(struct qfs_cache *cache, struct qfs_slot *slot, int number)
{
    memset(qfs_cache_data(cache, slot), number, SLOT);
    qfs_cache_publish(cache, slot);
}

static bool holds(const struct qfs_cache *cache, const struct qfs_slot *slot, int number)
{
    const uint8_t *data = qfs_cache_data(cache, slot);

    return data[0] == number && data[SLOT - 1] == number;
}

/* Uses a block as a reader does, and asserts whether it was there. */
static void use(struct qfs_cache *cache, int number, enum qfs_cache_result result)
{
    struct qfs_slot *slot = expect(cache, number, result);

    if (result == QFS_CACHE_CLAIMED)
        fill(cache, slot, number);
    assert_true(holds(cache, slot, number));
    qfs_cache_release(cache, slot);
}

static void the_least_recently_used_block_goes(void **state)
{
    struct qfs_cache *cache = qfs_cache_new(3 * SLOT - 1, SLOT);

    use(cache, 1, QFS_CACHE_CLAIMED);
    assert_int_equal(qfs_cache_stats(cache).used_bytes, SLOT);
    use(cache, 2, QFS_CACHE_CLAIMED);
    use(cache, 1, QFS_CACHE_HIT);
    use(cache, 3, QFS_CACHE_CLAIMED);
    use(cache, 1, QFS_CACHE_HIT);
    use(cache, 2, QFS_CACHE_CLAIMED);

    struct qfs_cache_stats stats = qfs_cache_stats(cache);

    assert_int_equal(stats.hits, 2);
    assert_int_equal(stats.misses, 4);
    assert_int_equal(stats.used_bytes, 2 * SLOT);
    assert_int_equal(stats.capacity_bytes, 2 * SLOT);
    qfs_cache_free(cache);
}

static void a_sweep_empties_only_an_idle_cache(void **state)
{
    struct qfs_cache *cache = qfs_cache_new(SLOT, SLOT);

    use(cache, 1, QFS_CACHE_CLAIMED);
    qfs_cache_sweep(cache);

    struct qfs_slot *slot = expect(cache, 1, QFS_CACHE_HIT);

    qfs_cache_sweep(cache);
    qfs_cache_sweep(cache);
    assert_true(holds(cache, slot, 1));
    qfs_cache_release(cache, slot);
    qfs_cache_sweep(cache);
    assert_int_equal(qfs_cache_stats(cache).used_bytes, 0);
    use(cache, 1, QFS_CACHE_CLAIMED);
    qfs_cache_free(cache);
}

static void a_held_block_is_never_evicted(void **state)
{
    struct qfs_cache *cache = qfs_cache_new(SLOT, SLOT);
    struct qfs_slot *slot = expect(cache, 1, QFS_CACHE_CLAIMED);

    expect(cache, 1, QFS_CACHE_BUSY);
    fill(cache, slot, 1);
    use(cache, 1, QFS_CACHE_HIT);
    expect(cache, 2, QFS_CACHE_FULL);
    qfs_cache_release(cache, slot);
    use(cache, 2, QFS_CACHE_CLAIMED);
    qfs_cache_free(cache);
}

static void a_cache_without_slots_is_always_full(void **state)
{
    struct qfs_cache *cache = qfs_cache_new(SLOT - 1, SLOT);

    assert_int_equal(qfs_cache_capacity(cache), 0);
    expect(cache, 1, QFS_CACHE_FULL);
    qfs_cache_free(cache);
}

static void an_abandoned_slot_is_reused_first(void **state)
{
    struct qfs_cache *cache = qfs_cache_new(2ULL * SLOT, SLOT);

    use(cache, 1, QFS_CACHE_CLAIMED);
    qfs_cache_release(cache, expect(cache, 2, QFS_CACHE_CLAIMED));
    use(cache, 2, QFS_CACHE_CLAIMED);
    use(cache, 1, QFS_CACHE_HIT);
    qfs_cache_free(cache);
}

struct race {
    struct qfs_cache *cache;
    pthread_barrier_t start;
    _Atomic int claims[KEYS];
    _Atomic int faults;
};

/* All threads ask for each key at once, and the first to claim it gives up. */
static void *contend(void *pointer)
{
    struct race *race = pointer;

    for (int number = 0; number < KEYS; number++) {
        struct qfs_slot *slot;

        pthread_barrier_wait(&race->start);

        enum qfs_cache_result result =
            qfs_cache_acquire(race->cache, key_of(number), QFS_CACHE_WAIT, &slot);

        if (result == QFS_CACHE_HIT) {
            race->faults += !holds(race->cache, slot, number);
        } else if (result == QFS_CACHE_CLAIMED) {
            sched_yield();
            if (race->claims[number]++ > 0)
                fill(race->cache, slot, number);
        } else {
            race->faults++;
            continue;
        }
        qfs_cache_release(race->cache, slot);
    }
    return NULL;
}

static void one_waiter_takes_over_a_claim_and_the_rest_hit(void **state)
{
    struct race race = {.cache = qfs_cache_new(4ULL * SLOT, SLOT)};
    pthread_t threads[THREADS];

    pthread_barrier_init(&race.start, NULL, THREADS);
    for (int i = 0; i < THREADS; i++)
        assert_int_equal(pthread_create(&threads[i], NULL, contend, &race), 0);
    for (int i = 0; i < THREADS; i++)
        pthread_join(threads[i], NULL);
    assert_int_equal(race.faults, 0);
    for (int number = 0; number < KEYS; number++)
        assert_int_equal(race.claims[number], 2);
    pthread_barrier_destroy(&race.start);
    qfs_cache_free(race.cache);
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
        SLOTS = 200,
        STREAMED = 800
    };
    struct qfs_cache *cache = qfs_cache_new((uint64_t)SLOTS * SLOT, SLOT);
    int hits[2] = {0};

    for (int pass = 0; pass < 2; pass++) {
        for (int number = 0; number < SLOTS + STREAMED; number++) {
            struct qfs_slot *slot;
            bool hit =
                qfs_cache_acquire(cache, key_of(number), QFS_CACHE_PASSING, &slot) == QFS_CACHE_HIT;

            hits[number >= SLOTS] += hit;
            qfs_cache_publish(cache, slot);
            qfs_cache_release(cache, slot);
            /* Whoever is just behind shares the decode. */
            qfs_cache_acquire(cache, key_of(number), QFS_CACHE_PASSING, &slot);
            qfs_cache_release(cache, slot);
        }
    }
    assert_in_range(hits[0], SLOTS / 2, SLOTS);
    assert_in_range(hits[1], 1, STREAMED / 8);
    assert_int_equal(qfs_cache_stats(cache).hits, 2 * (SLOTS + STREAMED) + hits[0] + hits[1]);
    qfs_cache_free(cache);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_least_recently_used_block_goes),
        cmocka_unit_test(a_stream_does_not_flush_a_full_cache),
        cmocka_unit_test(a_sweep_empties_only_an_idle_cache),
        cmocka_unit_test(a_held_block_is_never_evicted),
        cmocka_unit_test(a_cache_without_slots_is_always_full),
        cmocka_unit_test(an_abandoned_slot_is_reused_first),
        cmocka_unit_test(one_waiter_takes_over_a_claim_and_the_rest_hit),
        cmocka_unit_test(keys_depend_on_secret_description_and_data),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
