/* Holds a config.json that was found beside a GGUF file to what that file records. */
#pragma once

#include "codec/model/model.h"

/*
 * Fails if `*theirs` is for another model, or contradicts the file. What it leaves to a default it
 * gets from the file. A multimodal config becomes its text model's, if that is all that `model` is.
 */
bool qfs_agreement_settle(const struct qfs_model *model, cJSON **theirs, GError **error);

/* The same for RoPE alone, between the two configs of a text model. */
bool qfs_agreement_settle_rope(const struct qfs_model *model, cJSON *rebuilt, cJSON *theirs,
                               GError **error);

/* The rope_type of a config's scaling, which may be NULL, as far as GGUF can tell them apart. */
const char *qfs_agreement_scaling_type(const cJSON *scaling);
