#include "codec/tensor/rearrange.h"
#include "codec/view/block.h"
#include "tests/unit/card.h"

#include <pthread.h>
#include <unistd.h>

enum {
    THREADS = 4,
    READS = 60,
    /* A read that finds no room decodes a whole band, however little of it is wanted. */
    READS_OF_BANDS = 8,
    READ_BITS = 20,
    LARGE_CACHE = 64 << 20,
    FILL_STEP = 300000,
};

struct trial {
    struct qfs_engine *engine;
    const struct qfs_keyed_view *keyed;
    const GByteArray *whole;
    _Atomic guint32 seed;
    _Atomic int wrong;
};

static void *read_at_random(void *pointer)
{
    struct trial *trial = pointer;
    g_autoptr(GRand) random = g_rand_new_with_seed(trial->seed++);
    g_autoptr(qfs_reader) reader = qfs_reader_new(trial->engine, 1 << READ_BITS);
    const struct qfs_extent *last = qfs_view_find(trial->keyed->view, trial->whole->len - 1);
    bool has_tall_bands =
        last->recipe->transposed_from && qfs_extent_block_size(last) > 1 << READ_BITS;
    int reads = has_tall_bands ? READS_OF_BANDS : READS;

    for (int i = 0; i < reads; i++) {
        guint offset = g_rand_int(random) % trial->whole->len;
        guint wanted = 1 + g_rand_int(random) % (2U << g_rand_int(random) % READ_BITS);
        guint size = MIN(wanted, trial->whole->len - offset);
        g_autoptr(GByteArray) part = read_range(reader, trial->keyed, offset, size, NULL);

        trial->wrong += !part || part->len != size ||
                        memcmp(part->data, trial->whole->data + offset, size) != 0;
    }
    return NULL;
}

/* A pin or an export fills pieces that meet where blocks do. Each has a buffer of just its size. */
static void assert_fills_as(struct qfs_engine *engine, const struct qfs_view *view,
                            const GByteArray *whole)
{
    g_autoptr(qfs_reader) reader = qfs_reader_new(engine, 0);

    for (uint64_t near = 0; near < view->size; near += FILL_STEP) {
        uint64_t start = qfs_block_boundary(view, near);
        size_t size = qfs_block_boundary(view, near + FILL_STEP) - start;
        g_autofree void *bytes = g_malloc(size);

        assert_true(qfs_reader_fill(reader, view, start, size, bytes, NULL));
        assert_memory_equal(bytes, whole->data + start, size);
    }
}

static void assert_view_reads_as(const struct qfs_keyed_view *keyed, GHashTable *metadata,
                                 const GByteArray *whole)
{
    /* In the smaller ones, readers often find no room for a block, for a band or for its input. */
    static const struct {
        uint64_t blocks, operands;
    } sizes[] = {{0, 0},
                 {QFS_BLOCK_BYTES_USUAL, 3 << 20},
                 {3ULL * QFS_BLOCK_BYTES_USUAL, LARGE_CACHE},
                 {LARGE_CACHE, LARGE_CACHE}};

    for (size_t i = 0; i < G_N_ELEMENTS(sizes); i++) {
        g_autoptr(qfs_engine) engine = cpu_engine(sizes[i].blocks);
        g_autoptr(qfs_keyed_view) fresh =
            qfs_keyed_view_new(keyed->view->tensors, metadata, keyed->view->float_type, NULL);
        struct trial trial = {engine, fresh, whole};
        pthread_t threads[THREADS];

        qfs_operand_cache_clear(&engine->operands);
        qfs_operand_cache_init(&engine->operands, sizes[i].operands);
        for (int t = 0; t < THREADS; t++)
            assert_int_equal(pthread_create(&threads[t], NULL, read_at_random, &trial), 0);
        for (int t = 0; t < THREADS; t++)
            pthread_join(threads[t], NULL);
        assert_int_equal(trial.wrong, 0);
        assert_fills_as(engine, fresh->view, whole);
    }

    g_autoptr(qfs_engine) with_card = card_engine(QFS_DEVICE_CUDA, 0);

    assert_decodes_whole(with_card, keyed, whole);
    assert_int_equal(qfs_gpu_status(with_card->gpu).decoded_bytes, with_card->decoded_bytes);
}

