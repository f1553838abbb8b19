#include "codec/container/gguf_field.h"
#include "tests/unit/models.h"

#include <fcntl.h>

#define ENTRY(name, type, shape, offsets) \
    "\"" name "\":{\"dtype\":\"" type "\",\"shape\":" shape ",\"data_offsets\":" offsets "}"

static const uint8_t bias[] = {1, 2, 3, 4, 5, 6};
static const struct tensor tensors[] = {{"w", "F32", {3, 5}}, {"b", "F16", {3}, bias}, {0}};

static struct qfs_container *read_back(struct qfs_sources *sources, const char *file,
                                       const struct qfs_container_type *type)
{
    struct qfs_container *container = qfs_container_new(type);
    uint8_t bytes[sizeof bias];

    write_model(file, tensors);
    assert_true(qfs_container_read(container, qfs_sources_open(sources, file, NULL), NULL));
    assert_int_equal(container->tensors->len, 2);

    const struct qfs_stored *w = qfs_container_find(container, "w", "");
    const struct qfs_stored *b = qfs_container_find(container, "b", "");

    assert_string_equal(w->type->name, "F32");
    assert_true(w->shape.rank == 2 && w->shape.dims[0] == 3 && w->shape.dims[1] == 5);
    assert_int_equal(b->size, sizeof bias);
    assert_true(qfs_source_read(b->source, bytes, sizeof bytes, b->offset, NULL));
    assert_memory_equal(bytes, bias, sizeof bias);
    return container;
}

static void both_containers_give_tensors_and_metadata(void **state)
{
    g_autoptr(qfs_sources) sources = qfs_sources_new(NULL, ".");
    g_autoptr(qfs_container) safetensors = read_back(sources, "m.sft", &qfs_safetensors);
    g_autoptr(qfs_container) gguf = read_back(sources, "m.gguf", &qfs_gguf);

    assert_string_equal(g_hash_table_lookup(safetensors->metadata, "author"), "tests");
    assert_int_equal(qfs_gguf_count(gguf, "general.alignment", 7), 32);
    assert_int_equal(qfs_gguf_count(gguf, "general.name", 7), 7);
}

static void impostors_are_named(void **state)
{
    static const char *const cases[][2] = {
        {"", "empty"},
        {"version https://git-lfs.github.com/spec/v1\n", "Git LFS pointer"},
        {"\n<!DOCTYPE html>", "HTML page"},
        {"PK\x03\x04", "zip archive"},
    };

    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        write_text("m.sft", cases[i][0]);
        write_text("m.gguf", cases[i][0]);
        assert_refused("m.sft", cases[i][1]);
        assert_refused("m.gguf", cases[i][1]);
    }
}

static void bad_safetensors_headers_are_refused(void **state)
{
    static const char *const cases[][2] = {
        {ENTRY("a", "Q4_0", "[8]", "[0,8]"), "unknown dtype"},
        {ENTRY("a", "U8", "[-8]", "[0,8]"), "negative"},
        {ENTRY("a", "U8", "[4294967296,4294967296]", "[0,8]"), "overflows"},
        {ENTRY("a", "U8", "[8,1,1,1,1,1,1,1,1,1,1,1,1,1,1,1,1]", "[0,8]"), "more dimensions"},
        {ENTRY("a", "U8", "[8]", "[8,0]"), "reversed"},
        {ENTRY("a", "F16", "[8]", "[0,8]"), "sizes disagree"},
        {ENTRY("a", "U8", "[9]", "[0,9]"), "truncated"},
        {ENTRY("a", "U8", "[7]", "[0,7]"), "1 trailing bytes"},
        {ENTRY("a", "U8", "[7]", "[1,8]"), "leaves a gap"},
        {ENTRY("a", "U8", "[5]", "[0,5]") "," ENTRY("b", "U8", "[4]", "[4,8]"), "overlaps"},
        {ENTRY("a", "U8", "[4]", "[0,4]") "," ENTRY("a", "U8", "[4]", "[4,8]"), "duplicate"},
        {"\"__metadata__\":{\"a\":1}", "not a string"},
    };

    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        g_autofree char *header = g_strdup_printf("{%s}", cases[i][0]);
        g_autoptr(GString) bytes = safetensors_from_header(header, 8);

        write_bytes("m.sft", bytes->str, bytes->len);
        assert_refused("m.sft", cases[i][1]);
    }
}

static void bad_gguf_headers_are_refused(void **state)
{
    /* Each overwrites the 32 bits that lie `skip` bytes after the end of `anchor`. */
    static const struct {
        const char *anchor;
        size_t skip;
        uint32_t value;
        const char *cause;
    } cases[] = {
        {"GGUF", 0, 1, "version 1"},
        {"GGUF", 0, 3 << 24, "big-endian"},
        {"GGUF", 8, 1, "tensors is over the limit"},
        {"GGUF", 16, 1, "fields is over the limit"},
        {"general.alignment", 0, 13, "unknown type 13"},
        {"general.alignment", 4, 0, "power of two"},
        {"general.alignment", 4, 48, "power of two"},
        {"w.weight", 4, 33, "whole number of Q4_0 blocks"},
        {"w.weight", 8, 1U << 31, "negative or overflowing"},
        {"w.weight", 12, 99, "unknown type 99"},
        {"w.weight", 16, 32, "leaves a gap"},
    };

    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        g_autoptr(GString) bytes = gguf_bytes(TENSORS({"w.weight", "Q4_0", {64}}));
        size_t length = strlen(cases[i].anchor);
        char *anchor = memmem(bytes->str, bytes->len, cases[i].anchor, length);

        memcpy(anchor + length + cases[i].skip, &cases[i].value, sizeof cases[i].value);
        write_bytes("m.gguf", bytes->str, bytes->len);
        assert_refused("m.gguf", cases[i].cause);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        scratch_test(both_containers_give_tensors_and_metadata),
        scratch_test(impostors_are_named),
        scratch_test(bad_safetensors_headers_are_refused),
        scratch_test(bad_gguf_headers_are_refused),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
