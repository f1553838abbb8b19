#include "fs/catalog/folder_scan.h"
#include "tests/unit/models.h"

#include <fcntl.h>
#include <stdio.h>
#include <unistd.h>

static void write_half(const char *file)
{
    write_model(file, TENSORS({file, "F16", {4}}));
}

static GArray *models_of(struct qfs_catalog *catalog, const char *label)
{
    g_autoptr(qfs_snapshot) snapshot = qfs_snapshot_read(NULL, ".", NULL);

    return qfs_folder_scan(catalog, snapshot, label, QFS_CHECK_ALL_FILES, &(bool){false}, NULL);
}

/* `expected` lists the labels in order, with a "!" after that of a broken model. */
static void assert_labels(const char *label, const char *expected)
{
    struct qfs_catalog *catalog = qfs_catalog_new(NULL, (struct qfs_model_options){0}, false);
    g_autoptr(GArray) models = models_of(catalog, label);
    g_autoptr(GString) labels = g_string_new(NULL);

    for (guint i = 0; i < models->len; i++) {
        const struct qfs_found_model *model = &g_array_index(models, struct qfs_found_model, i);

        g_string_append_printf(labels, "%s%s%s", i ? " " : "", model->label,
                               model->version->kind == QFS_VERSION_BROKEN ? "!" : "");
    }
    assert_string_equal(labels->str, expected);
    qfs_catalog_free(catalog);
}

static void labels_drop_the_extension_and_the_part(void **state)
{
    write_half("m10.gguf");
    write_half("m2-00001-of-00002.sft");
    write_half("m2-00002-of-00002.sft");
    write_half("partial-00002-of-00002.sft");
    write_text("empty.gguf", "");
    write_text("notes.txt", "not a model");
    assert_labels(NULL, "empty! m2 m10 partial!");
    assert_labels("m2", "m2");
    assert_labels("m2.sft", "");
}

static void labels_grow_only_until_they_differ(void **state)
{
    write_half("m.gguf");
    write_half("m.sft");
    assert_labels(NULL, "m.gguf m.sft");
    assert_labels("m", "");
    write_half("m-00001-of-00001.sft");
    assert_labels(NULL, "m-00001-of-00001.sft m.gguf m.sft");
}

static void a_grown_label_may_not_take_another(void **state)
{
    write_half("m.gguf");
    write_half("m.sft");
    write_half("m.gguf.sft");
    assert_labels(NULL, "m.gguf m.gguf.sft m.sft");
}

static void plain_bf16_neither_has_a_label_nor_competes(void **state)
{
    write_half("m.gguf");
    write_model("m.sft", TENSORS({"w", "BF16", {4}}));
    assert_labels(NULL, "m");
}

static void only_a_changed_model_becomes_a_new_version(void **state)
{
    struct qfs_catalog *catalog = qfs_catalog_new(NULL, (struct qfs_model_options){0}, false);

    write_half("m.gguf");

    g_autoptr(GArray) first = models_of(catalog, "m");
    g_autoptr(GArray) same = models_of(catalog, "m");

    write_model("new.gguf", TENSORS({"a", "F16", {4}}, {"b", "F16", {4}}));
    assert_int_equal(rename("new.gguf", "m.gguf"), 0);

    g_autoptr(GArray) changed = models_of(catalog, "m");
    const struct qfs_version *old = g_array_index(first, struct qfs_found_model, 0).version;

    assert_ptr_equal(g_array_index(same, struct qfs_found_model, 0).version, old);
    assert_int_equal(
        g_array_index(changed, struct qfs_found_model, 0).version->summary.tensor_count, 2);
    assert_int_equal(old->summary.tensor_count, 1);
    qfs_catalog_free(catalog);
}

/* Whoever lists its folder then tries again, and finds the new version. */
static void documents_of_a_model_just_written_to_are_stale(void **state)
{
    struct qfs_catalog *catalog = qfs_catalog_new(NULL, (struct qfs_model_options){0}, false);
    g_autoptr(GError) error = NULL;

    write_half("m.gguf");

    g_autoptr(qfs_snapshot) snapshot = qfs_snapshot_read(NULL, ".", NULL);
    g_autoptr(GArray) models = models_of(catalog, "m");
    struct qfs_version *version = g_array_index(models, struct qfs_found_model, 0).version;

    assert_true(qfs_version_open(version, NULL));
    assert_int_equal(truncate("m.gguf", 4096), 0);
    assert_null(qfs_catalog_documents(catalog, version, snapshot, &error));
    assert_int_equal(error->code, ESTALE);
    assert_true(version->is_stale);
    qfs_version_close(version);
    qfs_catalog_free(catalog);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        scratch_test(labels_drop_the_extension_and_the_part),
        scratch_test(labels_grow_only_until_they_differ),
        scratch_test(a_grown_label_may_not_take_another),
        scratch_test(plain_bf16_neither_has_a_label_nor_competes),
        scratch_test(only_a_changed_model_becomes_a_new_version),
        scratch_test(documents_of_a_model_just_written_to_are_stale),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
