/* Finds the encoder for a method, in the best instruction set that it is built for. */
#pragma once

#include "codec/encode/format/encoding.h"
#include "codec/kernel/cpu.h"

/* For the methods that output layouts use. Every level gives equal bits. */
qfs_encoder_fn *qfs_encoder_for(const struct qfs_method *method, const struct qfs_cpu_level *level);
