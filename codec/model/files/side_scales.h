/* Some publishers keep the scales of an FP8 file X.safetensors apart, as in X_scale.safetensors. */
#pragma once

#include "codec/container/container.h"

/*
 * Sets `*scales` to the table of such a file, if the model has one. Fails if it cannot be read, and
 * if `file` is itself the scales of another.
 */
bool qfs_side_scales_read(const char *file, const struct qfs_container *container,
                          struct qfs_sources *sources, struct qfs_container **scales,
                          GError **error);
