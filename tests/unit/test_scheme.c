/* Each convention, from a file to values that were worked out from its definition. */
#include "tests/unit/models.h"

#define F16(...) ((const uint16_t[]){__VA_ARGS__})
#define F32(...) ((const float[]){__VA_ARGS__})
#define STATE(type, text) "w.quant_state.bitsandbytes__" type, "U8", {sizeof(text) - 1}, text

enum {
    HALF_0_5 = 0x3800,
    HALF_2 = 0x4000,
};

/* Asserts that the model is one BF16 tensor "w", and that `values`, exact in bf16, start it. */
static void assert_decodes(const char *file, const struct tensor *tensors, const char *format,
                           const char *shape, const float *values, size_t count)
{
    write_model(file, tensors);

    g_autoptr(qfs_opened) opened = open_model(file);
    g_autoptr(GByteArray) view = read_view(opened->keyed);
    g_autofree char *entry = g_strdup_printf("\"w\":{\"dtype\":\"BF16\",\"shape\":%s,", shape);
    gsize header_size = g_bytes_get_size(opened->keyed->view->header);

    assert_int_equal(opened->model->tensors->len, 1);
    assert_string_equal(opened->model->format, format);
    assert_non_null(memmem(view->data, header_size, entry, strlen(entry)));
    for (size_t i = 0; i < count; i++)
        assert_memory_equal(view->data + header_size + 2 * i, (const char *)&values[i] + 2, 2);
}

static void int4_reads_both_shape_records(void **state)
{
    const struct tensor codes = {"w", "U8", {4}, "\xF0\x98\x21\x88"};
    const struct tensor scales = {"w.__scales__", "F16", {2}, F16(HALF_0_5, HALF_2)};
    const float values[] = {-4, 3.5F, 0, 0.5F, -14, -12};

    assert_decodes("m.sft",
                   TENSORS(codes, scales, {"w.__shape__", "I64", {2}, I64(2, 3)},
                           {"w.__numel__", "I64", {1}, I64(6)}),
                   "int4", "[2,3]", values, 6);
    assert_decodes("m.sft",
                   TENSORS(codes, scales, {"w.__quant_state__", "I64", {6}, I64(2, 3, 0, 0, 4, 6)}),
                   "int4", "[2,3]", values, 6);
}

static void nf4_reads_the_high_nibble_first_from_any_storage(void **state)
{
    assert_decodes(
        "m.sft",
        TENSORS({"w", "BF16", {1, 1}, "\xF0\x7F"}, {"w.absmax", "F32", {1}, F32(3)},
                {"w.quant_map", "F32", {16}},
                {STATE("nf4", "{\"quant_type\":\"nf4\",\"blocksize\":64,\"shape\":[2,2]}")}),
        "nf4", "[2,2]", F32(3, -3, 0, 3), 4);
}

static void nested_scales_are_decoded_first(void **state)
{
    static const float levels[256] = {[9] = 0.5F};

    /* The scale is 0.5 * 6 + 1. */
    assert_decodes("m.sft",
                   TENSORS({"w", "U8", {2, 1}, "\x35\x7B"}, {"w.absmax", "U8", {1}, "\x09"},
                           {"w.quant_map", "F32", {16}}, {"w.nested_absmax", "F32", {1}, F32(6)},
                           {"w.nested_quant_map", "F32", {256}, levels},
                           {STATE("fp4", "{\"quant_type\":\"fp4\",\"blocksize\":64,\"shape\":[4],"
                                         "\"nested_blocksize\":256,\"nested_offset\":1.0}")}),
                   "fp4", "[4]", F32(4, 2, 1, -4), 4);
}

static void turbo2bit_is_transformed_back(void **state)
{
    /* Four equal levels gather in the first value: 4 * 1.5104 * 0.5 / sqrt(4), rounded. */
    assert_decodes("m.sft",
                   TENSORS({"w.packed", "U8", {1}, "\xFF"}, {"w.scales", "F16", {1}, F16(HALF_0_5)},
                           {"w.gs", "I64", {1}, I64(4)}, {"w.np2", "I64", {1}, I64(4)},
                           {"w.shape", "I64", {2}, I64(1, 4)}, {"w.numel", "I64", {1}, I64(4)}),
                   "turbo2bit", "[1,4]", F32(1.5078125F, 0, 0, 0), 4);
}

static void moshi_q8_has_a_scale_for_each_row(void **state)
{
    write_model("m.sft", TENSORS({"weight", "I8", {2, 3}, "\x7F\x80\x01\x03\xFE\x00"},
                                 {"weight_scb", "F32", {2}, F32(127, 63.5F)}));

    g_autoptr(qfs_opened) opened = open_model("m.sft");
    g_autoptr(GByteArray) view = read_view(opened->keyed);
    /* 127, -128, 1, 1.5, -1 and 0 */
    const uint16_t values[] = {0x42FE, 0xC300, 0x3F80, 0x3FC0, 0xBF80, 0};

    assert_string_equal(opened->model->format, "q8");
    assert_int_equal(view->len, g_bytes_get_size(opened->keyed->view->header) + sizeof values);
    assert_memory_equal(view->data + view->len - sizeof values, values, sizeof values);
}

