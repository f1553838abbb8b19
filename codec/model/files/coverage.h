/*
 * Whether safetensors files are all of a model. Nothing in them says so, but a loader that is given
 * a part fills in the rest at random. Each check fails with a clause that says what is missing.
 */
#pragma once

#include "codec/model/model.h"

/* For a numbered set with no index. Names do not show whether it has a part 0. */
bool qfs_coverage_check_set(const struct qfs_model *model, GError **error);

/* For a file that stands alone beside a config. May read an index and its namesakes' headers. */
bool qfs_coverage_check_file(const struct qfs_model *model, struct qfs_sources *sources,
                             GError **error);
