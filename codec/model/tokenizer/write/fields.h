/* Sets the fields tokenizer.ggml.NAME of a draft. */
#pragma once

#include "codec/container/gguf_draft.h"

void qfs_field_set_flag(struct qfs_container *draft, const char *name, bool value);
void qfs_field_set_count(struct qfs_container *draft, const char *name, uint32_t value);

/* From doubles. */
void qfs_field_set_ids(struct qfs_container *draft, const char *name, const GArray *ids);

/* From plain strings. This one takes a whole key. */
void qfs_field_set_texts(struct qfs_container *draft, const char *key, const GPtrArray *texts);
