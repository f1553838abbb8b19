/* Makes one model of a text model and a projector. */
#pragma once

#include "codec/model/model.h"
#include "codec/model/vision/joint.h"

/* Whether a mapped model is of a kind that some projector fits. */
bool qfs_join_is_possible(const struct qfs_model *model);

/*
 * Maps a projector that was opened with its raw names, and gives it the config and the processor of
 * the whole. Fails unless it fits the model.
 */
const struct qfs_joint *qfs_join_prepare(const struct qfs_model *model, struct qfs_model *projector,
                                         GError **error);

/* Takes over the projector, which has been prepared. */
void qfs_join(struct qfs_model *model, struct qfs_model *projector, const struct qfs_joint *joint);
