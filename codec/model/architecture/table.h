/* The architectures that qfs maps. */
#pragma once

#include "codec/model/architecture/rows.h"

/* Ends with a row that has no name. */
extern const struct qfs_architecture qfs_architectures[];
