/* cmocka, a scratch folder, and assertions on errors and strings. */
#pragma once

#include "codec/base/error.h"

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

#include <cmocka.h>

/* A test that runs in an empty working directory of its own. */
#define scratch_test(test) cmocka_unit_test_setup_teardown(test, scratch_enter, scratch_leave)

int scratch_enter(void **state);
int scratch_leave(void **state);

/* These write in place: an existing file keeps its inode. */
void write_bytes(const char *name, const void *bytes, size_t size);
void write_text(const char *name, const char *text);

/* Asserts that `error` is set and that its message holds `cause`, and clears it. */
void assert_error(GError **error, const char *cause);

/* Asserts that a new string equals `expected`, and frees it. */
void assert_new_string(char *actual, const char *expected);
