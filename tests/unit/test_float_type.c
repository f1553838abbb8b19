/* The view chooses the float type. Expected values are worked out here from the stored numbers. */
#include "codec/kernel/isa/isa.h"
#include "codec/tensor/rearrange.h"
#include "tests/unit/models.h"

enum {
    ROWS = 1100,
    COLUMNS = 352,
    VALUES = ROWS * COLUMNS,
    PIECE = 70001,
};

/* Most need all of an F32's bits. */
static float numbers[VALUES];
static uint16_t upper_halves[VALUES];
static struct {
    uint16_t scale;
    int8_t codes[32];
} blocks[VALUES / 32];

static const float block_scale = 1 + 1.0F / 1024;

static float number_at(size_t i)
{
    return numbers[i];
}

static float upper_half_at(size_t i)
{
    return float_from_bits((uint32_t)upper_halves[i] << 16);
}

static float block_value_at(size_t i)
{
    int8_t code = blocks[i / 32].codes[i % 32];

    return (float)code * block_scale;
}

static float shifted_number_at(size_t i)
{
    return numbers[i] - 1;
}

static struct qfs_opened *open_as(enum qfs_output float_type)
{
    for (size_t i = 0; i < VALUES; i++) {
        numbers[i] = (float)i / 7 - 999;
        upper_halves[i] = (uint16_t)(float_bits(numbers[i]) >> 16);
        blocks[i / 32].scale = 0x3C01;
        blocks[i / 32].codes[i % 32] = (int8_t)(i % 251 - 125);
    }
    write_model("m.gguf", TENSORS({"bf16", "BF16", {ROWS, COLUMNS}, upper_halves},
                                  {"f32", "F32", {ROWS, COLUMNS}, numbers},
                                  {"q8", "Q8_0", {ROWS, COLUMNS}, blocks}, {"ids", "I16", {3}}));
    return qfs_opened_new("m.gguf", (struct qfs_model_options){.float_type = float_type}, NULL);
}

static struct qfs_tensor *find(const struct qfs_opened *opened, const char *name)
{
    const GPtrArray *tensors = opened->model->tensors;
    guint i = 0;

    while (!g_str_equal(((struct qfs_tensor *)tensors->pdata[i])->name, name))
        i++;
    return tensors->pdata[i];
}

/* Reads the view through the cache, in pieces that split values, and past it. */
static GByteArray *read_both_ways(const struct qfs_keyed_view *keyed)
{
    g_autoptr(qfs_engine) engine = cpu_engine(64 << 20);
    g_autoptr(qfs_reader) reader = qfs_reader_new(engine, PIECE);
    GByteArray *whole = read_view(keyed);

    for (guint at = 0; at < whole->len; at += PIECE) {
        g_autoptr(GByteArray) part =
            read_range(reader, keyed, at, MIN(PIECE, whole->len - at), NULL);

        assert_memory_equal(part->data, whole->data + at, part->len);
    }
    return whole;
}

/* Makes a new view, and checks one of its tensors as a loader would find it. */
static void assert_is_f32(const struct qfs_opened *opened, const char *name, float (*value)(size_t),
                          bool is_transposed)
{
    const struct qfs_model *model = opened->model;
    g_autoptr(qfs_keyed_view) keyed =
        qfs_keyed_view_new(model->tensors, NULL, model->float_type, NULL);
    g_autoptr(GByteArray) bytes = read_both_ways(keyed);
    size_t header_size = g_bytes_get_size(keyed->view->header);
    g_autoptr(cJSON) header = cJSON_ParseWithLength((char *)bytes->data + 8, header_size - 8);
    const cJSON *entry = qfs_json_get(header, name);
    const cJSON *start = qfs_json_get(entry, "data_offsets")->child;
    const float *found = (const float *)(bytes->data + header_size + start->valueint);
    size_t wrong = 0;

    assert_string_equal(qfs_json_string(qfs_json_get(entry, "dtype")), "F32");
    assert_int_equal(start->next->valueint - start->valueint, sizeof numbers);
    assert_string_equal(qfs_json_string(qfs_json_get(qfs_json_get(header, "ids"), "dtype")), "I16");
    for (size_t i = 0; i < VALUES; i++)
        wrong += found[i] != value(is_transposed ? i % ROWS * COLUMNS + i / ROWS : i);
    assert_int_equal(wrong, 0);
}

static void an_f32_view_has_unrounded_values(void **state)
{
    g_autoptr(qfs_opened) opened = open_as(QFS_OUTPUT_F32);

    assert_int_equal(opened->keyed->view->size, 4096 + 3 * sizeof numbers + 6);
    for (int is_transposed = 0; is_transposed < 2; is_transposed++) {
        for (guint i = 0; is_transposed && i < 3; i++)
            assert_true(qfs_tensor_transpose(opened->model->tensors->pdata[i], NULL));
        assert_is_f32(opened, "bf16", upper_half_at, is_transposed);
        assert_is_f32(opened, "f32", number_at, is_transposed);
        assert_is_f32(opened, "q8", block_value_at, is_transposed);
    }
}

static void an_f32_view_has_unrounded_sums(void **state)
{
    g_autoptr(qfs_opened) opened = open_as(QFS_OUTPUT_F32);

    assert_true(qfs_tensor_shift(find(opened, "f32"), -1, NULL));
    assert_is_f32(opened, "f32", shifted_number_at, false);
}

static float either_in_turn_at(size_t i)
{
    return numbers[i % 2 * (VALUES / 2) + i / 2];
}

static void an_f32_view_interleaves(void **state)
{
    g_autoptr(qfs_opened) opened = open_as(QFS_OUTPUT_F32);
    const struct qfs_shape half = {2, {ROWS / 2, COLUMNS}};
    struct qfs_tensor *both = qfs_tensor_part(find(opened, "f32"), "both", 0, &half, NULL);
    g_autoptr(qfs_tensor) odd =
        qfs_tensor_part(find(opened, "f32"), "odd", VALUES / 2, &half, NULL);

    g_ptr_array_add(opened->model->tensors, both);
    assert_true(qfs_tensor_interleave(both, odd, NULL));
    assert_is_f32(opened, "both", either_in_turn_at, false);
}

static void a_tensor_that_stays_f32_may_be_shifted_and_transposed(void **state)
{
    g_autoptr(qfs_opened) opened = open_as(QFS_OUTPUT_BF16);
    struct qfs_tensor *tensor = find(opened, "f32");

    assert_true(qfs_tensor_shift(tensor, -1, NULL));
    qfs_tensor_keep_f32(tensor);
    assert_is_f32(opened, "f32", shifted_number_at, false);
    assert_true(qfs_tensor_transpose(tensor, NULL));
    qfs_tensor_keep_f32(tensor);
    assert_is_f32(opened, "f32", shifted_number_at, true);
    qfs_tensor_keep_f32(find(opened, "q8"));
    assert_string_equal(qfs_tensor_type(find(opened, "q8"), QFS_OUTPUT_BF16)->name, "BF16");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        scratch_test(an_f32_view_has_unrounded_values),
        scratch_test(an_f32_view_has_unrounded_sums),
        scratch_test(an_f32_view_interleaves),
        scratch_test(a_tensor_that_stays_f32_may_be_shifted_and_transposed),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
