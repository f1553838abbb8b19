/* Finds the projector that fits a text model, and joins the two. */
#pragma once

#include "codec/model/model.h"

typedef struct qfs_model *qfs_open_fn(struct qfs_sources *sources, const char *file,
                                      struct qfs_model_options options, GError **error);

/* The model is in `file`. Those that do not fit it are passed over, with a note if none does. */
bool qfs_search_projector(struct qfs_model *model, struct qfs_sources *sources, const char *file,
                          struct qfs_projector_search *search, qfs_open_fn *open, GError **error);
