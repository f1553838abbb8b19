#include "fs/output/log.h"

#include "codec/base/text.h"

#include <stdbool.h>
#include <stdio.h>
#include <syslog.h>

static _Atomic bool use_syslog;

void qfs_log(const char *format, ...)
{
    va_list arguments;

    va_start(arguments, format);
    g_autofree char *message = g_strdup_vprintf(format, arguments);
    va_end(arguments);

    g_autofree char *line = qfs_text_printable(g_strchomp(message));

    if (use_syslog)
        syslog(LOG_WARNING, "%s", line);
    else
        fprintf(stderr, "qfs: %s\n", line);
}

void qfs_log_use_syslog(void)
{
    openlog("qfs", LOG_PID, LOG_DAEMON);
    use_syslog = true;
}
