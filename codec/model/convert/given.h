/* The config of the model that is being converted, in the spelling that the rows have. */
#pragma once

#include "codec/base/json.h"
#include "codec/model/architecture/rows.h"

/* A copy of the text model's config, with the rows' spelling added beside any other. */
cJSON *qfs_given_config(const cJSON *config);

/* "a.b" is b within a, and "*" is the first member. NULL if there is none. */
const cJSON *qfs_given_find(const cJSON *given, const char *path);

/* A number or a truth, or else `fallback`. */
double qfs_given_number(const cJSON *given, const char *path, double fallback);

/*
 * What the formula of a setting must come to in a layer, or in the item of a list that has that
 * number. False if the config does not say.
 */
bool qfs_given_target(const cJSON *given, const struct qfs_setting *setting, uint64_t layer,
                      double *target);

/* Whether two words mean the same to llama.cpp. */
bool qfs_given_same_word(const char *a, const char *b);
