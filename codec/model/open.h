/* The steps from a file's name to a model. */
#pragma once

#include "codec/model/model.h"

/*
 * Reads the headers of the model that `file` belongs to. Every file that the result depends on is
 * opened through `sources`, which must outlive it.
 */
struct qfs_model *qfs_model_open(struct qfs_sources *sources, const char *file,
                                 struct qfs_model_options options, GError **error);

/* Refuses tensors that are too large, in all or for the `stored_size` of the files behind them. */
bool qfs_model_check_sizes(const GPtrArray *tensors, enum qfs_output float_type,
                           uint64_t stored_size, GError **error);
