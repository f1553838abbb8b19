/* Messages for whoever runs qfs. Each is one line of plain text, whatever names it quotes. */
#pragma once

#include <glib.h>

void qfs_log(const char *format, ...) G_GNUC_PRINTF(1, 2);

/* Sends later messages to syslog in place of standard error. */
void qfs_log_use_syslog(void);
