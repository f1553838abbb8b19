/* Finds the encoder for a method, in the best instruction set that it is built for. */
#pragma once

#include "codec/encode/format/encoding.h"
#include "codec/encode/output_layout.h"
#include "codec/kernel/cpu.h"

/* For the methods that output layouts use. Every level gives equal bits. */
qfs_encoder_fn *qfs_encoder_for(const struct qfs_method *method, const struct qfs_cpu_level *level);

const struct qfs_searcher *qfs_searcher_for(const struct qfs_cpu_level *level);

/* Encodes a slice with the encoder of its tensor's method; see struct qfs_output_coder. */
bool qfs_encode_by_method(const struct qfs_output_slice *slice, float *decoded, GError **error);
