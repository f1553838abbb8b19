/* Profiles choose types by what a model is for and how large it is. */
#pragma once

#include <stdint.h>

enum {
    QFS_PROFILE_SIZES = 3,
    QFS_PROFILE_TYPES = 2,
};

struct qfs_profile {
    const char *name;
    const char *types[QFS_PROFILE_SIZES][QFS_PROFILE_TYPES];
};

/* Ends with one that has no name. */
extern const struct qfs_profile qfs_profiles[];

/* Under 1B parameters, 1B to 3B, or larger. */
unsigned qfs_profile_size(uint64_t parameters);
