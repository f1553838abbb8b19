/* The values of a GGUF container's metadata fields. */
#pragma once

#include "codec/container/gguf.h"

bool qfs_gguf_has(const struct qfs_container *container, const char *key);

/* NULL if there is no such field. */
const struct qfs_gguf_field *qfs_gguf_find(const struct qfs_container *container, const char *key);

/* Every key, in order. The caller frees the list, and the container keeps the keys. */
GList *qfs_gguf_keys(const struct qfs_container *container);

/* The value of an integer or boolean field, or `fallback` if there is no such field. */
uint64_t qfs_gguf_count(const struct qfs_container *container, const char *key, uint64_t fallback);

/* The same for a number of any type. */
double qfs_gguf_number(const struct qfs_container *container, const char *key, double fallback);

/* The rest read the file, and fail if the field is missing or has another type. */

/* UTF-8 with no NUL in it. */
char *qfs_gguf_text(const struct qfs_container *container, const char *key, GError **error);

/* An array of numbers, as doubles. */
GArray *qfs_gguf_numbers(const struct qfs_container *container, const char *key, GError **error);

/* Where the items of an array of f32 are. */
bool qfs_gguf_place_floats(const struct qfs_container *container, const char *key,
                           struct qfs_place *place, GError **error);

/* An array of strings, as GStrings, which may hold any bytes. */
GPtrArray *qfs_gguf_strings(const struct qfs_container *container, const char *key, GError **error);

/* As qfs_gguf_text(), but `*text` is NULL for a field that is missing or is not such text. */
bool qfs_gguf_text_if_any(const struct qfs_container *container, const char *key, char **text,
                          GError **error);
