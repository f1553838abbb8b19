/* Which types take a group size, a ratio or a number of levels, and within what bounds. */
#pragma once

#include "codec/encode/output_layout.h"

/* As the user typed them. NULL where one was not given. */
struct qfs_output_options {
    char *group_size, *ratio, *levels;
};

/*
 * Sets the request's numbers from `options`, or to its type's defaults. A failure is one of usage.
 * With no type, as for a profile, there is no use for any option.
 */
bool qfs_output_options_apply(const struct qfs_output_options *options,
                              struct qfs_output_request *request, GError **error);
