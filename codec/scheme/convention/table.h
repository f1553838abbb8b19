/* Decides, tensor by tensor, which convention a container follows. */
#pragma once

#include "codec/scheme/plan.h"

/*
 * The tensors (struct qfs_tensor) that a container stands for. Fails on anything that looks
 * quantized and cannot be decoded for certain.
 */
GPtrArray *qfs_scheme_plan(const struct qfs_container *container,
                           const struct qfs_quantization *quantization, bool *quantized,
                           GError **error);

/* Fails if it announces a method that no scheme decodes. */
bool qfs_scheme_check_method(const struct qfs_announcement *announcement, GError **error);
