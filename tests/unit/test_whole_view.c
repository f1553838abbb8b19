/* Fills and exports, with the double of a GPU: their bytes, and when there is a context. */
#include "codec/view/block.h"
#include "fs/memory/processors.h"
#include "fs/read/card_share.h"
#include "fs/read/pace.h"
#include "fs/read/whole_view.h"
#include "tests/unit/card.h"

#include <glob.h>
#include <time.h>
#include <unistd.h>

enum {
    SMALL_SHARE = 256 << 10,
    SECOND = G_USEC_PER_SEC,
};

/* Returns how many steps the card took. It must have made all that is not merely copied. */
static unsigned assert_card_equals_cpu(const char *path, enum qfs_output float_type)
{
    g_autoptr(qfs_opened) opened =
        qfs_opened_new(path, (struct qfs_model_options){.float_type = float_type}, NULL);
    g_autoptr(qfs_engine) engine = card_engine(QFS_DEVICE_CUDA, 0);

    assert_non_null(opened);
    assert_decodes_whole(engine, opened->keyed, NULL);
    assert_true(engine->decoded_bytes > 0);
    assert_int_equal(qfs_gpu_status(engine->gpu).decoded_bytes, engine->decoded_bytes);
    return the_double.calls[CALL_STEP];
}

static void the_card_equals_the_cpu_on_what_libraries_wrote(void **state)
{
    static const char *const with_steps =
        "/autoawq/gemm/|/gptqmodel/v|/quark/uint4-in-order/|/convrot/";
    glob_t found;

    assert_int_equal(glob(FIXTURES "/*/*/model.safetensors", 0, NULL, &found), 0);
    for (size_t i = 0; i < found.gl_pathc; i++) {
        unsigned steps = assert_card_equals_cpu(found.gl_pathv[i], QFS_OUTPUT_BF16);

        assert_true(steps > 0 || !g_regex_match_simple(with_steps, found.gl_pathv[i], 0, 0));
        assert_int_equal(assert_card_equals_cpu(found.gl_pathv[i], QFS_OUTPUT_F16), steps);
    }
    globfree(&found);
}

/* Its codes take two uploads, and as F32 its values two downloads. */
static void large_codes_are_transposed_in_parts(void **state)
{
    enum {
        ROWS = 4064,
        COLUMNS = 4224,
    };

    write_text("config.json", "{\"quantization_config\": {\"quant_method\": \"gptq\", \"bits\": 8, "
                              "\"group_size\": 4224, \"checkpoint_format\": \"gptq_v2\"}}");
    write_model("m.safetensors",
                TENSORS({"l.qweight", "I32", {COLUMNS / 4, ROWS}},
                        {"l.qzeros", "I32", {1, ROWS / 4}}, {"l.scales", "F16", {1, ROWS}}));
    assert_int_equal(assert_card_equals_cpu("m.safetensors", QFS_OUTPUT_F32), 2);
}

static void codes_may_be_transposed_from_within_a_row(void **state)
{
    enum {
        ROWS = 1096,
        COLUMNS = 328,
    };

    write_text("config.json", "{\"quantization_config\": {\"quant_method\": \"awq\", \"bits\": 4, "
                              "\"group_size\": 8}}");
    write_model("m.safetensors", TENSORS({"l.qweight", "I32", {COLUMNS, ROWS / 8}},
                                         {"l.qzeros", "I32", {COLUMNS / 8, ROWS / 8}},
                                         {"l.scales", "F16", {COLUMNS / 8, ROWS}}));

    g_autoptr(qfs_opened) opened = open_model("m.safetensors");
    g_autoptr(GByteArray) expected = read_view(opened->keyed);
    g_autoptr(qfs_engine) engine = card_engine(QFS_DEVICE_CUDA, 0);
    g_autoptr(qfs_reader) reader = qfs_reader_new(engine, 0);
    const struct qfs_view *view = opened->keyed->view;

    for (uint64_t start = 0, end; start < view->size; start = end) {
        end = qfs_block_boundary(view, start + SMALL_SHARE + 4096);

        g_autofree char *bytes = g_malloc(end - start);

        assert_true(qfs_card_share_fill(engine, qfs_gpu_batch_get(engine->gpu, NULL), reader, view,
                                        (struct qfs_range){start, end - start}, bytes, NULL));
        assert_memory_equal(bytes, expected->data + start, end - start);
    }
    assert_int_equal(the_double.calls[CALL_STEP], 3);
}

