/* Engines whose GPU is the double of tests/gpu. Only one may exist at a time. */
#pragma once

#include "tests/gpu/double.h"
#include "tests/unit/models.h"

/* It has one thread. Opening its card is first taken to cost `cost_ms`. */
struct qfs_engine *card_engine(enum qfs_device device, int64_t cost_ms);

/* Asserts that decoding all of a view gives these bytes, which may be NULL for the CPU's. */
void assert_decodes_whole(struct qfs_engine *engine, const struct qfs_keyed_view *keyed,
                          const GByteArray *expected);