static void assert_ranges_equal_the_whole(const char *file, const struct tensor *tensors)
{
    write_model(file, tensors);

    g_autoptr(qfs_opened) opened = open_model(file);
    g_autoptr(GByteArray) whole = read_view(opened->keyed);

    assert_view_reads_as(opened->keyed, opened->model->metadata, whole);
}

static void ranges_of_gguf_equal_the_whole(void **state)
{
    assert_ranges_equal_the_whole("m.gguf", TENSORS({"a", "Q4_K", {600, 512}},
                                                    {"b", "F16", {33333}}, {"c", "BF16", {9999}},
                                                    {"d", "Q5_1", {4500, 32}}, {"e", "I8", {7}}));
}

static void ranges_that_cut_odd_groups_equal_the_whole(void **state)
{
    assert_ranges_equal_the_whole(
        "m.sft",
        TENSORS({"i", "U8", {150000}}, {"i.__scales__", "F16", {6000}},
                {"i.__quant_state__", "I64", {6}, I64(299999, 0, 0, 0, 50, 299999)},
                {"t.packed", "U8", {48000}}, {"t.scales", "F16", {2000}},
                {"t.gs", "I64", {1}, I64(96)}, {"t.np2", "I64", {1}, I64(128)},
                {"t.shape", "I64", {1}, I64(191995)}, {"t.numel", "I64", {1}, I64(191995)}));
}

static void one_read_may_span_more_blocks_than_it_can_hold(void **state)
{
    enum {
        TINY = 400
    };
    static char names[TINY][8];
    static struct tensor tensors[TINY + 1];

    for (unsigned i = 0; i < TINY; i++) {
        g_snprintf(names[i], sizeof names[i], "%u", i);
        tensors[i] = (struct tensor){names[i], i % 2 ? "F16" : "BF16", {1 + i}};
    }
    assert_ranges_equal_the_whole("m.sft", tensors);
}

static void equal_tensors_in_two_files_are_decoded_once(void **state)
{
    static const char *const files[] = {"a.gguf", "b.gguf"};
    g_autoptr(qfs_engine) engine = cpu_engine(LARGE_CACHE);
    g_autoptr(qfs_reader) reader = qfs_reader_new(engine, 1 << READ_BITS);

    write_model(files[0], TENSORS({"w", "Q6_K", {600, 256}}));
    write_model(files[1], TENSORS({"ids", "I32", {5}}, {"other", "Q6_K", {600, 256}}));
    for (size_t i = 0; i < G_N_ELEMENTS(files); i++) {
        g_autoptr(qfs_opened) opened = open_model(files[i]);
        g_autoptr(GByteArray) expected = read_view(opened->keyed);
        g_autoptr(GByteArray) bytes = read_range(reader, opened->keyed, 0, expected->len, NULL);

        assert_memory_equal(bytes->data, expected->data, expected->len);
        assert_int_equal(engine->decoded_bytes, 600 * 256 * 2);
    }
}

static void equal_transposed_matrices_are_decoded_once(void **state)
{
    static const char *const files[] = {"a.gguf", "b.gguf", "c.gguf"};
    static const uint64_t decoded[] = {1, 1, 2};
    const uint64_t size = 1100ULL * 800 * 2;
    g_autoptr(qfs_engine) engine = cpu_engine(LARGE_CACHE);
    g_autoptr(qfs_reader) reader = qfs_reader_new(engine, 2 * size);

    write_model(files[0], TENSORS({"w", "Q8_0", {1100, 800}}));
    write_model(files[1], TENSORS({"ids", "I32", {5}}, {"other", "Q8_0", {1100, 800}}));
    write_model(files[2], TENSORS({"same bytes", "Q8_0", {5500, 160}}));
    for (size_t i = 0; i < G_N_ELEMENTS(files); i++) {
        g_autoptr(qfs_opened) opened = open_model(files[i]);
        GPtrArray *tensors = opened->model->tensors;

        assert_true(qfs_tensor_transpose(tensors->pdata[tensors->len - 1], NULL));

        g_autoptr(qfs_keyed_view) keyed = qfs_keyed_view_new(tensors, NULL, QFS_OUTPUT_BF16, NULL);
        g_autoptr(GByteArray) expected = read_view(keyed);
        g_autoptr(GByteArray) bytes = read_range(reader, keyed, 0, expected->len, NULL);

        assert_memory_equal(bytes->data, expected->data, expected->len);
        assert_int_equal(engine->decoded_bytes, decoded[i] * size);
    }
}

