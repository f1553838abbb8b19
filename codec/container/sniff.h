/* Recognises what people find in place of a model, to say so rather than "bad header". */
#pragma once

#include "codec/container/container.h"

/* Fails if the first bytes show that `source` is no container of this kind. */
bool qfs_sniff(const struct qfs_source *source, enum qfs_container_kind kind, GError **error);
