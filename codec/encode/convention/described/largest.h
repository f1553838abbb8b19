/* Finds exactly so many of a tensor's largest magnitudes, without holding it. Of equal ones, the
 * first. */
#pragma once

#include "codec/encode/convention/described/weight.h"

/* Like qfs_weight_describe(), for a type that singles out `count` values and has no state of its
 * own. */
void qfs_largest_describe(struct qfs_output_draft *draft, struct qfs_output_tensor *made,
                          const struct qfs_output_coder *coder, uint64_t count);

/* For the type's coder. */
void qfs_largest_survey(const struct qfs_output_slice *slice);
void qfs_largest_merge(const struct qfs_output_slice *slice);
bool qfs_largest_conclude(const struct qfs_output_tensor *tensor);

/* Sets a byte for each value to whether it is among them. Returns how many come before the slice.
 */
uint64_t qfs_largest_mark(const struct qfs_output_slice *slice, uint8_t *marks);

/* The request's ratio of a tensor's values, to the nearest. */
uint64_t qfs_largest_share(const struct qfs_output_draft *draft,
                           const struct qfs_output_tensor *made);
