#include "fs/read/operand_cache.h"
#include "tests/unit/models.h"

#include <pthread.h>

enum {
    /* Two entries' worth of rows, in strips of which the last is narrow. */
    ROWS = 1500,
    ROW_BYTES = 1100,
    SIZE = ROWS * ROW_BYTES,
    CACHED_BYTES = 1 << 20,
    CAPACITY = 64 << 20,
    PATIENCE = 20 * G_USEC_PER_SEC,
};

/* An operand whose bytes follow from their offsets. */
struct pattern {
    struct qfs_derived derived;
    struct qfs_operand_cache operands;
    struct qfs_opened *opened;
    _Atomic uint64_t bytes_made;
    _Atomic unsigned strips_begun;
    unsigned strips_awaited; /* no strip is made until so many have been begun */
};

static uint8_t byte_at(uint64_t offset)
{
    return (uint8_t)(offset % 251);
}

static bool make_strip(const struct qfs_derived *derived, struct qfs_strip strip, void *rows,
                       GError **error)
{
    struct pattern *pattern = (struct pattern *)derived;
    gint64 deadline = g_get_monotonic_time() + PATIENCE;
    uint8_t *to = rows;

    pattern->strips_begun++;
    while (pattern->strips_begun < pattern->strips_awaited) {
        if (g_get_monotonic_time() > deadline)
            return qfs_fail(error, "no other thread has begun a strip");
        g_usleep(100);
    }
    for (uint64_t row = strip.first; row < strip.first + strip.count; row++) {
        for (uint64_t i = 0; i < strip.size; i++)
            *to++ = byte_at(row * ROW_BYTES + strip.left + i);
    }
    pattern->bytes_made += strip.count * strip.size;
    return true;
}

static bool make_rows(const struct qfs_derived *derived, uint64_t first, uint64_t count, void *rows,
                      GError **error)
{
    return make_strip(derived, (struct qfs_strip){first, count, 0, ROW_BYTES}, rows, error);
}

static void pattern_init(struct pattern *pattern)
{
    write_model("m.gguf", TENSORS({"w", "F16", {1}}));
    pattern->opened = open_model("m.gguf");
    pattern->derived = (struct qfs_derived){
        .derive = make_rows,
        .stored = {pattern->opened->sources->files->pdata[0]},
        .rows = ROWS,
        .row_bytes = ROW_BYTES,
        .cached_bytes = CACHED_BYTES,
        .derive_strip = make_strip,
        .serial = qfs_serial_new(),
    };
    qfs_operand_cache_init(&pattern->operands, CAPACITY);
}

static void pattern_clear(struct pattern *pattern)
{
    qfs_operand_cache_clear(&pattern->operands);
    qfs_opened_free(pattern->opened);
}

static bool reads_rightly(struct pattern *pattern, uint64_t offset, size_t size)
{
    const struct qfs_derived_cache *cache = &pattern->operands.derived;
    g_autofree uint8_t *bytes = g_malloc(size);
    bool ok = cache->read(cache, &pattern->derived, bytes, size, offset, NULL);

    for (size_t i = 0; ok && i < size; i++)
        ok = bytes[i] == byte_at(offset + i);
    return ok;
}

static void ranges_of_any_length_are_put_together_from_strips(void **state)
{
    static const size_t sizes[] = {1, 255, 512, ROW_BYTES, 3 * ROW_BYTES + 7, 70001};
    struct pattern pattern = {0};

    pattern_init(&pattern);
    for (size_t i = 0, at = 0, size; at < SIZE; i++, at += size) {
        size = MIN(sizes[i % G_N_ELEMENTS(sizes)], SIZE - at);
        assert_true(reads_rightly(&pattern, at, size));
    }
    assert_int_equal(pattern.bytes_made, SIZE);
    pattern_clear(&pattern);
}

static void *read_two_rows(void *pattern)
{
    return reads_rightly(pattern, 0, (size_t)2 * ROW_BYTES) ? pattern : NULL;
}

static void threads_that_want_the_same_rows_share_the_work(void **state)
{
    struct pattern pattern = {.strips_awaited = 2};
    pthread_t other;
    void *theirs;

    pattern_init(&pattern);
    assert_int_equal(pthread_create(&other, NULL, read_two_rows, &pattern), 0);

    void *ours = read_two_rows(&pattern);

    pthread_join(other, &theirs);
    assert_true(ours && theirs);
    assert_int_equal(pattern.bytes_made, SIZE / 2);
    pattern_clear(&pattern);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        scratch_test(ranges_of_any_length_are_put_together_from_strips),
        scratch_test(threads_that_want_the_same_rows_share_the_work),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
