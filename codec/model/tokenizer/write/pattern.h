/* The regular expressions that split a text, which publishers spell in many ways. */
#pragma once

#include <glib.h>

/*
 * A text that two patterns share only if they match alike. It is no pattern itself. NULL for one
 * that is far longer than any known. `pattern` must be UTF-8.
 */
char *qfs_pattern_key(const char *pattern);
