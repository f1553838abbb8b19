/* Runs the GPU's per-thread code on the host, last thread first, since none may rely on another. */
#pragma once

#include "gpu/grid.h"

void host_grid_launch(uint8_t *buffer, const struct qfs_launch *launch);
void host_grid_step(uint8_t *buffer, const struct qfs_step *step);
