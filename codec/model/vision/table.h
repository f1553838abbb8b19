/* The vision models that qfs joins. */
#pragma once

#include "codec/model/vision/joint.h"

/* A list for each file in tower/, and then NULL. */
extern const struct qfs_joint *const qfs_joints[];