static void a_rotation_is_multiplied_on_the_card(void **state)
{
    enum {
        ROWS = 21,
        COLUMNS = 96,
    };
    static float numbers[COLUMNS * COLUMNS];

    for (size_t i = 0; i < G_N_ELEMENTS(numbers); i++)
        numbers[i] = (float)(i * i % 997) / 333 - 1.5F;

    g_autoptr(GString) file = safetensors_from_header(
        "{\"__metadata__\": {\"qfs.described\": \"{\\\"version\\\": 1, \\\"tensors\\\": "
        "{\\\"w\\\": {"
        "\\\"value_repr\\\": \\\"none\\\", \\\"original_shape\\\": [21, 96], \\\"has_rotation\\\": "
        "true}}}\"},"
        "\"w.rotation_Q\": {\"dtype\": \"F32\", \"shape\": [96, 96], \"data_offsets\": [0, 36864]},"
        "\"w.weight_fp\": {\"dtype\": \"F32\", \"shape\": [21, 96], \"data_offsets\": [36864, "
        "44928]}}",
        0);

    g_string_append_len(file, (const char *)numbers, sizeof numbers);
    g_string_append_len(file, (const char *)(numbers + 5), sizeof(float) * ROWS * COLUMNS);
    write_bytes("m.safetensors", file->str, file->len);
    assert_int_equal(assert_card_equals_cpu("m.safetensors", QFS_OUTPUT_F32), 1);
}

static struct qfs_opened *open_q4_k(uint64_t rows)
{
    write_model("m.gguf", TENSORS({"a", "Q4_K", {rows, 4096}}, {"b", "BF16", {999}}));
    return open_model("m.gguf");
}

static void the_cpu_redoes_the_share_of_a_card_that_fails(void **state)
{
    g_autoptr(qfs_opened) opened = open_q4_k(200);
    g_autoptr(qfs_engine) engine = card_engine(QFS_DEVICE_CUDA, 0);

    assert_decodes_whole(engine, opened->keyed, NULL);
    the_double.fail_at[CALL_WAIT] = the_double.calls[CALL_WAIT] + 1;
    assert_decodes_whole(engine, opened->keyed, NULL);
    assert_int_equal(qfs_gpu_status(engine->gpu).decoded_bytes, engine->decoded_bytes / 2);
}

static bool note_failure(void *has_failed, struct qfs_range share, const char *bytes,
                         GError **error)
{
    *(bool *)has_failed |= !bytes;
    return true;
}

static void a_truncated_source_fails_the_fill_and_not_the_card(void **state)
{
    g_autoptr(qfs_opened) opened = open_q4_k(200);
    g_autoptr(qfs_engine) engine = card_engine(QFS_DEVICE_CUDA, 0);
    bool has_failed = false;
    struct qfs_whole_view whole = {engine, opened->keyed->view, SMALL_SHARE,
                                   NULL,   note_failure,        &has_failed};
    GError *error = NULL;

    assert_int_equal(truncate("m.gguf", 200000), 0);
    assert_false(qfs_whole_view_decode(&whole, &error));
    assert_error(&error, "m.gguf");
    assert_true(has_failed);
    assert_int_equal(qfs_gpu_status(engine->gpu).index, 0);
}

static void a_short_fill_does_not_start_cuda(void **state)
{
    g_autoptr(qfs_opened) opened = open_q4_k(200);
    g_autoptr(qfs_engine) engine = card_engine(QFS_DEVICE_AUTO, 1000);

    assert_decodes_whole(engine, opened->keyed, NULL);
    assert_int_equal(the_double.calls[CALL_COUNT], 0);
}

/* Both make each share take longer until there is a context: as a slow format, or a slow disk. */
static bool spin(void *context, struct qfs_range share, const char *bytes, GError **error)
{
    for (gint64 end = g_get_monotonic_time() + SECOND / 20;
         !the_double.open && g_get_monotonic_time() < end;)
        continue;
    return true;
}

