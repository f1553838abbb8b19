/* Recognises what people find in place of a model, to say so rather than "bad header". */
#pragma once

#include "codec/container/container.h"

/* Fails if the first bytes show that `source` is no container of this kind. */
/* Fails if the file is plainly not of `type`. It may be of one of the other `types`. */
bool qfs_sniff(const struct qfs_source *source, const struct qfs_container_type *type,
               const struct qfs_container_type *const *types, GError **error);
