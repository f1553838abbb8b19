#include "codec/view/block.h"
#include "tests/unit/models.h"

static struct qfs_opened *open_mixed(void)
{
    write_model("m.sft", TENSORS({"mask", "BOOL", {3}}, {"layer.10", "F16", {5}},
                                 INT4_MATRIX("layer.2", 300, 1024), {"bias", "F32", {1}},
                                 {"ids", "I64", {2}}));
    return open_model("m.sft");
}

static void wide_types_come_first_and_then_natural_order(void **state)
{
    static const char header[] =
        "{\"__metadata__\":{\"format\":\"pt\",\"author\":\"tests\"},"
        "\"ids\":{\"dtype\":\"I64\",\"shape\":[2],\"data_offsets\":[0,16]},"
        "\"bias\":{\"dtype\":\"F32\",\"shape\":[1],\"data_offsets\":[16,20]},"
        "\"layer.2\":{\"dtype\":\"BF16\",\"shape\":[300,1024],\"data_offsets\":[20,614420]},"
        "\"layer.10\":{\"dtype\":\"BF16\",\"shape\":[5],\"data_offsets\":[614420,614430]},"
        "\"mask\":{\"dtype\":\"BOOL\",\"shape\":[3],\"data_offsets\":[614430,614433]}}";
    g_autofree char *padded = g_strdup_printf("%-4088s", header);
    g_autoptr(GString) expected = safetensors_from_header(padded, 0);
    g_autoptr(qfs_opened) opened = open_mixed();
    const struct qfs_view *view = opened->keyed->view;

    assert_int_equal(g_bytes_get_size(view->header), 4096);
    assert_memory_equal(g_bytes_get_data(view->header, NULL), expected->str, 4096);
    assert_int_equal(view->size, 4096 + 614433);
}

static void a_view_is_a_model_that_needs_no_view(void **state)
{
    write_model("m.sft", TENSORS({"w", "F32", {7, 9}}, {"ids", "I32", {3}}));

    g_autoptr(qfs_opened) source = open_model("m.sft");
    g_autoptr(GByteArray) first = read_view(source->keyed);

    write_bytes("view.sft", first->data, first->len);

    g_autoptr(qfs_opened) copy = open_model("view.sft");
    g_autoptr(GByteArray) second = read_view(copy->keyed);

    assert_false(copy->model->needs_view);
    assert_string_equal(g_hash_table_lookup(copy->model->metadata, "author"), "tests");
    assert_int_equal(second->len, first->len);
    assert_memory_equal(second->data, first->data, first->len);
}

static void extents_and_blocks_tile_the_data(void **state)
{
    g_autoptr(qfs_opened) opened = open_mixed();
    const struct qfs_view *view = opened->keyed->view;
    uint64_t at = g_bytes_get_size(view->header);
    size_t blocks = 0;

    while (at < view->size) {
        const struct qfs_extent *extent = qfs_view_find(view, at);

        assert_ptr_equal(qfs_view_find(view, extent->offset + extent->size - 1), extent);
        if (!qfs_extent_has_blocks(extent)) {
            assert_int_equal(extent->offset, at);
            at += extent->size;
            continue;
        }

        struct qfs_block block = qfs_block_at(extent, at);

        assert_int_equal(block.offset, at);
        assert_int_equal(block.index, blocks++);
        assert_in_range(block.size, 2, QFS_BLOCK_BYTES_USUAL);
        at += block.size;
        assert_int_equal(qfs_block_at(extent, at - 1).index, block.index);
    }
    assert_int_equal(at, view->size);
    assert_int_equal(blocks, 4);
    assert_int_equal(view->block_count, blocks);
}

static void a_trimmed_block_is_the_fewest_whole_units(void **state)
{
    /* A range of the block, and what covers it in units of 128 bytes. */
    static const uint64_t cases[][4] = {
        {0, 1, 0, 128}, {128, 256, 128, 256}, {127, 129, 0, 256}, {1000, 1001, 896, 1024}};
    g_autoptr(qfs_opened) opened = open_mixed();
    uint64_t inside = 4096 + 20 + QFS_BLOCK_BYTES_USUAL;
    struct qfs_block block = qfs_block_at(qfs_view_find(opened->keyed->view, inside), inside);

    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        struct qfs_block part = qfs_block_trim(block, inside + cases[i][0], inside + cases[i][1]);

        assert_int_equal(part.offset, inside + cases[i][2]);
        assert_int_equal(part.offset + part.size, inside + cases[i][3]);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        scratch_test(wide_types_come_first_and_then_natural_order),
        scratch_test(a_view_is_a_model_that_needs_no_view),
        scratch_test(extents_and_blocks_tile_the_data),
        scratch_test(a_trimmed_block_is_the_fewest_whole_units),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