static void a_truncated_source_fails_every_read(void **state)
{
    write_model("m.gguf", TENSORS({"w", "Q8_0", {64, 32}}));

    g_autoptr(qfs_opened) opened = open_model("m.gguf");
    g_autoptr(qfs_engine) engine = cpu_engine(LARGE_CACHE);
    g_autoptr(qfs_reader) reader = qfs_reader_new(engine, 4096);
    GError *error = NULL;

    assert_int_equal(truncate("m.gguf", 300), 0);
    for (int attempt = 0; attempt < 2; attempt++) {
        assert_null(read_range(reader, opened->keyed, 4096, 4096, &error));
        assert_int_equal(error->code, EIO);
        assert_error(&error, "m.gguf");
    }
}

/* Gives the view's only tensor a new order, and returns its values before and after. */
static void rearrange(const struct tensor *tensors, bool transpose, GByteArray **before,
                      GByteArray **after)
{
    write_model("m.gguf", tensors);

    g_autoptr(qfs_opened) opened = open_model("m.gguf");
    struct qfs_tensor *tensor = opened->model->tensors->pdata[0];

    *before = read_view(opened->keyed);
    assert_true(transpose ? qfs_tensor_transpose(tensor, NULL)
                          : qfs_tensor_unweave_heads(tensor, 3, NULL));

    g_autoptr(qfs_keyed_view) keyed =
        qfs_keyed_view_new(opened->model->tensors, NULL, QFS_OUTPUT_BF16, NULL);

    *after = read_view(keyed);
    assert_view_reads_as(keyed, NULL, *after);
    g_byte_array_remove_range(*before, 0, 4096);
    g_byte_array_remove_range(*after, 0, 4096);
}

/* NaN is the one value that a copy and a kernel may spell differently. */
static bool same_value(const GByteArray *a, size_t i, const GByteArray *b, size_t j)
{
    uint16_t x = ((const uint16_t *)a->data)[i];
    uint16_t y = ((const uint16_t *)b->data)[j];

    return x == y || ((x & 0x7FFF) > 0x7F80 && y == 0x7FC0);
}

static void each_matrix_of_a_stack_is_transposed(void **state)
{
    const struct tensor stacks[] = {{"w", "Q4_K", {1, 8201, 512}},
                                    {"w", "Q8_0", {3, 70, 96}},
                                    {"w", "BF16", {2, 13, 40001}},
                                    {"w", "F32", {1, 1, 5}},
                                    {"w", "Q4_K", {1, 16400, 256}}};

    for (const struct tensor *stack = stacks; stack < stacks + G_N_ELEMENTS(stacks); stack++) {
        g_autoptr(GByteArray) before = NULL;
        g_autoptr(GByteArray) after = NULL;
        size_t rows = stack->dims[1];
        size_t columns = stack->dims[2];
        size_t wrong = 0;

        rearrange(TENSORS(*stack), true, &before, &after);
        for (size_t i = 0; i < before->len / 2; i++) {
            size_t within = i % (rows * columns);

            wrong += !same_value(before, i, after,
                                 i - within + within % columns * rows + within / columns);
        }
        assert_int_equal(wrong, 0);
    }
}

