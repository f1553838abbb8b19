#include "tests/unit/support.h"

#include <ftw.h>
#include <stdio.h>
#include <unistd.h>

int scratch_enter(void **state)
{
    *state = g_dir_make_tmp("qfs-unit-XXXXXX", NULL);
    return *state ? chdir(*state) : -1;
}

static int remove_entry(const char *path, const struct stat *stat, int type, struct FTW *walk)
{
    return remove(path);
}

int scratch_leave(void **state)
{
    g_autofree char *folder = *state;

    return chdir("/") == 0 ? nftw(folder, remove_entry, 8, FTW_DEPTH | FTW_PHYS) : -1;
}

void write_bytes(const char *name, const void *bytes, size_t size)
{
    FILE *file = fopen(name, "we");

    assert_non_null(file);
    assert_int_equal(fwrite(bytes, 1, size, file), size);
    assert_int_equal(fclose(file), 0);
}

void write_text(const char *name, const char *text)
{
    write_bytes(name, text, strlen(text));
}

void assert_error(GError **error, const char *cause)
{
    const char *message = *error ? (*error)->message : "(no error)";

    if (!*error || !strstr(message, cause))
        fail_msg("expected an error with \"%s\", and got: %s", cause, message);
    g_clear_error(error);
}

void assert_new_string(char *actual, const char *expected)
{
    assert_non_null(actual);
    assert_string_equal(actual, expected);
    g_free(actual);
}
