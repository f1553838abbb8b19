/* A made-up model, for timing a machine that has no real one at hand. */
#pragma once

#include "codec/base/error.h"

#include <stdint.h>

/* Writes about `values` random INT4 weights as a safetensors file. */
bool qfs_synthetic_model_write(const char *path, uint64_t values, GError **error);
