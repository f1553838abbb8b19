/* GPTQ's zero points: each row of L.qzeros is a stream of them, which version 1 stores less 1. */
#pragma once

#include "codec/scheme/convention/gptq_awq/qweight.h"
#include "codec/scheme/convention/gptq_awq/qweight_settings.h"

/*
 * Sets how the grid is read. Writers often give the wrong version, but a symmetric layer has half
 * the range everywhere, and so shows its own.
 */
bool qfs_gptq_zeros(const struct qfs_qweight *qweight, const struct qfs_qweight_settings *settings,
                    uint32_t bits, struct qfs_grid *grid, GError **error);
