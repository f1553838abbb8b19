/* Lists of token ids, as GArrays of uint32_t. An id that is not below `limit` is left out. */
#pragma once

#include "codec/base/json.h"
#include "codec/container/container.h"

/* Appends the number or the numbers of the field tokenizer.ggml.KEY, if there is one. */
bool qfs_token_ids_append(GArray *ids, const struct qfs_container *container, const char *key,
                          uint64_t limit, GError **error);

/* Those that the file's keys say end generation, the main one first. */
GArray *qfs_token_ids_of_ends(const struct qfs_container *container, uint64_t limit,
                              GError **error);

/* A list that has each id once. With `may_stand_alone`, one id is a number and none is null. */
cJSON *qfs_token_ids_json(const GArray *ids, bool may_stand_alone);
