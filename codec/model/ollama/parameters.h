/* The PARAMETER lines of a Modelfile, as a manifest's "params" layer holds them. */
#pragma once

#include "codec/model/document.h"

/* Fails if one that goes into generation_config.json has a value of the wrong kind. */
bool qfs_parameters_check(const cJSON *parameters, GError **error);

/*
 * The generation_config.json among a model's `documents`, with checked `parameters` laid over it.
 * NULL if none was rebuilt for the model.
 */
cJSON *qfs_parameters_apply(const cJSON *parameters, const GArray *documents);
