#include "codec/base/source.h"
#include "tests/unit/support.h"

#include <fcntl.h>
#include <stdio.h>
#include <unistd.h>

/* A set with one open file, called "a". */
static struct qfs_sources *open_one(const struct qfs_source **source)
{
    struct qfs_sources *sources = qfs_sources_new(NULL, ".");

    write_text("a", "old text");
    /* An old time, since a write within one tick of the clock might leave it as it was. */
    assert_int_equal(utimensat(AT_FDCWD, "a", (struct timespec[]){{1, 0}, {1, 0}}, 0), 0);
    *source = qfs_sources_open(sources, "a", NULL);
    assert_non_null(*source);
    return sources;
}

static void a_file_is_opened_once_and_resumes(void **state)
{
    const struct qfs_source *source;
    g_autoptr(qfs_sources) sources = open_one(&source);

    assert_ptr_equal(qfs_sources_open(sources, "a", NULL), source);
    qfs_sources_suspend(sources);
    assert_int_equal(source->fd, -1);
    assert_true(qfs_sources_resume(sources, NULL));
    assert_new_string(qfs_source_read_text(source, 4, 4, NULL), "text");
    assert_true(qfs_sources_are_current(sources, sources->files, NULL));
}

static void a_file_that_appears_makes_the_set_stale(void **state)
{
    g_autoptr(qfs_sources) sources = qfs_sources_new(NULL, ".");

    assert_false(qfs_sources_find(sources, "config.json"));
    assert_null(qfs_sources_first_present(sources));
    assert_true(qfs_sources_are_current(sources, sources->files, NULL));
    write_text("config.json", "{}");
    assert_false(qfs_sources_are_current(sources, sources->files, NULL));
}

static void only_regular_files_count(void **state)
{
    static const char *const names[] = {"fifo", "folder", "loop"};
    g_autoptr(qfs_sources) sources = qfs_sources_new(NULL, ".");
    GError *error = NULL;

    assert_false(mkfifo("fifo", 0600) || mkdir("folder", 0700) || symlink("loop", "loop"));
    for (size_t i = 0; i < G_N_ELEMENTS(names); i++) {
        assert_null(qfs_sources_open(sources, names[i], &error));
        assert_int_equal(error->code, ENOENT);
        assert_error(&error, names[i]);
    }
}

static void replacing_by_rename_spares_an_open_file(void **state)
{
    const struct qfs_source *source;
    g_autoptr(qfs_sources) sources = open_one(&source);
    GError *error = NULL;

    write_text("b", "new text");
    assert_int_equal(rename("b", "a"), 0);
    assert_new_string(qfs_source_read_text(source, 3, 0, NULL), "old");
    assert_true(qfs_source_verify(source, NULL));
    assert_false(qfs_sources_are_current(sources, sources->files, NULL));

    qfs_sources_suspend(sources);
    assert_false(qfs_sources_resume(sources, &error));
    assert_int_equal(error->code, ESTALE);
    assert_error(&error, "changed");
}

static void writing_in_place_is_noticed(void **state)
{
    const struct qfs_source *source;
    g_autoptr(qfs_sources) sources = open_one(&source);
    GError *error = NULL;

    write_text("a", "new text");
    assert_false(qfs_source_verify(source, &error));
    assert_false(qfs_sources_are_current(sources, sources->files, NULL));
    assert_int_equal(error->code, EIO);
    assert_error(&error, "written to while in use");

    assert_int_equal(truncate("a", 4), 0);
    assert_null(qfs_source_read_text(source, 8, 0, &error));
    assert_error(&error, "written to while in use");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        scratch_test(a_file_is_opened_once_and_resumes),
        scratch_test(a_file_that_appears_makes_the_set_stale),
        scratch_test(only_regular_files_count),
        scratch_test(replacing_by_rename_spares_an_open_file),
        scratch_test(writing_in_place_is_noticed),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
