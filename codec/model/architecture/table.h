/* The architectures that qfs maps, with a file for each family in family/. */
#pragma once

#include "codec/model/architecture/rows.h"

/* Ends with NULL. Of the rows with one name, the first that fits is taken. */
extern const struct qfs_architecture *const qfs_families[];
