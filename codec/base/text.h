/* Names from files may hold any bytes. These keep them plain text wherever they are shown. */
#pragma once

#include <glib.h>
#include <stdbool.h>

gboolean qfs_text_is_printable(gunichar character);

/* A copy for one line of a terminal or log: controls and invalid UTF-8 become escapes. */
char *qfs_text_printable(const char *text);

/* Appends valid UTF-8 as a JSON string, quotes included. */
void qfs_text_append_json(GString *json, const char *text);
void qfs_text_append_json_len(GString *json, const char *text, size_t size);

/* If `text` ends with one of `suffixes` (which end with NULL), a copy without it; else NULL. */
char *qfs_text_strip_suffix(const char *text, const char *const *suffixes);

/* Whether `text` matches any of the `globs`, which end with NULL or are NULL. */
bool qfs_text_matches(const char *text, const char *const *globs);

/*
 * A GHashFunc for names from files: g_str_hash() is so easy to collide that a header could stall.
 */
guint qfs_text_hash(gconstpointer text);

/* The same for a GString, which may hold NUL. */
guint qfs_text_hash_string(gconstpointer string);

/* A GDestroyNotify for a GString. */
void qfs_text_free_string(void *string);
