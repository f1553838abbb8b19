/* Matches the tensors of two models by their names in the views. */
#pragma once

#include "fs/catalog/opened.h"
#include "fs/compare/loss.h"

enum qfs_side {
    QFS_ORIGINAL,
    QFS_OTHER,
    QFS_SIDES,
};

enum qfs_match {
    QFS_MATCH_FLOATS,
    QFS_MATCH_BYTES,  /* both have the same type, which is not floating */
    QFS_MATCH_TIED,   /* a head that one side stores, and the embedding that is the other's */
    QFS_MATCH_UNLIKE, /* in shape or in type */
    QFS_MATCH_ALONE,  /* one of the tensors is NULL */
};

struct qfs_pair {
    enum qfs_match match;
    const struct qfs_tensor *tensors[QFS_SIDES];
    uint64_t offsets[QFS_SIDES]; /* in the views */
    enum qfs_side owner;         /* the side that has its name; the original if both do */

    /* See qfs_pairs_measure(). */
    struct qfs_loss_sum sum; /* of the values that are finite on both sides */
    uint64_t incomparable;   /* values that are unequal, and are not two finite floats */
};

/* An array of struct qfs_pair: the original's tensors in the order of its view, then the rest. */
GArray *qfs_pairs_match(const struct qfs_opened *const models[QFS_SIDES]);

/* How many values it has to compare. */
uint64_t qfs_pair_values(const struct qfs_pair *pair);
