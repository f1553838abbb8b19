#include "codec/base/error.h"

void qfs_error_set(GError **error, int code, bool add_strerror, const char *format, ...)
{
    va_list arguments;

    va_start(arguments, format);
    g_autofree char *message = g_strdup_vprintf(format, arguments);
    va_end(arguments);

    g_set_error(error, g_quark_from_static_string("qfs"), code, "%s%s%s", message,
                add_strerror ? ": " : "", add_strerror ? g_strerror(code) : "");
}

bool qfs_error_is_transient(int code)
{
    return code == EMFILE || code == ENFILE || code == ENOMEM || code == EIO || code == EINTR ||
           code == EAGAIN || code == ETIMEDOUT;
}

bool qfs_error_is_surely_transient(int code)
{
    return code != EIO && qfs_error_is_transient(code);
}