static void check_interleaved(const struct tensor *pair, bool transpose)
{
    write_model("m.gguf", pair);

    g_autoptr(qfs_opened) opened = open_model("m.gguf");
    GPtrArray *tensors = opened->model->tensors;

    for (guint i = 0; transpose && i < 2; i++)
        assert_true(qfs_tensor_transpose(tensors->pdata[i], NULL));

    g_autoptr(qfs_keyed_view) apart = qfs_keyed_view_new(tensors, NULL, QFS_OUTPUT_BF16, NULL);
    g_autoptr(GByteArray) before = read_view(apart);
    g_autoptr(GPtrArray) joined = qfs_tensors_new();

    g_ptr_array_add(joined, qfs_tensor_copy(tensors->pdata[0], "ab"));
    assert_true(qfs_tensor_interleave(joined->pdata[0], tensors->pdata[1], NULL));
    assert_false(qfs_tensor_interleave(tensors->pdata[0], joined->pdata[0], NULL));

    g_autoptr(qfs_keyed_view) keyed = qfs_keyed_view_new(joined, NULL, QFS_OUTPUT_BF16, NULL);
    g_autoptr(GByteArray) after = read_view(keyed);

    assert_view_reads_as(keyed, NULL, after);
    g_byte_array_remove_range(before, 0, 4096);
    g_byte_array_remove_range(after, 0, 4096);
    assert_int_equal(after->len, before->len);
    for (size_t i = 0, count = after->len / 2; i < count; i++)
        assert_true(same_value(before, i % 2 * (count / 2) + i / 2, after, i));
}

static void two_tensors_give_a_value_each_in_turn(void **state)
{
    check_interleaved(
        (const struct tensor[]){{"a", "Q8_0", {1, 4101, 768}}, {"b", "Q4_K", {1, 4101, 768}}, {0}},
        true);
    check_interleaved(
        (const struct tensor[]){{"a", "F16", {3, 7, 45}}, {"b", "BF16", {3, 7, 45}}, {0}}, true);
    check_interleaved(
        (const struct tensor[]){{"a", "F32", {2, 3, 77}}, {"b", "BF16", {2, 3, 77}}, {0}}, false);
}

static void the_even_rows_of_each_head_come_first(void **state)
{
    const struct tensor matrices[] = {
        {"w", "Q6_K", {120, 2816}}, {"w", "BF16", {120, 7}}, {"w", "F32", {120}}};

    for (const struct tensor *matrix = matrices; matrix < matrices + G_N_ELEMENTS(matrices);
         matrix++) {
        g_autoptr(GByteArray) before = NULL;
        g_autoptr(GByteArray) after = NULL;
        size_t length = MAX(matrix->dims[1], 1);
        size_t wrong = 0;

        rearrange(TENSORS(*matrix), false, &before, &after);
        for (size_t i = 0; i < before->len / 2; i++) {
            size_t row = i / length;

            wrong +=
                !same_value(before, i, after,
                            (row / 40 * 40 + row % 2 * 20 + row % 40 / 2) * length + i % length);
        }
        assert_int_equal(wrong, 0);
    }
}

static void reads_use_the_gpu_only_if_it_is_required(void **state)
{
    write_model("m.gguf", TENSORS({"a", "Q4_K", {600, 4096}}, {"b", "BF16", {999}}));

    for (int is_required = 0; is_required < 2; is_required++) {
        g_autoptr(qfs_opened) opened = open_model("m.gguf");
        g_autoptr(GByteArray) whole = read_view(opened->keyed);
        g_autoptr(qfs_engine) engine =
            card_engine(is_required ? QFS_DEVICE_CUDA : QFS_DEVICE_AUTO, 0);
        g_autoptr(qfs_reader) reader = qfs_reader_new(engine, whole->len);
        g_autoptr(GByteArray) bytes = read_range(reader, opened->keyed, 0, whole->len, NULL);

        assert_memory_equal(bytes->data, whole->data, whole->len);
        assert_int_equal(the_double.calls[CALL_COUNT], is_required);
        assert_int_equal(qfs_gpu_status(engine->gpu).decoded_bytes, is_required * 600 * 4096 * 2);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        scratch_test(ranges_of_gguf_equal_the_whole),
        scratch_test(ranges_that_cut_odd_groups_equal_the_whole),
        scratch_test(one_read_may_span_more_blocks_than_it_can_hold),
        scratch_test(equal_tensors_in_two_files_are_decoded_once),
        scratch_test(equal_transposed_matrices_are_decoded_once),
        scratch_test(each_matrix_of_a_stack_is_transposed),
        scratch_test(two_tensors_give_a_value_each_in_turn),
        scratch_test(the_even_rows_of_each_head_come_first),
        scratch_test(reads_use_the_gpu_only_if_it_is_required),
        scratch_test(a_truncated_source_fails_every_read),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