static bool doze(void *context, struct qfs_range share, const char *bytes, GError **error)
{
    g_usleep(SECOND / 20);
    return true;
}

static void a_long_fill_opens_a_context_and_closes_it_before_it_ends(void **state)
{
    g_autoptr(qfs_opened) opened = open_q4_k(3000);
    g_autoptr(GByteArray) expected = read_view(opened->keyed);
    g_autoptr(qfs_engine) engine = card_engine(QFS_DEVICE_AUTO, 100);
    g_autofree char *memory = g_malloc(expected->len);
    struct qfs_whole_view whole = {engine, opened->keyed->view, SMALL_SHARE, memory, spin};

    gint64 began = g_get_monotonic_time();
    clock_t used = clock();

    /* As by default on a small machine, there are more threads than processors. */
    engine->threads = 4;
    assert_true(qfs_whole_view_decode(&whole, NULL));
    assert_false(the_double.open);
    if (qfs_gpu_status(engine->gpu).decoded_bytes == 0 &&
        clock() - used < (g_get_monotonic_time() - began) *
                             MIN(engine->threads, qfs_processors_count("")) * 3 / 4) {
        print_message(
            "skipped: other programs took the processors, which looks like a slow disk\n");
        skip();
    }
    assert_in_range(qfs_gpu_status(engine->gpu).decoded_bytes, 1, expected->len - SMALL_SHARE);
    assert_int_equal(memcmp(memory, expected->data, expected->len), 0);
}

static void a_fill_that_mostly_waits_does_not_start_cuda(void **state)
{
    g_autoptr(qfs_opened) opened = open_q4_k(200);
    g_autoptr(qfs_engine) engine = card_engine(QFS_DEVICE_AUTO, 0);

    assert_true(qfs_whole_view_decode(
        &(struct qfs_whole_view){engine, opened->keyed->view, SMALL_SHARE, NULL, doze}, NULL));
    assert_int_equal(the_double.calls[CALL_COUNT], 0);
}

static void the_gain_is_the_decoding_that_is_left(void **state)
{
    /* A tenth is done after a second, of which each of two threads spent half decoding. */
    struct qfs_pace pace = {1000, 2, 4, SECOND, 100, SECOND, SECOND};

    assert_int_equal(qfs_pace_gain_ms(&pace), 4500);
    pace.feeders = 1;
    assert_int_equal(qfs_pace_gain_ms(&pace), 2250);
    pace.system_time = 0;
    assert_int_equal(qfs_pace_gain_ms(&pace), 0);
    assert_int_equal(qfs_pace_gain_ms(&(struct qfs_pace){1000, 1, 4, 1000, 1, 1000}), 0);
}

static void a_card_must_keep_up_the_pace_of_the_cpu_alone(void **state)
{
    struct qfs_pace alone = {.elapsed = SECOND, .done = 100};
    struct qfs_pace joined = {.elapsed = 2L * SECOND, .done = 150};

    assert_true(qfs_pace_has_slowed(&alone, &joined,
                                    &(struct qfs_pace){.elapsed = 3L * SECOND, .done = 249}));
    assert_false(qfs_pace_has_slowed(&alone, &joined,
                                     &(struct qfs_pace){.elapsed = 3L * SECOND, .done = 251}));
    assert_false(qfs_pace_has_slowed(
        &alone, &joined, &(struct qfs_pace){.elapsed = 2L * SECOND + 1000, .done = 150}));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        scratch_test(the_card_equals_the_cpu_on_what_libraries_wrote),
        scratch_test(large_codes_are_transposed_in_parts),
        scratch_test(codes_may_be_transposed_from_within_a_row),
        scratch_test(a_rotation_is_multiplied_on_the_card),
        scratch_test(the_cpu_redoes_the_share_of_a_card_that_fails),
        scratch_test(a_truncated_source_fails_the_fill_and_not_the_card),
        scratch_test(a_short_fill_does_not_start_cuda),
        scratch_test(a_long_fill_opens_a_context_and_closes_it_before_it_ends),
        scratch_test(a_fill_that_mostly_waits_does_not_start_cuda),
        scratch_test(the_gain_is_the_decoding_that_is_left),
        scratch_test(a_card_must_keep_up_the_pace_of_the_cpu_alone),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
