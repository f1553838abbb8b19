/* Runs the GPU kernels' per-thread code on the host. */
#pragma once

#include "gpu/grid.h"

/* Runs every thread that CUDA would for this launch, last first, since none may rely on another. */
void host_grid_launch(uint8_t *buffer, const struct qfs_launch *launch);
