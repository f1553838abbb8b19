/*
 * Errors are GErrors whose code is an errno and whose message is a sentence for the user. The
 * function that knows the cause states it, and its callers prefix the tensor and the file.
 */
#pragma once

#include <errno.h>
#include <glib.h>
#include <stdbool.h>

enum {
    /* The code of an error in a file's content: trying again gives the same error. */
    QFS_EINVALID = EBADMSG,
};

void qfs_error_set(GError **error, int code, bool add_strerror, const char *format, ...)
    G_GNUC_PRINTF(4, 5);

/* Each of these sets or extends an error and is false, for use as `return qfs_fail(...)`. */
#define qfs_fail(error, ...) (qfs_error_set(error, QFS_EINVALID, false, __VA_ARGS__), false)
#define qfs_fail_as(error, code, ...) (qfs_error_set(error, code, false, __VA_ARGS__), false)
#define qfs_fail_errno(error, ...) (qfs_error_set(error, errno, true, __VA_ARGS__), false)
#define qfs_fail_in(error, ...) (g_prefix_error(error, __VA_ARGS__), false)

/* A fault in the command line. */
#define qfs_fail_usage(error, ...) \
    (g_set_error(error, G_OPTION_ERROR, G_OPTION_ERROR_BAD_VALUE, __VA_ARGS__), false)

/* The same, for functions that return a pointer. */
#define qfs_null(failure) ((void)(failure), NULL)

/* Whether the errno of a file's look-up may come from the machine's trouble, and not the path. */
bool qfs_error_is_transient(int code);

/* The same but for EIO, which a link into a broken filesystem gives for good. */
bool qfs_error_is_surely_transient(int code);
