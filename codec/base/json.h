/* cJSON, within limits and without its traps. As with GLib, its allocations never give NULL. */
#pragma once

#include "codec/base/error.h"

#include <cJSON.h>
#include <stdint.h>

G_DEFINE_AUTOPTR_CLEANUP_FUNC(cJSON, cJSON_Delete)

/* Parses a JSON object. `text[size]` must be NUL. */
cJSON *qfs_json_parse(const char *text, size_t size, GError **error);

/*
 * Parses an object that Python wrote, which may hold Infinity and NaN. Numbers become raw items
 * with a `valuedouble`, so that they print as they were spelled: to Python, 1.0 is not 1.
 */
cJSON *qfs_json_parse_python(const char *text, size_t size, GError **error);

/* The parsers refuse a NUL. This puts another escape of six characters in place of each. */
void qfs_json_replace_nul(char *text, const char *escape);

/* Goes through an object a member at a time, where all at once would take too much memory. */
struct qfs_json_walk {
    const char *text, *at, *end;
    size_t count;  /* of members so far */
    size_t commas; /* between all the members */
};

/* `text[size]` must be NUL, and `text` must outlive the walk. */
bool qfs_json_walk_begin(struct qfs_json_walk *walk, const char *text, size_t size, GError **error);

/* Gives a member, which has its name and is the caller's to free; or NULL after the last. */
bool qfs_json_walk_next(struct qfs_json_walk *walk, cJSON **member, GError **error);

/* A member by exact name; the last of several, as in Python. NULL unless `object` is one. */
cJSON *qfs_json_get(const cJSON *object, const char *key);

/* These accept NULL and items of another type, and then give NULL or false. */
const char *qfs_json_string(const cJSON *item);
bool qfs_json_number(const cJSON *item, double *number);
bool qfs_json_count(const cJSON *item, uint64_t *count); /* a whole number below 2^53 */

/* `fallback` unless the item is true or false. */
bool qfs_json_flag(const cJSON *item, bool fallback);

/* Adds any bytes as a string, with U+FFFD for those that are not UTF-8; or null for NULL. */
void qfs_json_add_text(cJSON *object, const char *key, const char *text);

/* Adds a whole number in full, where cJSON would print a large one with an exponent. */
void qfs_json_add_count(cJSON *object, const char *key, uint64_t count);

/* Adds a finite number as briefly as gives back the same f32, and so that Python reads a float. */
void qfs_json_add_real(cJSON *object, const char *key, float number);
