/* The keys that say how an embedding model pools, and what a classifier's outputs are called. */
#pragma once

#include "codec/model/convert/converter.h"

bool qfs_embedding_add_keys(struct qfs_converter *converter, const GArray *documents,
                            GError **error);
