/* Some parameters are too fine for bf16: rounding a router's bias changes which experts it picks.
 */
#pragma once

#include "codec/model/model.h"

/* Leaves F32 those of the model's tensors that are stored so, and that its loader holds so. */
bool qfs_precision_keep(struct qfs_model *model, GError **error);
