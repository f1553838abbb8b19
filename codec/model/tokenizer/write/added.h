/* The tokens that are picked out of a text before the rest is split. */
#pragma once

#include "codec/model/tokenizer/write/original.h"

/*
 * Takes those that `listed` has, which is tokenizer.json's list or NULL, and those of the settings.
 * One without a row in the embedding is left out, as the model could not read it.
 */
bool qfs_added_read(struct qfs_original *original, const cJSON *listed, GError **error);

/* Makes it a control token. It may be NULL. */
struct qfs_entry *qfs_added_make_special(struct qfs_entry *entry);
