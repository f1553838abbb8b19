/*
 * The fields of a GGUF file that is yet to be written. A draft is a container with no source, which
 * the readers of gguf_field.h take like any other. Setting a field again replaces it.
 */
#pragma once

#include "codec/container/gguf.h"

struct qfs_container *qfs_gguf_draft_new(void);

/* `type` is U32, I32, F32 or BOOL, and must be able to hold the numbers. */
void qfs_gguf_set_number(struct qfs_container *draft, const char *key, enum qfs_gguf_type type,
                         double number);
void qfs_gguf_set_numbers(struct qfs_container *draft, const char *key, enum qfs_gguf_type type,
                          const double *numbers, size_t count);

void qfs_gguf_set_text(struct qfs_container *draft, const char *key, const char *text);

/* An array of strings, from GStrings. */
void qfs_gguf_set_strings(struct qfs_container *draft, const char *key, const GPtrArray *strings);

/* An array of U8. */
void qfs_gguf_set_bytes(struct qfs_container *draft, const char *key, const void *bytes,
                        size_t size);

void qfs_gguf_unset(struct qfs_container *draft, const char *key);
