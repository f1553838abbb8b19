/* Gives other runtimes' releases of moshi and PersonaPlex the names that they have in PyTorch. */
#pragma once

#include "codec/model/model.h"

qfs_mapping_fn qfs_mapping_moshi;