static void gguf_blocks_need_no_companion(void **state)
{
    static const uint8_t block[34] = {0x00, HALF_0_5 >> 8, 1, 0x80, 0x7F};

    assert_decodes("m.gguf", TENSORS({"w", "Q8_0", {1, 32}, block}), "Q8_0", "[1,32]",
                   F32(0.5F, -64, 63.5F, 0), 4);
}

static void f32_stays_only_in_quantized_safetensors(void **state)
{
    const struct tensor bias = {"bias", "F32", {2}};
    const struct {
        const char *file;
        const struct tensor *tensors;
        const char *first_type;
        bool needs_view;
    } cases[] = {
        {"m.sft", TENSORS(bias, INT4_MATRIX("w", 2, 32)), "F32", true},
        {"m.sft", TENSORS(bias), "BF16", true},
        {"m.gguf", TENSORS({"a", "Q4_0", {32}}, bias), "BF16", true},
        {"m.sft", TENSORS({"w", "BF16", {2}}, {"ids", "I64", {2}}), "I64", false},
    };

    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        write_model(cases[i].file, cases[i].tensors);

        g_autoptr(qfs_opened) opened = open_model(cases[i].file);
        const struct qfs_tensor *widest = opened->keyed->view->tensors->pdata[0];

        assert_string_equal(qfs_tensor_type(widest, QFS_OUTPUT_BF16)->name, cases[i].first_type);
        assert_int_equal(opened->model->needs_view, cases[i].needs_view);
    }
}

static void doubtful_tensors_are_refused(void **state)
{
    const struct tensor codes = {"w", "U8", {32}};
    const struct tensor scales = {"w.__scales__", "F16", {1}};
    const struct {
        const struct tensor *tensors;
        const char *cause;
    } cases[] = {
        {TENSORS(codes, scales), "\"w.__shape__\" is missing"},
        {TENSORS(codes, {"w.__scales__", "F32", {1}}), "should be F16"},
        {TENSORS(codes, {"w.__absmax__", "U8", {1}}), "unrecoverable"},
        {TENSORS(codes, scales, {"w.__quant_state__", "I64", {6}, I64(64, 0, 0, 0, 0, 64)}),
         "group size of 0"},
        {TENSORS(codes, scales, {"w.__quant_state__", "I64", {6}, I64(65, 0, 0, 0, 64, 65)}),
         "sizes disagree"},
        {TENSORS(codes, {"w.absmax", "F32", {1}}), "bitsandbytes__nf4\" (or fp4) is missing"},
        {TENSORS(codes, {STATE("int3", "{}")}), "\"int3\" is not supported"},
        {TENSORS({"w.packed", "U8", {32}}), "\"w.scales\" is missing"},
        {TENSORS({"weight_scb", "F32", {2}}), "\"weight\" is missing"},
        {TENSORS({"weight", "U8", {2, 2}}, {"weight_scb", "F32", {2}}), "should be I8"},
        {TENSORS({"weight", "I8", {2, 2}}, {"weight_scb", "BF16", {2}}), "should be F32"},
        {TENSORS({"weight", "I8", {4}}, {"weight_scb", "F32", {4}}), "should be a matrix"},
        {TENSORS({"weight", "I8", {2, 4}}, {"weight_scb", "F32", {4}}), "sizes disagree"},
        {TENSORS({"layer.qweight", "I32", {2, 2}}), "GPTQ or AWQ"},
        {TENSORS({"layer.weight", "I8", {2, 2}}), "scales are missing"},
    };

    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        write_model("m.sft", cases[i].tensors);
        assert_refused("m.sft", cases[i].cause);
    }
}

static void an_unknown_quant_method_is_refused(void **state)
{
    write_model("m.sft", TENSORS({"w", "F16", {2}}));
    write_text("config.json", "{\"quantization_config\":{\"quant_method\":\"novel\"}}");
    assert_refused("m.sft", "quant_method \"novel\"");
}

static void companions_may_lie_in_another_shard(void **state)
{
    write_model("m-00002-of-00002.sft", TENSORS({"w", "U8", {32}}));
    assert_refused("m-00001-of-00002.sft", "part 1 of 2 is missing");
    write_model("m-00001-of-00002.sft",
                TENSORS({"w.__scales__", "F16", {1}},
                        {"w.__quant_state__", "I64", {6}, I64(2, 32, 0, 0, 64, 64)}));

    g_autoptr(qfs_opened) opened = open_model("m-00002-of-00002.sft");

    assert_int_equal(opened->model->tensors->len, 1);
    assert_int_equal(qfs_tensor_size(opened->model->tensors->pdata[0], QFS_OUTPUT_BF16), 128);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        scratch_test(int4_reads_both_shape_records),
        scratch_test(nf4_reads_the_high_nibble_first_from_any_storage),
        scratch_test(nested_scales_are_decoded_first),
        scratch_test(turbo2bit_is_transformed_back),
        scratch_test(moshi_q8_has_a_scale_for_each_row),
        scratch_test(gguf_blocks_need_no_companion),
        scratch_test(f32_stays_only_in_quantized_safetensors),
        scratch_test(doubtful_tensors_are_refused),
        scratch_test(an_unknown_quant_method_is_refused),
        scratch_test(companions_may_lie_in_another_shard),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
