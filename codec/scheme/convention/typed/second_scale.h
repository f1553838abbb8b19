/*
 * In GGUF, llama.cpp multiplies X.weight by X.scale, which has one value or one for each expert.
 * NVFP4 and FP8 rely on that. X.input_scale, of the same form, is for activations and is dropped.
 */
#pragma once

#include "codec/scheme/plan.h"

/* Whether the tensor is one of those two, and so is left for its weight to claim. */
bool qfs_second_scale_awaits_weight(const struct qfs_plan *plan, const struct qfs_stored *stored);

/* Claims both. Sets `scale` to X.scale, or to NULL if the tensor has none. */
bool qfs_second_scale_claim(struct qfs_plan *plan, const struct qfs_stored *weight,
                            const struct qfs_stored **scale, GError **error);

/* Scales the tensor that was added last, which must be a stored type's. Uses the plan's memo. */
bool qfs_second_scale_apply(struct qfs_plan *plan, const struct qfs_stored *scale, GError **error);
