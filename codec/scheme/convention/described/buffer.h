/* What the representations of described weights share: settings, buffers and scales. */
#pragma once

#include "codec/scheme/convention/described/weight.h"

#define QFS_DESCRIBED_INTEGERS "U8, I8, U16, I16, U32, I32, U64, I64"
#define QFS_DESCRIBED_FLOATS "F32, F16, BF16"

bool qfs_described_setting_is(const struct qfs_described_parts *parts, const char *key,
                              const char *text);

/* Claims the buffer with this suffix, whose dtype must be in the list `types`. */
const struct qfs_stored *qfs_described_buffer(struct qfs_described_parts *parts, const char *suffix,
                                              const char *types, GError **error);

/* The same, for one that is `levels` times the weight's rows, each of `least` entries or more. */
const struct qfs_stored *qfs_described_rows(struct qfs_described_parts *parts, const char *suffix,
                                            const char *types, uint32_t levels, uint64_t least,
                                            struct qfs_table *table, GError **error);

/* Fails with the buffer's shape, and the one that is `needed`, in words. */
bool qfs_described_fail_shape(const struct qfs_stored *stored, const char *needed, GError **error);

/* Sets the weight's `group`, given that each row has scales for `count` groups. */
bool qfs_described_settle_group(struct qfs_described_parts *parts, uint64_t count, GError **error);

/* Claims whichever kind of scale the weight has. Its codes must have been claimed. */
bool qfs_described_claim_scale(struct qfs_described_parts *parts, GError **error);
